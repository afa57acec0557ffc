import { expect, onTestFinished, test } from 'vitest';
import { until } from '../support/runs.ts';
import { recordsOf, siteWith, soon } from './slurm-site.ts';

const site = siteWith({});

test("a command sees no variable of allot's array, but an index of its own", async () => {
  const seen = 'env | grep ^SLURM_ARRAY_ | xargs';
  const command = `echo $ALLOT_REPLICA $(${seen}) $(srun sh -c 'echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID') >> log`;
  const project = site.project(
    [
      { name: 'a', replicas: 2, command },
      { name: 'b', replicas: 2, env: { SLURM_ARRAY_TASK_ID: '7' }, command: `${seen} >> log` },
    ],
    { 'allot.config.yaml': { slurm: { arraySize: 10 } } },
  );
  expect(recordsOf(await project.run()).a[0].nativeId).toMatch(/^\d+_\d$/);
  expect(project.lines('log').sort()).toEqual([
    '0',
    '1',
    'SLURM_ARRAY_TASK_ID=7',
    'SLURM_ARRAY_TASK_ID=7',
  ]);
});

test('a script that an earlier task wrote is refused for its #SBATCH lines too', async () => {
  const project = site.project([
    { name: 'a', local: true, command: String.raw`printf '#SBATCH --mem=1G\ntouch log' > job.sh` },
    { name: 'b', depends_on: 'a', command: 'sh job.sh' },
  ]);
  expect(recordsOf(await project.run()).b[0].message).toContain('job.sh has #SBATCH lines');
});

const ON_N2 = { field: 'feature', match: 'fast' };
const flaky = { name: 'flaky', command: '[ $ALLOT_ATTEMPT = 2 ]' };
const routeOf = (ended) =>
  recordsOf(ended)
    .flaky.map(({ nodes }) => nodes)
    .join('>');

function drain(node) {
  site.ask('scontrol', 'update', `nodename=${node}`, 'state=drain', 'reason=test');
  onTestFinished(() => void site.ask('scontrol', 'update', `nodename=${node}`, 'state=resume'));
}

test.each([
  ['waits for the other node', () => {}, 'n1>n2'],
  ['goes back if the other node is drained meanwhile', () => drain('n2'), 'n1>n1'],
])('a retry %s', async (_, meanwhile, route) => {
  const project = site.project([
    {
      name: 'blocker',
      requires: ON_N2,
      resources: { cpus: 8 },
      command: `echo >> log; ${until('go')}`,
    },
    { name: 'ready', requires: { field: 'feature', match: 'small' }, command: until('log') },
    { ...flaky, depends_on: 'ready' },
  ]);
  const driver = project.begin(['--plugin', 'retry']);
  await soon(() => expect(site.ask('squeue', '-h', '-t', 'pending', '-o', '%x')).toBe('n1'));
  meanwhile();
  if (route === 'n1>n1') await soon(() => expect(project.entries('task')).toHaveLength(2));
  project.go();
  expect(routeOf(await driver.ended)).toBe(route);
});

test('a retry stays where no other node could hold it', async () => {
  const project = site.project([{ ...flaky, resources: { cpus: 8 } }]);
  expect(routeOf(await project.run('--plugin', 'retry'))).toBe('n2>n2');
});

test('a retry stays if the other node is drained', async () => {
  drain('n2');
  expect(routeOf(await site.project([flaky]).run('--plugin', 'retry'))).toBe('n1>n1');
});
