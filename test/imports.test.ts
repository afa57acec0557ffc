import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith, ROOT } from './support/cli.ts';

test('the linter refuses each import that points the wrong way, and no other', () => {
  const wrong = {
    'src/model/a.ts': '../cluster/cluster.ts',
    'src/cluster/a.ts': '../formats/r.ts',
    'src/host/a.ts': '../workflow/run.ts',
    'src/workflow/a.ts': '../cli/print.ts',
    'src/cli/a.ts': '../../plugins/tower.ts',
    'src/cli/b.ts': 'allot/plugins/tower',
    'src/formats/a.ts': 'node:fs',
    'plugins/a.ts': '../src/model/units.ts',
  };
  const right = { 'src/host/b.ts': '../cluster/cluster.ts', 'plugins/b.ts': 'allot' };
  const sources = Object.entries({ ...wrong, ...right }).map(([file, target]) => [
    file,
    `export { x } from '${target}';\n`,
  ]);
  const { dir } = folderWith({
    ...Object.fromEntries(sources),
    '.oxlintrc.json': readFileSync(join(ROOT, '.oxlintrc.json'), 'utf8'),
  });

  const { stdout } = spawnSync(join(ROOT, 'node_modules/.bin/oxlint'), ['--format', 'json'], {
    cwd: dir,
    encoding: 'utf8',
  });
  expect(new Set(JSON.parse(stdout).diagnostics.map(({ filename }) => filename))).toEqual(
    new Set(Object.keys(wrong)),
  );
});
