// A pool of your own, which takes its sizes, its turns and its retries from allot.
import { setTimeout as sleep } from 'node:timers/promises';
import { createHost, formatSize, MB } from 'allot';
import { discoverMachine, runCommand } from 'allot/node';
import requests from 'allot/plugins/requests';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';

const plugins = [requests({ memory: '128 MB' }), retry(), scale()];
const host = await createHost({ plugins, cluster: discoverMachine() });

async function work(task) {
  for (let failures = []; ;) {
    const lease = await host.acquire(await host.prepare(task, failures));
    const { attempt } = lease;
    const outcome = await runCommand(attempt, lease);
    const verdict = await host.report(attempt, outcome);
    console.log(`${task.name} with ${formatSize(attempt.resources.memory)}: ${verdict.action}`);
    if (verdict.action !== 'retry') return;
    failures = verdict.failures;
    await sleep(verdict.delay ?? 0);
  }
}

const holding = (bytes) => [
  'node',
  '-e',
  `b = Buffer.alloc(${bytes}, 1); setTimeout(() => {}, 700)`,
];
await Promise.all([
  work({ name: 'light', command: holding(MB) }),
  work({ name: 'heavy', command: holding(150 * MB) }),
]);
await host.close();
