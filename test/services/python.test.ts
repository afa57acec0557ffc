// The tests of integrations/python, against the package as pip installs it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { beforeAll, expect, test } from 'vitest';
import { ROOT } from '../support/cli.ts';
import { pythonPath } from './snakemake.ts';

beforeAll(pythonPath, 600_000);

test.each([
  [
    'the client, its types and the mapping of jobs',
    '--ignore=tests/test_common_workflows.py',
    /\d+ passed/,
  ],
  ["Snakemake's common workflow tests", 'tests/test_common_workflows.py', /\b[2-9] passed/],
])('pytest passes %s', async (_, selection, passed) => {
  const pytest = spawn('pytest', ['-q', selection], {
    cwd: join(ROOT, 'integrations/python'),
    env: { ...process.env, PATH: pythonPath(), PYTHONPATH: '' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const [output, [code]] = await Promise.all([text(pytest.stdout), once(pytest, 'close')]);
  expect(code, output).toBe(0);
  expect(output).toMatch(passed);
});
