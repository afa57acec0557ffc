import { describe, expect, test } from 'vitest';
import { checkPolicy } from '../../../src/analysis/check/check.ts';
import { pluginOn } from '../../support/nextflow.ts';

const TASKS = [{ name: 'a' }, { name: 'a', labels: ['big'] }];
const findingsOn = (config, options) => pluginOn(config, options).check(TASKS);
const kindsIn = (directives) => [
  ...new Set(findingsOn(`process {\n${directives}\n}`).map(({ kind }) => kind)),
];

describe.each([
  [
    'refused-retry',
    [
      "errorStrategy = { task.attempt <= 3 ? 'retry' : 'ignore' }",
      "maxRetries = 2; errorStrategy = { task.exitStatus == 247 && task.attempt < 4 ? 'retry' : 'finish' }",
      "maxRetries = 3; errorStrategy = { task.attempt <= 3 ? 'retry' : 'ignore' }; withLabel: big { maxRetries = 2 }",
    ],
    [
      "maxRetries = 3; errorStrategy = { task.attempt <= 3 ? 'retry' : 'ignore' }",
      "maxRetries = 2; errorStrategy = 'retry'",
      "errorStrategy = { task.exitStatus in 130..145 ? 'retry' : 'finish' }",
    ],
  ],
  [
    'overridden',
    [
      "withLabel: big { cpus = 2 }; withLabel: 'big|huge' { cpus = 3; time = 1.h }",
      "withName: '.*:A|B' { cpus = 2; ext.args = '' }; withName: '.*:[AB]|B' { cpus = 3 }",
      "withName: 'A\\\\d+' { cpus = 2 }; withName: '.*' { cpus = 3 }",
      "withName: 'A|B' { cpus = 2 }; withName: '!C' { cpus = 3 }",
      'withName: A { cpus = 2 }; withName: A { cpus = 3 }',
      "withName: A { cpus = 2; time = 1.h }; withName: 'A|B' { cpus = 3 }; withName: 'A.*' { time = 2.h }",
    ],
    [
      "withLabel: 'big|huge' { cpus = 3 }; withLabel: big { cpus = 2 }",
      "withLabel: big { cpus = 2; time = 1.h }; withLabel: 'big|huge' { cpus = 3 }",
      "withName: 'WF:A' { cpus = 2 }; withName: A { cpus = 3 }",
      "withName: 'A.*' { cpus = 2 }; withName: 'A|AB' { cpus = 3 }",
      "withName: A { cpus = 2 }; withLabel: '.*' { cpus = 3 }",
      "withLabel: a { cpus = 2 }; withLabel: '!b' { cpus = 3 }",
      "withName: A { cpus = 2 }; if (params.x) { withName: '.*' { cpus = 3 } }",
    ],
  ],
  [
    'same-branches',
    [
      `errorStrategy = { task.exitStatus == 137 ? 'retry' : "RETRY" }`,
      "errorStrategy = { if (task.exitStatus == 1) { return task.attempt<2 ? 'retry' : 'ignore' }\n task.attempt < 2 ? 'retry' : 'ignore' }",
      "errorStrategy = { if (task.attempt > 1) 'ignore'\nelse if (task.exitStatus == 1) 'finish'\nelse 'finish' }",
      "errorStrategy = { switch (task.exitStatus) { case 1: case 2: return 'ignore'\ndefault: return 'ignore' } }",
    ],
    [
      "errorStrategy = { task.exitStatus == 137 ? 'retry' : 'ignore' }",
      "errorStrategy = { if (task.exitStatus == 1) { sleep(5) }\n 'retry' }",
      "errorStrategy = { if (task.exitStatus == 1) return 'ignore' }",
      "errorStrategy = { switch (task.exitStatus) { case 1: return 'ignore' } }",
    ],
  ],
  ['invalid-value', ["withLabel: big { memory = '2 gb' }"], ["withLabel: big { memory = '2 GB' }"]],
])('%s', (kind, faulty, sound) => {
  test.each(faulty)('is found in %s', (directives) => expect(kindsIn(directives)).toEqual([kind]));
  test.each(sound)('is not found in %s', (directives) => expect(kindsIn(directives)).toEqual([]));
});

test('a selector that another file or a profile says again is overridden on purpose', () => {
  const block = 'process { withName: A { cpus = 2 } }';
  const files = { a: `${block}; includeConfig 'b'`, b: `${block}; profiles { p { ${block} } }` };
  expect(findingsOn(files, { profiles: 'p' })).toEqual([]);
});

test('check probes the labels of a sound config, passes on its warnings, and finds nothing', async () => {
  const plugin = pluginOn(`includeConfig 'https://example.invalid/a.config'
    process {
      memory = { 2.GB * task.attempt }; time = { 1.h * task.attempt }
      errorStrategy = 'retry'; resourceLimits = [memory: 16.GB, time: 8.h]
      withLabel: big { cpus = 8 }
      withName: OTHER { ext.args = '' }
    }`);
  const warnings = [];
  const result = await checkPolicy({ plugins: [plugin] }, { labels: [], names: [] }, (text) =>
    warnings.push(text),
  );
  expect(result).toEqual({ probed: ['a task with no label', 'label big'], findings: [] });
  expect(warnings).toEqual([expect.stringContaining('skipped https://example.invalid')]);
});
