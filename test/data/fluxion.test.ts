import { readdirSync } from 'node:fs';
import { createCluster, readJobspec } from 'allot';
import { describe, expect, test } from 'vitest';
import { expandIds, parseIdset } from '../../src/model/idset.ts';
import { DATA, readData } from './shared.ts';

const questions = readData('fluxion/questions.jsonl')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
const graphs = new Map(
  [...new Set(questions.map(({ graph }) => graph))].map((file) => [
    file,
    JSON.parse(readData('fluxion', file)),
  ]),
);

test.each(['first', 'pack', 'spread', 'tight'])(
  'all 805 questions get the recorded answer under %s',
  (strategy) => {
    const wrong = questions.filter(({ graph, jobspec, taken, down, fits }) => {
      const jgf = graphs.get(graph);
      const cluster = createCluster(jgf);
      const paths = new Map(
        jgf.graph.nodes.map(({ id, metadata }) => [Number(id), metadata.paths.containment]),
      );
      expect(
        cluster.claim(expandIds(parseIdset(taken), Infinity).map((id) => paths.get(id))),
      ).toBeDefined();
      for (const path of down) cluster.drain(path);

      const { shape } = readJobspec(readData('fluxion', jobspec)).tasks[0];
      const { verdict, reasons } = cluster.explain(shape, { strategy });
      const answers = [
        verdict === 'fits',
        reasons.length === 0,
        cluster.allocate(shape, { strategy }) !== undefined,
      ];
      return answers.some((answer) => answer !== fits);
    });
    expect(questions).toHaveLength(805);
    expect(wrong).toEqual([]);
  },
);

const read = (folder, file) => readJobspec(readData('fluxion/validation', folder, file), { file });
const filesIn = (folder) => readdirSync(`${DATA}/fluxion/validation/${folder}`);

test.each(filesIn('valid'))('valid/%s is read', (file) => {
  expect(read('valid', file).tasks[0].shape.with).not.toHaveLength(0);
});

describe('invalid/', () => {
  const ACCEPTED = {
    'sched-resource_count_missing_max.yaml':
      'RFC 14 makes max optional, with or without an operator',
  };

  test.each(Object.entries(ACCEPTED))('%s is accepted, because %s', (file) => {
    expect(read('invalid', file).tasks).toHaveLength(1);
  });

  test.each(filesIn('invalid').filter((file) => !(file in ACCEPTED)))(
    '%s is refused with its place',
    (file) => {
      expect(() => read('invalid', file)).toThrow(
        expect.objectContaining({ code: 'invalid-input', file, line: expect.any(Number) }),
      );
    },
  );
});
