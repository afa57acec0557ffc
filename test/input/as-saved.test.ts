// Sheets are in test/workflow/sweep.test.ts, and traces and Nextflow configs beside their readers' tests.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createCluster, createHost } from 'allot';
import { loadConfig, loadJobspec } from 'allot/node';
import { describe, expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { projectWith } from '../support/runs.ts';

const READERS = [
  [
    'a jobspec',
    'tasks:\n  - resources:\n      memory: 64 MB\n    command: |\n      echo a\n      echo b',
    (file) =>
      loadJobspec(file).tasks.map(({ cwd, command, ...task }) => [
        task,
        command.trim().split(/\n+/),
      ]),
  ],
  [
    'a jobspec in JSON',
    '{\n"tasks": [{ "command": "x", "resources": { "memory": "64 MB" } }]\n}',
    (file) => loadJobspec(file).tasks[0].resources,
  ],
  [
    'a cluster',
    'resources:\n  - type: node\n    with: { type: memory, size: 64 MB }',
    (_, text) => createCluster(text).usage(),
  ],
  [
    'a config',
    'plugins:\n  - name: requests\n    options: { memory: 64 MB }',
    async (file) =>
      (await (await createHost(await loadConfig(file))).prepare({ name: 't' })).resources,
  ],
];

describe.each(READERS)('%s', (_, clean, read) => {
  const result = (text, name = 'file.yaml') =>
    read(join(folderWith({ [name]: text }).dir, name), text);

  test.each([
    ['a BOM', `\uFEFF${clean}`],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['blank lines', `\n\n${clean.replaceAll('\n', '\n\n')}\n\n`],
    ['a title in a comment', `# My run, 2027\n${clean}`],
    ['units in lower case', clean.replace('64 MB', '64 mb')],
    ['a space and an accent in its path', clean, 'mes données/été 1.yaml'],
  ])('with %s gives what the clean file gives', async (_, text, name?) => {
    expect(await result(text, name)).toEqual(await result(clean));
  });

  test('with a bare title above it is refused, with the line', async () => {
    await expect(async () => result(`My run, 2027\n\n${clean}`)).rejects.toMatchObject({
      code: 'invalid-input',
      line: 1,
      message: expect.stringContaining('Put # before a title'),
    });
  });
});

test.each([
  ['run', 'FILE'],
  ['match', 'j.yaml', '--cluster', 'FILE'],
  ['preview', '--config', 'FILE'],
  ['replay', 'FILE'],
  ['run', 'sweep-FILE.yaml'],
])(
  'an empty file, a folder or a binary file gets exit 2 and one line from %s %s %s',
  async (...args) => {
    const kinds = ['empty', 'folder', 'binary'];
    const { allot } = folderWith({
      'j.yaml': 'tasks: [{ command: "true" }]',
      empty: '',
      'folder/x': '',
      binary: '\x7fELF\x02\x01\x01\0\0\0\n\x03\0>\0',
      ...Object.fromEntries(
        kinds.map((each) => [`sweep-${each}.yaml`, { tasks: [{ each, command: 'true' }] }]),
      ),
    });
    const results = await Promise.all(
      kinds.map((kind) => allot(...args.map((arg) => arg.replace('FILE', kind)))),
    );
    expect(results).toMatchObject(
      kinds.map((kind) => ({
        code: 2,
        stdout: '',
        stderr: expect.stringMatching(new RegExp(`^error: ${kind}\\b.{10,120}\n$`)),
      })),
    );
  },
);

test('odd names are run and reported as they are, and write nothing outside the run folder', async () => {
  const names = ['__proto__', '../../x', '$(touch x)', 'a\tb', 'constructor'];
  const tasks = names.map((name, index) => ({
    name,
    depends_on: names.slice(0, index),
    command: 'true',
  }));
  const project = projectWith({ 'j.yaml': { tasks } });
  expect((await project.run('--json', '--plugin', 'tower')).json.tasks).toMatchObject(
    names.map((name) => ({ name, status: 'completed' })),
  );
  expect(
    (await project.allot('status', 'run', '--json')).json.counts.map(({ name }) => name),
  ).toEqual(names);
  expect((await project.resume()).tasks.map(({ cached }) => cached)).toEqual(names.map(() => true));
  expect([readdirSync(project.dir), readdirSync(project.path('run/attempts')).length]).toEqual([
    ['cluster.json', 'j.yaml', 'run'],
    names.length,
  ]);
});

test.each([loadConfig, loadJobspec])('%o tells a Nextflow config by its name', async (load) => {
  await expect(async () => load('nextflow.config')).rejects.toThrow(
    'Give it with --nextflow-config',
  );
});
