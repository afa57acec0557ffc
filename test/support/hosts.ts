import { createCluster, createHost, GB } from 'allot';
import { onTestFinished } from 'vitest';
import { VirtualClock } from '../../src/simulation/clock.ts';

export const HOUR = 3_600_000;

/** The description of so many nodes that are alike. */
export function nodes(count, cores, memory?, ...more) {
  const parts = [
    { type: 'core', count: cores },
    ...(memory ? [{ type: 'memory', size: memory }] : []),
    ...more,
  ];
  return { resources: [{ type: 'node', count, with: parts }] };
}

export const plugin = (name, taps, enforce?) => ({ name, enforce, setup: () => taps });

/** A host on a virtual clock, with all that it says kept for the test. */
export async function testHost({ cluster: description, ...options } = {}) {
  const clock = new VirtualClock();
  const cluster = description && createCluster(description);
  const [records, warnings, events] = [[], [], []];
  const host = await createHost({
    clock,
    cluster,
    warn: (message) => warnings.push(message),
    ...options,
  });
  host.hooks.onTrace.tap('test', (record) => records.push(record));
  host.hooks.onProgress.tap('test', (event) => events.push(event));
  onTestFinished(() => host.close().catch(() => {}));

  /** An executor that takes so long, and `lag` more to stop when told to. */
  const lasting =
    (time, lag = 0) =>
    (_, { signal }) =>
      new Promise((resolve) => {
        const cancel = clock.after(time, () => resolve({}));
        signal.addEventListener('abort', () => {
          cancel();
          clock.after(lag, () => resolve({ exitCode: 143 }));
        });
      });
  const inUse = () => cluster.usage().resources.filter(({ used }) => used > 0);
  return { host, cluster, clock, records, warnings, events, lasting, inUse };
}

/** Runs a task through outcomes, of which the last repeats. */
export async function attemptsOf(options, task, ...outcomes) {
  const { host } = await testHost(options);
  return host.run(
    { name: 'task', ...task },
    ({ number }) => outcomes[number - 1] ?? outcomes.at(-1),
  );
}

export const gigabytes = ({ attempts }) => attempts.map(({ memory }) => memory / GB);

/** The most records that ran at one moment. */
export function mostAtOnce(records) {
  return Math.max(
    ...records.map(
      ({ start }) =>
        records.filter((other) => other.start <= start && start < other.complete).length,
    ),
  );
}
