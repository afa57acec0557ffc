// One worker of a fleet of two. It appends what it does to a file, which outlasts a SIGKILL.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createHost } from 'allot';
import { createWorker } from 'allot/bullmq';
import { runCommand } from 'allot/node';
import tower from 'allot/plugins/tower';

const { name, machines, port, queue, dir, meters } = JSON.parse(process.argv[2]);
const log = (entry) =>
  appendFileSync(join(dir, 'log'), `${JSON.stringify({ worker: name, ...entry })}\n`);

const host = await createHost({
  plugins: [tower({ table: { default: { cpus: 1, memory: '128 MB', retries: 3 } } })],
  cluster: { resources: [machines[name]], meters },
  fleet: { resources: Object.values(machines) },
});
host.hooks.onTrace.tap('log', (record) => log({ record }));

async function execute(attempt, lease) {
  const { command, data } = attempt.task;
  if (command) return runCommand(attempt, lease, { workdir: join(dir, attempt.id) });
  log({ started: attempt.resources, id: lease.job.id, pid: process.pid });
  await sleep(data.times[attempt.number - 1] ?? data.times.at(-1));
  log({ ended: attempt.resources, pid: process.pid });
  return { exitCode: attempt.resources.memory < data.needs ? 137 : (data.exitCode ?? 0) };
}

const connection = { host: '127.0.0.1', port, retryStrategy: () => 100 };
const timing = { lockDuration: 3000, stalledInterval: 300, runRetryDelay: 100 };
createWorker(queue, execute, { host, connection, concurrency: 12, sharedMeters: meters, ...timing })
  .on('error', ({ message }) => log({ error: message }))
  .on('ready', () => process.send('ready'));
process.on('disconnect', () => process.exit());
