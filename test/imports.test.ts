import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith, ROOT } from './support/cli.ts';

test.each([
  ["import { a } from '../model/a.ts';", ''],
  ["import type { A } from '../workflow/a.ts';", 'workflow may import host, and not the reverse'],
  ["const a = await import('../cli/a.ts');", 'cli may import host'],
  ["import 'node:fs';", 'host must run in a browser'],
  ["export { GB } from 'allot';", 'src never imports its own package'],
  ["import type {\n  B,\n} from './b.ts';", 'which closes a circle'],
  ["import { b } from './b.ts';", ''],
])('the lint of imports on %s in the host', (code, said) => {
  const { dir } = folderWith({ 'host/a.ts': code, 'host/b.ts': "import { a } from './a.ts';" });
  const { status, stderr } = spawnSync('node', [join(ROOT, 'scripts/lint-imports.js'), dir], {
    encoding: 'utf8',
  });
  expect({ status, stderr }).toEqual({
    status: said ? 1 : 0,
    stderr: expect.stringContaining(said),
  });
});
