// With Redis running, start `node worker.mjs small` and `node worker.mjs large`, then `node submit.mjs`.
import { createHost, formatResources } from 'allot';
import { createWorker } from 'allot/bullmq';
import { runCommand } from 'allot/node';
import requests from 'allot/plugins/requests';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';

const machine = (names, cores, size) => ({
  type: 'node',
  names,
  with: [
    { type: 'core', count: cores },
    { type: 'memory', size },
  ],
});
const machines = { small: machine('small', 2, '128 MB'), large: machine('large', 4, '1 GB') };

const host = await createHost({
  plugins: [requests({ memory: '128 MB' }), retry(), scale()],
  cluster: { resources: [machines[process.argv[2]]] },
  fleet: { resources: Object.values(machines) },
});
const connection = { url: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379' };
const worker = createWorker('commands', runCommand, { host, connection, concurrency: 8 });

host.hooks.onTrace.tap('log', ({ name, cpus, memory, cause = 'done' }) => {
  console.log(`${name} with ${formatResources({ cpus, memory })}: ${cause}`);
});
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, async () => {
    await worker.close();
    await host.close();
  });
}
