import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/cli.ts';

test("a user's code compiles against the built types, and each mistake in it is an error", () => {
  const files = [
    'test/types/cases.ts',
    ...[
      'double-on-oom',
      'locality',
      'nightly',
      'on-demand',
      'rate-limit',
      'spot-first',
      'team-budget',
    ].map((name) => `examples/plugins/${name}.ts`),
  ];
  const flags =
    '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target es2023'.split(' ');
  const { status, stdout } = spawnSync(join(ROOT, 'node_modules/.bin/tsc'), [...flags, ...files], {
    cwd: ROOT,
    encoding: 'utf8',
  });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
