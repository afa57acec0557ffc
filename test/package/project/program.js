// Uses each entry point: a simulation, and then a real command under a config that names plugins.
import { formatSize } from 'allot';
import { loadConfig, loadJobspec, runWorkflow } from 'allot/node';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import { simulate } from 'allot/testing';
import note from './note.js';

async function main() {
  const task = { name: 'align', resources: { memory: '1 GB' }, outcomes: [137, 0] };
  const { attempts } = await simulate(task, { plugins: [retry(), scale()] });
  console.log(attempts.map(({ memory }) => formatSize(memory)).join(', '));

  const { plugins } = await loadConfig('policy.yaml');
  const { status, tasks } = await runWorkflow(loadJobspec('jobspec.yaml'), {
    plugins: [...plugins, note({ text: 'mine' })],
  });
  const [{ annotations, memory }] = tasks[0].attempts;
  console.log(status, annotations.text, formatSize(memory));
}

void main();
