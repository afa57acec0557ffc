// Writes the journal of a finished run of so many tasks, by the run's own code but with no commands.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadJobspec } from '../../dist/src/load/jobspec.js';
import { RunFolder } from '../../dist/src/workflow/folder.js';
import { drive } from '../../dist/src/workflow/run.js';
import { setUp } from '../../dist/src/workflow/setup.js';
import { scratchFolder } from '../measure.js';

const [cwd, tasks] = process.argv.slice(2);
const rows = Array.from({ length: tasks / 2 }, (_, index) => `sample${index},${index % 8}\n`);
const step = (name, depends_on) => ({
  name,
  depends_on,
  each: 'samples.csv',
  command: ['true', '{{sample}}'],
  outputs: `${name}/{{sample}}`,
});
writeFileSync(join(cwd, 'samples.csv'), `sample,lane\n${rows.join('')}`);
writeFileSync(join(cwd, 'jobspec.json'), JSON.stringify({ tasks: [step('a'), step('b', 'a')] }));

const folder = await RunFolder.open(join(cwd, 'run'), false);
const setup = await setUp(loadJobspec(join(cwd, 'jobspec.json')), folder.past, { dir: folder.dir });
// A resume never looks in the folder of an attempt that has ended, so one serves for all.
const workdir = scratchFolder();
for (const file of ['run.sh', 'succeeded.tsv']) symlinkSync('/dev/null', join(workdir, file));
folder.makeWorkdir = () => workdir;
for (const name of ['a', 'b']) mkdirSync(join(cwd, name));
setup.backends.main.start = async ({ task }) => {
  writeFileSync(join(cwd, task.name, task.tag), '');
  return { exitCode: 0, usage: { peakRss: 2 ** 20, realtime: 1 } };
};
const { status } = await drive(setup, folder, {});
folder.close();
console.log(JSON.stringify({ status }));
