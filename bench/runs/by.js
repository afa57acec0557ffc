// A sweep whose rows each wait for a whole batch, under an executor that runs nothing.
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineExecutor, loadJobspec, runWorkflow } from 'allot/node';
import { scratchFolder } from '../measure.js';

const cwd = scratchFolder();
const rows = Array.from(
  { length: Number(process.argv[2]) },
  (_, at) => `S${String(at).padStart(7, '0')},b${at % 2}\n`,
);
const step = (name, depends_on) => ({ name, depends_on, each: 'samples.csv', command: ['true'] });
const tasks = [step('qc'), step('normalize', { task: 'qc', by: 'batch' })];
writeFileSync(join(cwd, 'samples.csv'), `sample,batch\n${rows.join('')}`);
writeFileSync(join(cwd, 'jobspec.json'), JSON.stringify({ tasks }));

const executor = defineExecutor({
  name: 'nothing',
  setup: () => ({ files: 'local', start: async () => ({}), adopt: async () => undefined }),
});
const dir = join(cwd, 'run');
const before = process.cpuUsage();
const { status } = await runWorkflow(loadJobspec(join(cwd, 'jobspec.json')), {
  dir,
  executor: executor(),
});
const { user, system } = process.cpuUsage(before);
if (status !== 'completed') throw new Error(`The run ended as ${status}.`);
const bytes = readdirSync(dir, { recursive: true })
  .map((name) => statSync(join(dir, name)))
  .reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);
console.log(JSON.stringify({ time: (user + system) / 1e6, bytes }));
