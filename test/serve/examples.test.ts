import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { CLI, folderWith, ROOT } from '../support/cli.ts';

async function linesOf(program, example) {
  const { dir } = folderWith({
    allot: `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"`,
  });
  const env = {
    ...process.env,
    PATH: `${dir}:${process.env.PATH}`,
    TMPDIR: dir,
    PYTHONPATH: join(ROOT, 'integrations/python/src'),
  };
  const { stdout, stderr } = await promisify(execFile)(program, [join(ROOT, example)], {
    env,
    cwd: dir,
  });
  expect(stderr).toBe('');
  return stdout.trim().split('\n').sort();
}

test('the pool runs real commands, with a retry for memory', async () => {
  expect(await linesOf(process.execPath, 'examples/pool/pool.mjs')).toEqual([
    'heavy with 128 MB: retry',
    'heavy with 256 MB: done',
    'light with 128 MB: done',
  ]);
});

test('the Python client runs a task', async () => {
  expect(await linesOf('python3', 'examples/python/run.py')).toEqual(['completed 1']);
});

test('the Python executor runs real commands under tower, with a retry for memory', async () => {
  expect(await linesOf('python3', 'examples/python/executor.py')).toEqual([
    'heavy with 128 MB: retry',
    'heavy with 256 MB: done',
    'light with 128 MB: done',
  ]);
});
