import { atMost, figure, inFreshProcess, medians, printTable } from '../measure.js';

export default function benchHost() {
  const noOps = (engine, tasks) => () =>
    inFreshProcess(new URL('overhead.js', import.meta.url), engine, tasks);
  const [few, many, peer] = medians(
    3,
    noOps('allot', 10_000),
    noOps('allot', 100_000),
    noOps('peer', 10_000),
  );
  const compare = (title, ours, theirs, unit, target) => [
    title,
    `${figure(ours)} ${unit}`,
    `${figure(theirs)} ${unit}`,
    ...atMost(ours / theirs, target),
  ];

  const rows = [
    compare('A no-op task, against p-queue with p-retry', few.time, peer.time, 'µs', 1.6),
    compare('Time for a task with 100,000 waiting, against 10,000', many.time, few.time, 'µs', 1.5),
    compare(
      'Memory for a task with 100,000 waiting, against 10,000',
      many.bytes,
      few.bytes,
      'B',
      1.5,
    ),
  ];
  printTable('The host', ['Measure', 'allot', 'Peer', 'Ratio', 'Target'], rows);
}
