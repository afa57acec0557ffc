// Installs the package as a user would, in an empty folder, with the Node that is first on the PATH.
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { folderWith, holding, ROOT } from '../support/cli.ts';

const scratch = mkdtempSync(join(tmpdir(), 'allot-package-'));
/** Without what `npm run` adds, so that nothing of this checkout is found. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(config_local_prefix|package|lifecycle)/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
};

const call = (cwd, program, ...args) => spawnSync(program, args, { cwd, env, encoding: 'utf8' });

function succeed(cwd, program, ...args) {
  const { status, stdout, stderr } = call(cwd, program, ...args);
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

const tool = (name) => join(ROOT, 'node_modules/.bin', name);
const tarball = () =>
  join(
    scratch,
    readdirSync(scratch).find((file) => file.endsWith('.tgz')),
  );

beforeAll(() => {
  succeed(ROOT, 'npm', 'pack', '--pack-destination', scratch);
  const repository = join(scratch, 'allot');
  cpSync(ROOT, repository, {
    recursive: true,
    filter: (path) => !['.git', 'node_modules'].includes(relative(ROOT, path)),
  });
  succeed(repository, 'git', 'init');
  succeed(repository, 'git', 'add', '.');
  succeed(
    repository,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.org',
    'commit',
    '-m',
    'All',
  );
});
afterAll(() => rmSync(scratch, { recursive: true }));

test('publint and attw find nothing', () => {
  expect(
    succeed(ROOT, tool('publint'), 'run', tarball(), '--strict', '--level', 'warning'),
  ).toContain('All good');
  const entries = ['.', 'node', 'testing', 'bullmq', 'plugins/tower'];
  expect(
    succeed(ROOT, tool('attw'), tarball(), '--profile', 'esm-only', '--entrypoints', ...entries),
  ).toContain('allot/plugins/tower');
});

test.each([
  ['the tarball, with no build', () => ['--ignore-scripts', tarball()]],
  ['a git URL', () => [`git+file://${scratch}/allot`]],
])('installed from %s, it runs a workflow under a typed plugin, and needs no peer', (_, source) => {
  const { dir } = folderWith({
    'package.json': { type: 'module' },
    'jobspec.json': {
      tasks: [{ resources: { memory: '120 MB' }, command: ['node', ...holding(140).slice(1)] }],
    },
    'wrong.ts': `import { definePlugin } from 'allot';\ndefinePlugin({ name: 'x', setup: () => ({ onFailure: () => ({ action: 'again' }) }) });`,
  });
  cpSync(join(ROOT, 'examples/plugins/double-on-oom.ts'), join(dir, 'mine.ts'));
  succeed(dir, 'npm', 'install', '--no-audit', '--no-fund', ...source());
  const absent = ['typescript', 'assemblyscript', 'bullmq', 'prom-client', '@opentelemetry'];
  expect(absent.filter((name) => existsSync(join(dir, 'node_modules', name)))).toEqual([]);

  const check = (file) =>
    call(dir, tool('tsc'), '--noEmit', '--strict', '--module', 'nodenext', file).stdout;
  expect([check('mine.ts'), check('wrong.ts')]).toEqual(['', expect.stringContaining('"again"')]);

  const allot = (...args) => succeed(dir, 'npx', '--no-install', 'allot', ...args);
  const { tasks } = JSON.parse(
    allot('run', 'jobspec.json', '--plugin', './mine.ts', '--dir', 'run', '--json'),
  );
  expect(tasks[0].attempts).toMatchObject([
    { cause: 'out-of-memory' },
    { status: 'COMPLETED', memory: 240 * 2 ** 20 },
  ]);
  expect(allot('report', 'run')).toMatch(/^<!doctype html>/i);
  expect(
    call(dir, 'npx', '--no-install', 'allot', 'run', 'jobspec.json', '--plugin', 'otel'),
  ).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('npm install @opentelemetry/api'),
  });
});
