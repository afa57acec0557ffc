import retry from 'allot/plugins/retry';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import onDemand from './on-demand.ts';

test('a task moves to the on-demand queue after two preemptions, and stays there', async () => {
  const resources = ['spot', 'on-demand'].map((queue) => ({
    type: 'node',
    names: queue,
    attributes: { queue },
    with: { type: 'core' },
  }));
  const { attempts } = await simulate(
    { name: 'align', queue: 'spot', outcomes: ['preempted', 'node-failure', 'preempted', 1, 0] },
    { plugins: [retry(), onDemand()], cluster: { resources } },
  );
  expect(attempts.flatMap(({ nodes }) => nodes)).toEqual([
    'spot',
    'spot',
    'spot',
    'on-demand',
    'on-demand',
  ]);
});
