// examples/executor and test/services run the same cases for the other two executors.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { conformanceCases } from 'allot/node';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { folderWith, ROOT } from '../support/cli.ts';

test.each(conformanceCases({ executor: 'local' }).map(({ name, run }) => [name, run]))(
  'local: %s',
  (_, run) => expect(run()).resolves.toBeUndefined(),
);

describe('the example', () => {
  const source = readFileSync(join(ROOT, 'examples/executor/executor.ts'), 'utf8');
  let service, url;
  beforeAll(async () => {
    service = spawn(process.execPath, [join(ROOT, 'examples/executor/service.js')]);
    url = String(await once(service.stdout, 'data')).trim();
  });
  afterAll(() => void service.kill());

  test('is under 120 lines, and uses no files', () => {
    expect(source.split('\n').length).toBeLessThan(120);
    expect(source).not.toMatch(/node:fs|workdir/);
  });

  test.each([
    [
      'finds a job only by the id in the journal',
      ['async adopt(attempt, lease, context) {', '$& if (!context.nativeId) return undefined;'],
      'before it heard of its id',
      'must not run twice',
    ],
    [
      'says that a job was cancelled, and leaves it running',
      ['const [status, job] =', "if (lease.signal.aborted) return { cause: 'cancelled' }; $&"],
      'cancelling a run stops',
      'must not go on',
    ],
    [
      'takes a preemption for a plain error',
      ["Reclaimed: 'preempted',", ''],
      'the cause preempted',
      /preempted/,
    ],
  ])('fails the suite if it %s', async (_, [text, bug], title, complaint) => {
    expect(source).toContain(text);
    const executor = join(folderWith({ 'bug.ts': source.replace(text, bug) }).dir, 'bug.ts');
    const preempted = (id) => fetch(`${url}/jobs/${id}?reason=Reclaimed`, { method: 'DELETE' });
    const cases = conformanceCases({ executor, options: { url }, provoke: { preempted } });
    await expect(cases.find(({ name }) => name.includes(title)).run()).rejects.toThrow(complaint);
  });
});
