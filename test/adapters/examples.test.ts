import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { CLI, folderWith, ROOT } from '../support/cli.ts';

async function linesOf(program, example) {
  const { dir } = folderWith({
    allot: `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"`,
  });
  const env = { ...process.env, PATH: `${dir}:${process.env.PATH}`, TMPDIR: dir };
  const { stdout, stderr } = await promisify(execFile)(program, [join(ROOT, example)], { env });
  expect(stderr).toBe('');
  return stdout.trim().split('\n').sort();
}

test('the pool runs real commands, with a retry for memory', async () => {
  expect(await linesOf(process.execPath, 'examples/pool/pool.js')).toEqual([
    'heavy with 128 MB: retry',
    'heavy with 256 MB: done',
    'light with 128 MB: done',
  ]);
});

test('the Python executor runs real commands under tower, with a retry for memory', async () => {
  expect(await linesOf('python3', 'examples/python/executor.py')).toEqual([
    'heavy with 128 MB: retry',
    'heavy with 256 MB: done',
    'light with 128 MB: done',
  ]);
});

test.each([
  ['docs/bullmq.md', 'javascript', 'examples/bullmq/worker.js'],
  ['docs/serve.md', 'python', 'examples/python/executor.py'],
])('the code in %s is taken from its example', (page, language, example) => {
  const read = (path) => readFileSync(join(ROOT, path), 'utf8');
  const [, code] = new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\`$`, 'ms').exec(read(page));
  expect(read(example)).toContain(code);
});
