import { describe, expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { doubtsOn } from '../support/nextflow.ts';
import { readData } from './shared.ts';

const CASES = readData('nextflow', 'answers.jsonl')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
/** docs/plugins/nextflow.md lists these differences. */
const EXCUSED = ['null-declared', 'cpus-half', 'strategy-bad'];
const FIELDS = ['cpus', 'memory', 'disk', 'time', 'queue', 'accelerator', 'exit', 'errorAction'];

/** allot has no accelerator where Nextflow has 0 of them. */
const essence = (attempts) =>
  attempts.map((one) => FIELDS.map((field) => [field, one[field] || undefined]));

async function previewOf({ files, args }) {
  const { json = [] } = await folderWith(files).allot('preview', '--json', ...args);
  return essence(json);
}

describe('preview makes the attempts that Nextflow 26.04.6 made', () => {
  const [excused, others] = [true, false].map((is) =>
    CASES.filter(({ id }) => EXCUSED.includes(id) === is),
  );

  test('the cases are there', () => {
    expect(excused).toHaveLength(EXCUSED.length);
    expect(others.length).toBeGreaterThan(70);
  });

  test.each(others)('$id', async (one) => {
    expect(await previewOf(one)).toEqual(essence(one.strict ?? one.legacy));
  });

  test.each(excused)('but for $id, on purpose', async (one) => {
    expect(await previewOf(one)).not.toEqual(essence(one.strict ?? one.legacy));
  });
});

test('the strict parser is said to refuse just the configs that it refused', () => {
  const refused = CASES.filter(({ files, args }) => {
    const config = args.filter((_, i) => args[i - 1] === '--nextflow-config');
    const profiles = args.filter((_, i) => args[i - 1] === '--profile');
    return doubtsOn(files, { config, profiles }).some((text) => text.includes('the strict parser'));
  });
  expect(refused.map(({ id }) => id)).toEqual(
    CASES.filter(({ strict }) => !strict).map(({ id }) => id),
  );
});
