import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { folderWith, ROOT } from '../support/cli.ts';

test(
  'the pool service outlives its own death and that of a worker, and completes each task once',
  { timeout: 180_000 },
  async () => {
    // A command goes on only once its gate is open, so the test decides what runs at each kill.
    const command = (id) =>
      `echo ${id} >>began; until [ -e ${id}.go ]; do sleep 0.1; done; echo ${id} >>done`;
    const ids = ['a', 'b', 'c', 'd', 'e'];
    const { dir, read } = folderWith({
      'tasks.json': ids.map((id) => ({ id, name: 'work', command: command(id) })),
    });
    const start = (script, ...args) => {
      const child = spawn(process.execPath, [join(ROOT, 'examples/pool', script), '.', ...args], {
        cwd: dir,
        stdio: ['ignore', 'ignore', 'inherit'],
      });
      const exited = once(child, 'exit');
      const end = (signal) => (child.kill(signal), exited);
      onTestFinished(() => end('SIGTERM'));
      return { name: `worker-${child.pid}`, exited, end };
    };
    const lines = (file) =>
      existsSync(join(dir, file)) ? read(file).split('\n').filter(Boolean) : [];
    const until = (file, count) =>
      vi.waitFor(() => expect(lines(file)).toHaveLength(count), { timeout: 60_000 });
    const open = (...some) => some.forEach((id) => writeFileSync(join(dir, `${id}.go`), ''));

    let service = start('service.mjs');
    const steady = start('worker.mjs', '2');
    await until('began', 2);
    const brief = start('worker.mjs', '1');
    await until('began', 3);

    await service.end('SIGKILL');
    open('a');
    await until('done', 1);
    service = start('service.mjs');
    await until('began', 4);
    await brief.end('SIGTERM');
    await vi.waitFor(() => expect(read('journal.jsonl')).toContain('node-failure'), {
      timeout: 60_000,
    });
    await service.end('SIGKILL');
    service = start('service.mjs');
    open(...ids);
    expect(await service.exited).toEqual([0, null]);

    const entries = lines('journal.jsonl').map((line) => JSON.parse(line));
    const records = entries.flatMap(({ record }) => record ?? []);
    expect(lines('done').sort()).toEqual(ids);
    expect(records.map(({ id }) => id).sort()).toEqual(
      [...new Set(entries.flatMap(({ attempt }) => attempt?.id ?? [])).values()].sort(),
    );
    expect(
      records
        .map(({ taskId, attempt, nodes, cause = 'ok' }) => `${taskId}${attempt} ${nodes} ${cause}`)
        .sort(),
    ).toEqual([
      `a1 ${steady.name} ok`,
      `b1 ${steady.name} ok`,
      `c1 ${brief.name} node-failure`,
      `c2 ${steady.name} ok`,
      `d1 ${steady.name} ok`,
      `e1 ${steady.name} ok`,
    ]);
  },
);
