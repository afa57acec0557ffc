import { conformanceCases } from 'allot/node';
import { beforeAll, expect, test } from 'vitest';
import { siteWith } from './slurm-site.ts';

const site = siteWith({
  settings: [
    'PreemptType=preempt/partition_prio PreemptMode=CANCEL',
    'PartitionName=urgent Nodes=n[1-2] PriorityTier=9',
  ],
});
const env = {};
beforeAll(() => void Object.assign(env, site.env));

const update = (...args) => site.ask('scontrol', 'update', ...args);

const cases = conformanceCases({
  executor: 'slurm',
  env,
  timeout: 200_000,
  queue: { name: 'urgent', of: (id) => site.ask('squeue', '-h', '-j', id, '-o', '%P') },
  provoke: {
    timeout: (id) => site.expire(id),
    cancelled: (id) => site.ask('scancel', id),
    preempted: () =>
      site.ask('sbatch', '-purgent', '-N2', '--exclusive', '-o/dev/null', '--wrap=true'),
    'node-failure'(id) {
      const node = `nodename=${site.ask('squeue', '-h', '-j', id, '-o', '%N')}`;
      update(node, 'state=down', 'reason=test');
      update(node, 'state=resume');
    },
  },
  async refuseSubmissions(submit) {
    update('partition=main', 'state=drain');
    await submit().finally(() => update('partition=main', 'state=up'));
  },
});

test.each(cases.map(({ name, run }) => [name, run]))('%s', (_, run) =>
  expect(run()).resolves.toBeUndefined(),
);
