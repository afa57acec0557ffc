import { createCluster, createHost, formatResources } from 'allot';
import tower from 'allot/plugins/tower';

function show(text) {
  document.querySelector('ol').appendChild(document.createElement('li')).textContent = text;
}

const parts = [
  { type: 'core', count: 16 },
  { type: 'memory', size: '64 GB' },
];
const cluster = createCluster({
  resources: [
    { type: 'node', names: 'cpu[1-4]', with: parts },
    { type: 'node', names: 'gpu[1-2]', with: [...parts, { type: 'gpu', count: 4 }] },
  ],
});

const allocation = cluster.allocate({ type: 'node', count: 2, with: [{ type: 'gpu', count: 1 }] });
show(`Two nodes with a GPU: ${allocation.nodes.join(', ')}`);
cluster.release(allocation);

const host = await createHost({ plugins: [tower()], cluster });
const { attempts } = await host.run({ name: 'align' }, ({ number }) => ({
  exitCode: number === 1 ? 137 : 0,
}));
for (const { attempt, cpus, memory, cause = 'done' } of attempts)
  show(`Attempt ${attempt} with ${formatResources({ cpus, memory })}: ${cause}`);
await host.close();
