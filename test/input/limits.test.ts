import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { createCluster, readJobspec } from 'allot';
import { loadConfig, loadJobspec } from 'allot/node';
import { expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';

const range = (length, make) => Array.from({ length }, (_, index) => make(index));
const nested = (levels) =>
  `${'{"type": "a", "with": '.repeat(levels)}{"type": "core"}${'}'.repeat(levels)}`;
const groups = (levels, uses) =>
  JSON.stringify({
    groups: range(levels + 1, (at) => ({
      name: `g${at}`,
      resources: { cpus: 1 },
      tasks: at < levels ? range(uses, () => ({ group: `g${at + 1}` })) : [{ command: 'x' }],
    })),
  });
const BOMB = [
  'a0: &a0 [x, x]',
  ...range(40, (at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`),
].join('\n');
const r = (rank, core, nodelist) => ({
  version: 1,
  execution: { R_lite: [{ rank, children: { core } }], nodelist },
});

test.each([
  [
    'a trillion replicas',
    'tasks: [{ command: x, replicas: 1000000000000 }]',
    /must be at most 1000000/,
  ],
  [
    'many large entries',
    `tasks:\n${'- { command: x, replicas: 900000 }\n'.repeat(50)}`,
    /1000000 tasks at most/,
  ],
  ['groups that double 40 times', groups(40, 2), /1000000 tasks at most/],
  ['3,000 levels of groups', groups(3000, 1), /nested 100 deep at most/],
  [
    '101 levels of a shape',
    `tasks: [{ command: x, resources: ${nested(100)} }]`,
    /^.{0,200}nested more than 100 deep/,
  ],
  [
    '3,000 levels in YAML',
    `tasks: [{ command: x, resources: ${nested(3000)} }]`,
    /nested too deeply/,
  ],
  [
    '3,000 levels in JSON',
    `{"tasks": [{ "command": "x", "resources": ${nested(3000)} }]}`,
    /nested (too deeply|more than)/,
  ],
  ['an alias bomb', BOMB, /aliases make more than 10000 copies/],
  ['over 4 MB of YAML', `tasks:\n${'- command: x\n'.repeat(330_000)}`, /over 4 MB must be JSON/],
  [
    'a key repeated after 20,000 others',
    `${range(20_000, (at) => `k${at}: 1\n`).join('')}k7: 2`,
    /line 20001: .* the key "k7" is given twice/,
  ],
])('a jobspec with %s is refused', (_, text, message) => {
  expect(() => readJobspec(text)).toThrow(message);
});

test.each([
  [
    'a billion names',
    { resources: { type: 'node', names: 'n[1-1000000000]' } },
    /1000000000 names, and the limit is 1000000/,
  ],
  [
    'a billion names in many lists',
    { resources: { type: 'node', names: range(1000, (at) => `n${at}-[1-1000000]`) } },
    /1000000000 names/,
  ],
  [
    'a billion names in many entries',
    { resources: range(1000, (at) => ({ type: 'node', names: `n${at}-[1-1000000]` })) },
    /the limit is 20000000/,
  ],
  [
    'ten billion cores',
    { resources: { type: 'node', count: 1e5, with: { type: 'core', count: 1e5 } } },
    /the limit is 20000000/,
  ],
  ['a billion cores in R', r('0', '1-1000000000', ['n']), /20000000 vertices at most/],
  [
    'a billion ranks in R',
    r('1-1000000000', '0', ['n']),
    /has 1000000000 ranks, but nodelist has 1/,
  ],
  ['3,000 levels', `{"resources": ${nested(3000)}}`, /^.{0,200}nested more than 100 deep/],
  ['an alias bomb', BOMB, /aliases make more than/],
])('a cluster with %s is refused', (_, input, message) => {
  expect(() => createCluster(input)).toThrow(message);
});

test('a file of 3 GB is refused unread', () => {
  const file = join(folderWith({ 'j.yaml': '' }).dir, 'j.yaml');
  truncateSync(file, 3 * 1024 ** 3);
  expect(() => loadJobspec(file)).toThrow(/larger than the limit of 500 MB/);
});

test('the command refuses a config past its limit', async () => {
  const { dir, allot } = folderWith({ 'c.yaml': '' });
  truncateSync(join(dir, 'c.yaml'), 501 * 1024 ** 2);
  expect(await allot('preview', '--config', 'c.yaml')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('larger than the limit of 500 MB'),
  });
});

test.each([
  ['a jobspec', 'zero', (path) => loadJobspec(path('zero'))],
  ['a sheet', 'zero', (path) => loadJobspec(path('j.yaml'))],
  ['a config', 'zero', (path) => loadConfig(path('zero'))],
  ['a cluster', 'zero', (path) => loadConfig(path('cluster.yaml'))],
  ['a plugin', 'zero.js', (path) => loadConfig(path('plugin.yaml'))],
])('a device is refused as %s', async (_, name, load) => {
  const { dir } = folderWith({
    'j.yaml': 'tasks: [{ command: x, each: zero }]',
    'cluster.yaml': 'cluster: zero',
    'plugin.yaml': 'plugins: [./zero.js]',
  });
  symlinkSync('/dev/zero', join(dir, name));
  await expect(async () => load((file) => join(dir, file))).rejects.toThrow(/this is a device/);
});

test('a device is refused as a journal', async () => {
  const { dir, allot } = folderWith({});
  mkdirSync(join(dir, 'run'));
  symlinkSync('/dev/zero', join(dir, 'run/journal.jsonl'));
  expect((await allot('status', 'run')).stderr).toMatch(/not a plain file/);
});

test('a pipe is read as a file is, up to the same limit', () => {
  const file = join(folderWith({}).dir, 'pipe');
  execFileSync('mkfifo', [file]);
  const from = (command) => {
    spawn('sh', ['-c', `${command} > "$0"`, file], { stdio: 'ignore' });
    return loadJobspec(file);
  };
  expect(from('echo "tasks: [{ command: x }]"').tasks).toHaveLength(1);
  expect(() => from('yes')).toThrow(/larger than the limit of 500 MB/);
});
