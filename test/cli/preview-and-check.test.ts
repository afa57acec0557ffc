import { readdirSync } from 'node:fs';
import { GB } from 'allot';
import { expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';

const allot = (...args) => folderWith().allot(...args);

test("preview shows tower's process_low at 2, 4, 8 and 16 GB, then ignore", async () => {
  const { code, json } = await allot(
    'preview',
    '--plugin',
    'tower',
    '--label',
    'process_low',
    '--fail',
    '137',
    '--json',
  );
  expect([code, json.map(({ memory, errorAction }) => `${memory / GB} ${errorAction}`)]).toEqual([
    0,
    ['2 RETRY', '4 RETRY', '8 RETRY', '16 IGNORE'],
  ]);
});

test('preview gives the plugin and the reason behind each number', async () => {
  const plugins = ['retry', 'scale', 'limits={"memory":"10 GB"}'].flatMap((name) => [
    '--plugin',
    name,
  ]);
  expect(
    (await allot('preview', ...plugins, '--memory', '6GB', '--fail', 'submit-error,137')).stdout,
  ).toBe(`attempt 1: 1 cpu, 6 GB: submit-error
  → retry after 10s: retry 1 of 5 for submit-error
attempt 2: 1 cpu, 6 GB: out-of-memory (exit 137)
  → retry: retry 1 of 3 for out-of-memory
attempt 3: 1 cpu, 10 GB: out-of-memory (exit 137)
  memory  6 GB → 12 GB   scale: out-of-memory at 6 GB
  memory  12 GB → 10 GB  limits: the cap is 10 GB
  → finish: a retry would get no more memory than 10 GB: limits holds it there (the cap is 10 GB)
`);
});

test('preview shows an expected time as a duration', async () => {
  const flags = ['--plugin', 'retry', '--plugin', 'scale', '--plugin', 'learn', '--time', '1h'];
  const { stdout } = await allot('preview', ...flags, '--fail', 'timeout,0');
  expect(stdout).toMatch(/expectedTime +2h +learn/);
});

test.each([
  [['preview', '--memory', '4'], '--memory: 4 would be 4 bytes.'],
  [
    ['preview', '--fail', '1,oom'],
    '--fail: "oom" must be an exit code, or one of success, out-of-memory,',
  ],
  [['check'], 'there is no policy to check.'],
])('%j exits 2', async (args, message) => {
  expect(await allot(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test("check runs a stranger's plugin, and exits 1 with the attempts that prove a finding", async () => {
  const folder = folderWith({
    'node_modules/greedy/package.json': { name: 'greedy', type: 'module', exports: './index.js' },
    'node_modules/greedy/index.js':
      "export default () => ({ name: 'greedy', setup: () => ({ beforeSubmit: ({ number }) => ({ resources: { cpus: number } }) }) });",
  });
  const { code, stdout } = await folder.allot('check', '--plugin', 'greedy');
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(
      /^uncapped: a task with no label: cpus keeps growing.*\n {2}attempt 1: 1 cpu.*…\n {2}attempt 1000: 1000 cpus.*\n\n1 finding\./s,
    ),
  ]);
});

test.each(['preview', 'check'])(
  '%s, with trace-file in the config, writes no trace',
  async (command) => {
    const folder = folderWith({
      'allot.config.json': { $schema: './schema.json', plugins: ['retry', 'trace-file'] },
    });
    expect([(await folder.allot(command)).code, readdirSync(folder.dir)]).toEqual([
      0,
      ['allot.config.json'],
    ]);
  },
);

test.each(['zod/v4', 'zod/v3', 'zod/mini'])(
  'a TypeScript plugin may import %s with nothing installed',
  async (zod) => {
    const source = `import { definePlugin } from 'allot'; import { z } from '${zod}';
    export default definePlugin({ name: 'p', options: z.object({}), setup: () => ({}) });`;
    expect(
      await folderWith({ 'p.ts': source }).allot('preview', '--plugin', './p.ts'),
    ).toMatchObject({ code: 0, stdout: expect.stringContaining('attempt 1') });
  },
);
