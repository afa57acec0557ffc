// Ways to put recorded tasks through the real host on a virtual clock.
import type { RecordedTask } from '../../history/trace.ts';
import { createDriverHost } from '../../host/host.ts';
import type { Host } from '../../host/api.ts';
import type { HostOptions } from '../../host/options.ts';
import type { Plugin } from '../../plugin/define.ts';
import { neverStopping } from '../../plugin/wrap.ts';
import type { TaskResult } from '../../host/api.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { TaskInput } from '../../model/task.ts';
import { VirtualClock } from '../../simulation/clock.ts';
import { type Pace, Readiness, Slots } from './pace.ts';

/** A policy, as the options of its host. */
export type Policy = Omit<HostOptions, 'clock' | 'simulated'>;

/** Measured tasks in order of submission, and how each is declared to the host. */
export interface Workload {
  readonly tasks: readonly RecordedTask[];
  readonly declare: (task: RecordedTask) => TaskInput;
  readonly outcomeOf: (task: RecordedTask, attempt: Attempt) => Outcome;
}

export type OnEnd = (task: RecordedTask, result: TaskResult) => void;

/** How long a workload takes. */
export interface Finish {
  /** Milliseconds. */
  readonly time: number;
  readonly lostTasks: number;
  /** How many tasks ran at once, at most. Left out where a cluster's nodes decide that. */
  readonly slots?: number;
}

const MOST_ATTEMPTS = 100;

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
 * For a cluster's jobs, which come when they come. Sizes each at its recorded submission, and settles all its attempts at
 * its recorded completion. So a policy knows only of the jobs that had ended by then. A cluster is for fit only.
 */
export async function onRecordedTimes(
  { tasks, declare, outcomeOf }: Workload,
  { cluster, ...policy }: Policy,
  onEnd: OnEnd,
): Promise<void> {
  await drive(firstSubmitOf(tasks), { fleet: cluster, ...policy }, async (host, clock, track) => {
    const until = (time: number): number => Math.max(0, time - clock.now());
    for (const task of tasks) {
      // Timers fire in the order of their setting, so what ends at this very time ends first.
      await clock.sleep(until(task[0]!.submit));
      const measured = task.at(-1)!;
      const result = host.run(declare(task), (attempt) => {
        const outcome = outcomeOf(task, attempt);
        if (attempt.number > 1) return outcome;
        return new Promise<Outcome>((resolve) =>
          clock.after(until(measured.complete), () => resolve(outcome)),
        );
      });
      track(result.then((ended) => onEnd(task, ended)));
    }
  });
}

/**
 * Runs the tasks as an engine would. Each is sized when it is ready and has a slot, so a policy knows
 * only of the attempts that have ended by then in this run.
 */
export async function inSlots(
  { tasks, declare, outcomeOf }: Workload,
  policy: Policy,
  pace: Pace,
  onEnd?: OnEnd,
): Promise<Finish> {
  let lostTasks = 0;
  const time = await drive(firstSubmitOf(tasks), policy, (host, clock, track) => {
    const slots = new Slots(pace.slots);
    const readiness = new Readiness(pace.prerequisitesOf);
    const run = async (task: RecordedTask): Promise<void> => {
      const result = await host.run(declare(task), async (attempt, lease) => {
        // A retry joins the back of the queue. A cluster's queue has put it there already.
        if (attempt.number > 1 && policy.cluster === undefined) {
          slots.release();
          await new Promise<void>((onTurn) => slots.take(onTurn));
        }
        const outcome = outcomeOf(task, attempt);
        const signal = attempt.preemptible ? lease.signal : undefined;
        const hasEnded = await clock.sleep(pace.overhead + outcome.usage!.realtime!, signal);
        return hasEnded ? outcome : { signal: 'SIGTERM' };
      });
      if (result.status !== 'completed') lostTasks++;
      onEnd?.(task, result);
      readiness.end(task);
      slots.release();
    };
    for (const task of tasks) readiness.whenReady(task, () => slots.take(() => track(run(task))));
  });
  return { time, lostTasks, slots: pace.isQueued ? undefined : pace.slots };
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
