// A pool that takes a new policy on SIGHUP, and ends within a deadline on SIGTERM.
//   node reloading.mjs CONFIG [WAIT]
// It reads a line of JSON for each task, { task, failures }, and prints one as each ends. The lines of
// those that were cancelled can be given to the next pool, which goes on with the sizes that they had reached.
import { createInterface } from 'node:readline';
import { createHost } from 'allot';
import { discoverMachine, loadConfig, runCommand } from 'allot/node';

const [file, wait = '30s'] = process.argv.slice(2);
const config = await loadConfig(file);
const host = await createHost({ ...config, cluster: config.cluster ?? discoverMachine() });
const lines = createInterface({ input: process.stdin });

process.on('SIGHUP', async () => {
  try {
    const { plugins, history } = await loadConfig(file);
    await host.setPlugins(plugins, { history });
    console.error('The policy has changed.');
  } catch (error) {
    console.error(`The old policy stays: ${error.message}`);
  }
});

process.once('SIGTERM', async () => {
  lines.close();
  process.stdin.destroy();
  await host.close({ wait });
});

async function work(line) {
  const { task, failures: earlier } = JSON.parse(line);
  const { status, attempts, failures } = await host.run(task, runCommand, { failures: earlier });
  console.log(JSON.stringify({ task, status, memory: attempts.at(-1)?.memory, failures }));
}

const working = new Set();
for await (const line of lines) {
  const done = work(line)
    .catch(({ message }) => console.error(message))
    .then(() => working.delete(done));
  working.add(done);
}
await Promise.all(working);
await host.close();
