// A user's module gets the allot and zod that the command runs on.
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { AllotError } from 'allot';
import { expect, test } from 'vitest';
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

test('--help loads no zod, and so none of the library', async () => {
  const { stderr } = await folderWith().start(['--help'], COUNTING).ended;
  expect(stderr).toBe('copies of zod: 0\n');
});

test('the count of zods sees a second copy', async () => {
  const { dir, start } = installedIn({ 'plugin.js': `import './other/index.js';${PLUGIN}` });
  cpSync(join(ROOT, 'node_modules/zod'), join(dir, 'other'), { recursive: true });
  const { stderr } = await start(['preview', '--plugin', './plugin.js'], COUNTING).ended;
  expect(stderr).toContain('copies of zod: 2\n');
});

test('with nothing installed, a config may import any entry point of allot and zod', async () => {
  const { allot } = folderWith({
    'allot.config.ts': `
      import { defineExecutor } from 'allot/node';
      import tower from 'allot/plugins/tower';
      import * as mini from 'zod/mini';
      const { simulate } = await import('allot/testing');
      console.error(defineExecutor.name, simulate.name, mini.string().parse('mini'));
      export default { plugins: [tower()] };`,
  });
  expect(await allot('preview')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('tower: default'),
    stderr: 'defineExecutor simulate mini\n',
  });
});

test.each(['ts', 'cjs'])(
  'with nothing installed, a %s module may require one',
  async (extension) => {
    const { allot } = folderWith({
      [`plugin.${extension}`]: `
      console.error(require('allot/node').runCommand.name);
      module.exports = require('allot/plugins/tower').default;`,
    });
    expect(await allot('preview', '--plugin', `./plugin.${extension}`)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('tower: default'),
      stderr: 'runCommand\n',
    });
  },
);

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
