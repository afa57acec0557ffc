import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { DATA, readData } from './shared.ts';

const fileOf = (name) => join(DATA, 'queues', name);

async function replayOf(run, ...clusters) {
  const flags = clusters.flatMap((name) => ['--cluster', fileOf(`${name}.scontrol`)]);
  return (await folderWith({}).allot('replay', fileOf(`${run}.sacct`), ...flags, '--json')).json;
}

test('two runs of a real Slurm are simulated within 20%, and a third node within 10 points', async () => {
  const two = await replayOf('two-nodes', 'two-nodes', 'three-nodes');
  const three = await replayOf('three-nodes', 'three-nodes');
  expect([two, three].map(({ recorded }) => recorded.waits.p95)).toEqual([172_000, 55_000]);
  for (const key of ['mean', 'p95']) {
    for (const { recorded, policies } of [two, three])
      expect(Math.abs(policies[0].waits[key] / recorded.waits[key] - 1)).toBeLessThan(0.2);
    const real = three.recorded.waits[key] / two.recorded.waits[key] - 1;
    expect(Math.abs(two.policies[1].change[key] - real)).toBeLessThan(0.1);
  }
});

test('jobs that a real Slurm held for a dependency, a time or an array did not wait', async () => {
  const { recorded, present } = await replayOf('eligible', 'two-nodes');
  expect([recorded.jobs, recorded.waits.p95, present.waits.p95]).toEqual([9, 0, 0]);
});

test("the start of KTH's log is read whole, and every job is placed on its machine", async () => {
  const lines = readData('queues', 'KTH-SP2.swf').split('\n').slice(0, 1000);
  const waits = lines
    .filter((line) => !line.startsWith(';'))
    .map((line) => 1000 * line.trim().split(/ +/)[2]);
  const { json } = await folderWith({ log: lines.join('\n') }).allot('replay', 'log', '--json');
  expect(json.recorded.waits.mean).toBeCloseTo(waits.reduce((a, b) => a + b) / waits.length);
  expect(json.present).toMatchObject({ name: 'simulated on 100 processors', jobs: waits.length });
});
