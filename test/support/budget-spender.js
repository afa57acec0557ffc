// Spends the budget of the config in the working directory, and logs each attempt that it runs.
import { appendFileSync } from 'node:fs';
import { createHost } from 'allot';
import { loadConfig } from 'allot/node';

const host = await createHost(await loadConfig());
const task = { name: 'align', labels: ['red'], resources: { cpus: 1, time: '1h' } };
const execute = ({ id }) => (appendFileSync('ran', `${id}\n`), { usage: { realtime: 1_800_000 } });
async function spend() {
  let result;
  do result = await host.run(task, execute);
  while (result.status === 'completed');
  if (result.error.code !== 'rejected') throw result.error;
}
await Promise.all([spend(), spend(), spend()]);
await host.close();
