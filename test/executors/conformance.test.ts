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
    service = spawn(process.execPath, [join(ROOT, 'examples/executor/service.mjs')]);
    url = String(await once(service.stdout, 'data')).trim();
  });
  afterAll(() => void service.kill());

  test('is under 120 lines, and uses no files', () => {
    expect(source.split('\n').length).toBeLessThan(120);
    expect(source).not.toMatch(/node:fs|workdir/);
  });

  /** Adds members at the end of what `setup` returns, where they beat the example's own. */
  const saying = (feature, more = '') => [
    '    };\n  },\n});',
    `supports: ['${feature}'], ${more} $&`,
  ];
  const ON_N1 = `fleet: { resources: { type: 'node', names: 'n1,n2', with: sizes } },
    start: async () => ({ nodes: ['n1'] })`;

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
    [
      "does not shut out a dead driver's late request",
      [
        "const [, job] = await ask('PUT', `/jobs/${attempt.id}`, { barred: true });",
        "const [, { state = 'barred' }] = await ask('GET', `/jobs/${attempt.id}`); const job = { state };",
      ],
      'comes late',
      'late request must start nothing',
    ],
    [
      'lets its system turn $$ into $ in a command',
      [
        'return { command,',
        () => "return { command: command.map((word) => word.replaceAll('$$', '$')),",
      ],
      'as they are',
      'the arguments must',
    ],
    [
      'lets its system expand $(NAME) in a variable',
      [
        'env: context.env',
        () =>
          "env: JSON.parse(JSON.stringify(context.env).replaceAll('$(word)', context.env.word))",
      ],
      'as they are',
      /the variables must.*expanded/,
    ],
    ['ignores an image', saying('image'), 'obeys image', 'must not run in an image'],
    ['ignores requires', saying('requires', 'fleet: undefined'), 'obeys requires', 'no node suits'],
    ['hides where it ran', saying('requires'), 'obeys requires', 'must tell where its job ran'],
    ['ignores requires in a fleet', saying('requires', ON_N1), 'obeys requires', 'any but n1'],
    ['ignores prefers', saying('prefers', ON_N1), 'obeys prefers', 'that it prefers'],
    ['ignores priority', saying('priority'), 'obeys priority', 'are 0 and 0'],
    ['ignores a queue', saying('queue'), 'obeys queue', 'must go to its queue'],
  ])('fails the suite if it %s', async (_, [text, bug], title, complaint) => {
    expect(source).toContain(text);
    const executor = join(folderWith({ 'bug.ts': source.replace(text, bug) }).dir, 'bug.ts');
    const preempted = (id) => fetch(`${url}/jobs/${id}?reason=Reclaimed`, { method: 'DELETE' });
    const cases = conformanceCases({
      executor,
      options: { url },
      provoke: { preempted },
      priorityOf: () => 0,
      queue: { name: 'long', of: () => 'default' },
    });
    await expect(cases.find(({ name }) => name.includes(title)).run()).rejects.toThrow(complaint);
  });
});
