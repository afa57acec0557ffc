import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { mostAtOnce, nodes } from '../support/hosts.ts';
import spack from '../support/spack-subsystem.json';
import { DATA, readData } from './shared.ts';

function allot(command, jobspec, { target = 'amd64', count = 1, files = {} } = {}, ...flags) {
  const [node] = nodes(count, 8, '16 GB', { type: 'gpu', count: 4 }).resources;
  const cluster = { resources: { ...node, attributes: { 'cpu.target': target } } };
  return folderWith({ 'c.yaml': cluster, ...files }).allot(
    command,
    join(DATA, 'jobspecs', jobspec),
    '--cluster',
    'c.yaml',
    '--json',
    ...flags,
  );
}

const recordsOf = ({ tasks }) => tasks.flatMap(({ attempts }) => attempts);

describe('unchanged on a described cluster', () => {
  test.each([
    ['hello-world-jobspec.yaml', 2],
    ['depends-on.yaml', 1],
    ['requires-as-map.yaml', 1],
    ['group-with-group.yaml', 1],
    ['task-with-group.yaml', 1],
  ])('%s runs its two tasks, %d at a time', async (file, atOnce) => {
    const { code, json } = await allot('run', file);
    const outputs = recordsOf(json).map(({ workdir }) =>
      readFileSync(join(workdir, 'stdout'), 'utf8'),
    );
    expect([code, mostAtOnce(recordsOf(json))]).toEqual([0, atOnce]);
    expect(outputs).toEqual(Array(2).fill(expect.stringMatching(/^Starting.*\nFinishing/)));
  });

  test("no task of machine-learning.yaml leaves its group's 8 nodes, with their 4 cores and 2 GPUs", async () => {
    const { code, json } = await allot('run', 'machine-learning.yaml', { count: 12 });
    const records = recordsOf(json);
    expect([code, records.length]).toEqual([0, 21]);
    expect(
      records.flatMap((record) => record.nodes).filter((name) => !/^node[0-7]$/.test(name)),
    ).toEqual([]);
    expect(mostAtOnce(records.filter(({ process }) => process === 'test'))).toBeLessThanOrEqual(4);
    expect(records.find(({ process }) => process === 'train')).toMatchObject({
      accelerator: 1,
      acceleratorIds: ['0'],
      nodes: ['node0', 'node1'],
    });
  });
});

test.each(['hello-world-jobspec.yaml', 'requires-as-map.yaml'])(
  'on arm64, %s says that it requires amd64',
  async (file) => {
    expect(await allot('run', file, { target: 'arm64' })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('1 lacks cpu.target = amd64'),
    });
  },
);

describe('user subsystems', () => {
  const files = {
    'systems/spack.json': spack,
    'systems/modules.json': readData('jobspecs/module-subsystem.json'),
  };

  test.each([
    ['jobspec-spack-subystem-satisfied.yaml', 0, []],
    ['jobspec-spack-subystem-unsatisfied.yaml', 1, [expect.stringContaining('name = lammps')]],
  ])('%s exits %d', async (file, code, missing) => {
    expect(await allot('match', file, { files }, '--subsystems', 'systems')).toMatchObject({
      code,
      stderr: '',
      json: { missing },
    });
  });

  test.each([
    ['python', 0],
    ['lisp', 1],
  ])('module-subsystem.json is asked for %s', async (value, code) => {
    const requires = {
      it: [
        {
          name: 'environment-modules',
          field: 'type',
          match: 'module',
          attribute: 'software',
          value,
        },
      ],
    };
    const folder = folderWith({ ...files, 'j.yaml': { requires, tasks: [{ command: 'true' }] } });
    expect(await folder.allot('match', 'j.yaml', '--subsystems', 'systems')).toMatchObject({
      code,
      stderr: '',
    });
  });
});
