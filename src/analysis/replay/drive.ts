// Ways to put recorded tasks through the real host on a virtual clock.
import type { RecordedTask } from '../../history/trace.ts';
import { createDriverHost } from '../../host/host.ts';
import type { Host } from '../../host/api.ts';
import type { HostOptions } from '../../host/options.ts';
import type { Plugin } from '../../plugin/define.ts';
import { neverStopping } from '../../plugin/wrap.ts';
import type { TaskResult } from '../../host/api.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { TaskInput } from '../../model/task.ts';
import { VirtualClock } from '../../simulation/clock.ts';
import { replayedOutcome } from './job.ts';

/** A policy, as the options of its host. */
export type Policy = Omit<HostOptions, 'clock' | 'simulated'>;

/** Measured tasks in order of submission, and how each is declared to the host. */
export interface Workload {
  readonly tasks: readonly RecordedTask[];
  readonly declare: (task: RecordedTask) => TaskInput;
}

/** How long a cluster takes over a workload. */
export interface Finish {
  /** Milliseconds. */
  readonly time: number;
  readonly lostTasks: number;
}

const MOST_ATTEMPTS = 100;
/** So many tasks wait for a cluster at once, and the rest follow as they end. It bounds the memory. */
const MOST_QUEUED = 50_000;

const ATTEMPT_LIMIT: Plugin = {
  name: 'replay',
  enforce: 'post',
  setup: () => ({
    onFailure: ({ attempt }) =>
      attempt.number < MOST_ATTEMPTS
        ? undefined
        : { action: 'finish', reason: `it was still failing after ${MOST_ATTEMPTS} attempts` },
  }),
};

/**
 * Sizes each task at its recorded submission, and settles all its attempts at its recorded
 * completion. So a policy knows only of the tasks that had ended by then. A cluster is for fit only.
 */
export async function onRecordedTimes(
  { tasks, declare }: Workload,
  { cluster, ...policy }: Policy,
  onEnd: (task: RecordedTask, result: TaskResult) => void,
): Promise<void> {
  await drive(firstSubmitOf(tasks), { fleet: cluster, ...policy }, async (host, clock, track) => {
    const until = (time: number): number => Math.max(0, time - clock.now());
    for (const task of tasks) {
      // Timers fire in the order of their setting, so what ends at this very time ends first.
      await clock.sleep(until(task[0]!.submit));
      const measured = task.at(-1)!;
      const result = host.run(declare(task), ({ number, resources }) => {
        const outcome = replayedOutcome(measured, resources);
        if (number > 1) return outcome;
        return new Promise<Outcome>((resolve) =>
          clock.after(until(measured.complete), () => resolve(outcome)),
        );
      });
      track(result.then((ended) => onEnd(task, ended)));
    }
  });
}

/** Queues all the tasks at once on the policy's cluster, and lets each attempt take its time. */
export async function onCluster(
  { tasks, declare }: Workload,
  policy: Policy,
  outcomeFor: typeof replayedOutcome = replayedOutcome,
): Promise<Finish> {
  let lostTasks = 0;
  const time = await drive(firstSubmitOf(tasks), policy, (host, clock, track) => {
    const unsent = tasks.values();
    const sendInTurn = async (): Promise<void> => {
      for (const task of unsent) {
        const { status } = await host.run(declare(task), async (attempt, lease) => {
          const outcome = outcomeFor(task.at(-1)!, attempt.resources);
          const signal = attempt.preemptible ? lease.signal : undefined;
          const ended = await clock.sleep(outcome.usage!.realtime!, signal);
          return ended ? outcome : { signal: 'SIGTERM' };
        });
        if (status !== 'completed') lostTasks++;
      }
    };
    for (let i = Math.min(tasks.length, MOST_QUEUED); i > 0; i--) track(sendInTurn());
  });
  return { time, lostTasks };
}

function firstSubmitOf(tasks: readonly RecordedTask[]): number {
  return tasks[0]?.[0]!.submit ?? 0;
}

/** Gives `submit` a host, waits for all the work that it tracks, and says how long that took. */
export async function drive(
  start: number,
  policy: Policy,
  submit: (
    host: Host,
    clock: VirtualClock,
    track: (work: Promise<void>) => void,
  ) => Promise<void> | void,
): Promise<number> {
  const clock = new VirtualClock(start, { promisesOnly: true });
  const plugins = [...(policy.plugins ?? []).map(neverStopping), ATTEMPT_LIMIT];
  const host = await createDriverHost({ ...policy, plugins, clock, simulated: true });
  host.failWhenStuck(clock.whenIdle);
  let unfinished = 0;
  let [resolve, reject]: [() => void, (error: unknown) => void] = [() => {}, () => {}];
  const allEnded = new Promise<void>((...settle) => ([resolve, reject] = settle));
  const onEnded = (): void => (--unfinished === 0 ? resolve() : undefined);
  const track = (work: Promise<void>): void => {
    unfinished++;
    work.then(onEnded, reject);
  };
  try {
    const submitted = Promise.resolve().then(() => submit(host, clock, track));
    track(submitted);
    // No task is submitted to a host that has closed, so an error waits for the last one.
    await Promise.allSettled([submitted, allEnded]);
    await allEnded;
    return clock.now() - start;
  } finally {
    await host.close();
  }
}
