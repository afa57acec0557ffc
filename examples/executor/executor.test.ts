import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { conformanceCases } from 'allot/node';
import { afterAll, expect, test } from 'vitest';

const beside = (name: string) => fileURLToPath(new URL(name, import.meta.url));

const service = spawn(process.execPath, [beside('service.mjs')]);
const url = String(await once(service.stdout, 'data')).trim();
afterAll(() => void service.kill());

const end = (reason: string) => (id: string) =>
  fetch(`${url}/jobs/${id}?reason=${reason}`, { method: 'DELETE' });

const cases = conformanceCases({
  executor: beside('executor.ts'),
  options: { url },
  provoke: {
    cancelled: end('Deleted'),
    preempted: end('Reclaimed'),
    'node-failure': end('HostLost'),
  },
  async refuseSubmissions(submit) {
    await fetch(`${url}/quota`, { method: 'DELETE' });
    await submit().finally(() => fetch(`${url}/quota`, { method: 'PUT' }));
  },
});

const named = cases.map(({ name, run }) => [name, run] as const);
test.each(named)('%s', (_, run) => expect(run()).resolves.toBeUndefined(), 60_000);
