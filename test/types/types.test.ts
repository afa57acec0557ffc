import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { BUNDLED_PLUGINS } from '../../src/load/bundled.ts';
import { ROOT } from '../support/cli.ts';

function compile(...args) {
  const flags = '--ignoreConfig --noEmit --strict --module nodenext --target es2023'.split(' ');
  const { status, stdout } = spawnSync(join(ROOT, 'node_modules/.bin/tsc'), [...flags, ...args], {
    cwd: ROOT,
    encoding: 'utf8',
  });
  return { status, stdout };
}

test("a user's code compiles against the built types, and each mistake in it is an error", () => {
  const files = [
    'test/types/cases.ts',
    ...[
      'double-on-oom',
      'index-size',
      'locality',
      'nightly',
      'on-demand',
      'rate-limit',
      'spot-first',
      'team-budget',
    ].map((name) => `examples/plugins/${name}.ts`),
  ];
  expect(compile('--skipLibCheck', ...files)).toEqual({ status: 0, stdout: '' });
});

test('the declarations of every entry point pass under the strictest settings', () => {
  const entries = [
    ...['index', 'node', 'testing', 'bullmq'].map((name) => `dist/src/${name}.d.ts`),
    ...BUNDLED_PLUGINS.map((name) => `dist/plugins/${name}.d.ts`),
  ];
  const strictest = [
    '--exactOptionalPropertyTypes',
    '--noUncheckedIndexedAccess',
    '--noPropertyAccessFromIndexSignature',
    '--noImplicitOverride',
    '--verbatimModuleSyntax',
  ];
  expect(compile(...strictest, '--types', 'node', ...entries)).toEqual({ status: 0, stdout: '' });
});
