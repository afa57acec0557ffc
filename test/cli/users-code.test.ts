// The command has a copy of allot and zod inside. A user's module must never meet that copy.
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { AllotError } from 'allot';
import { expect, test } from 'vitest';
import { mayLoadUsersCode } from '../../src/cli/users-code.ts';
import { BUNDLED_PLUGINS } from '../../src/load/bundled.ts';
import { folderWith, ROOT } from '../support/cli.ts';
import { installedIn } from '../support/shell.ts';

const COUNTING = { NODE_OPTIONS: `--require "${ROOT}/test/support/count-zods.cjs"` };

const PLUGIN = `
import { AllotError, definePlugin, size } from 'allot';
import { z } from 'zod';
export default definePlugin({
  name: 'mine',
  setup(_, { cluster }) {
    try {
      cluster.drain('no-such-node');
    } catch (error) {
      console.error('same:', error.constructor === AllotError, size.constructor === z.ZodPipe);
    }
    return {};
  },
});`;

const EXECUTOR = `
import { defineExecutor } from 'allot/node';
import 'zod';
export default defineExecutor({
  name: 'mine',
  setup: () => ({ start: async () => ({ exitCode: 0 }), adopt: async () => undefined }),
});`;

test.each([
  ['installed', installedIn, 'js'],
  ['installed', installedIn, 'ts'],
  ['not installed', folderWith, 'mjs'],
  ['not installed', folderWith, 'ts'],
])(
  'with allot %s, a plugin and an executor share one allot and one zod (%#)',
  async (_, folder, extension) => {
    const { start } = folder({
      [`plugin.${extension}`]: PLUGIN,
      [`executor.${extension}`]: EXECUTOR,
      'jobspec.yaml': 'tasks: [{ command: "true" }]',
    });
    const run = (...flags) => start(['run', 'jobspec.yaml', ...flags], COUNTING).ended;
    const once = { code: 0, stderr: expect.stringContaining('copies of zod: 1\n') };

    const withPlugin = await run('--plugin', `./plugin.${extension}`);
    expect(withPlugin).toMatchObject(once);
    expect(withPlugin.stderr).toContain('same: true true');
    expect(await run('--dir', 'run', '--executor', `./executor.${extension}`)).toMatchObject(once);
    expect(await run('--dir', 'run', '--resume')).toMatchObject(once);
  },
);

test('the count of zods sees a second copy', async () => {
  const { dir, start } = installedIn({ 'plugin.js': `import './other/index.js';${PLUGIN}` });
  cpSync(join(ROOT, 'node_modules/zod'), join(dir, 'other'), { recursive: true });
  const { stderr } = await start(['preview', '--plugin', './plugin.js'], COUNTING).ended;
  expect(stderr).toContain('copies of zod: 2\n');
});

test.each([
  ['preview --plugin tower --plugin=limits={"cpus":1}', '', false],
  ['run jobspec.yaml --executor slurm', '', false],
  ['nextflow -- run main.nf --plugin theirs --resume', '', false],
  ['preview', 'plugins: [retry, false, [{ name: scale }]]\nexecutor: { name: slurm }', false],
  ['preview --plugin tower --plugin ./mine.ts', '', true],
  ['preview --plugin=a-package', '', true],
  ['run jobspec.yaml --executor a-package', '', true],
  ['preview --config other.config.ts', '', true],
  ['preview --config /dev/null', '', true],
  ['replay trace.txt --vs ./mine.ts', '', true],
  ['cancel my-run', '', true],
  ['preview', 'plugins: [retry, [{ name: ./mine.ts }]]', true],
  ['preview', 'executor: ./mine.ts', true],
  ['preview', 'plugins: [', true],
])('allot %s, with the config %j, may load a module of its user: %s', (line, config, may) => {
  const flags = config ? ['--config', join(folderWith({ 'c.yaml': config }).dir, 'c.yaml')] : [];
  expect(mayLoadUsersCode([...line.split(' '), ...flags])).toBe(may);
});

test('a module that waits for ever does not end the command with success', async () => {
  const { allot } = installedIn({ 'allot.config.js': 'await new Promise(() => {});' });
  expect((await allot('preview')).code).toBe(13);
});

test('an error of another copy of allot is an AllotError, and a subclass stays apart', async () => {
  const built = await import(join(ROOT, 'dist/src/model/errors.js'));
  class Mine extends AllotError {}
  const errors = [new built.AllotError('misfit', ''), new Mine('misfit', ''), new Error('')];

  expect(built.AllotError).not.toBe(AllotError);
  expect(errors.map((error) => error instanceof AllotError)).toEqual([true, true, false]);
  expect(errors.map((error) => error instanceof Mine)).toEqual([false, true, false]);
});

test('each file of plugins/ can be named', () => {
  const files = readdirSync(join(ROOT, 'plugins')).filter((file) => file.endsWith('.ts'));
  expect(new Set(BUNDLED_PLUGINS.map((name) => `${name}.ts`))).toEqual(new Set(files));
});
