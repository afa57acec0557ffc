import type { z } from 'zod';
import { toClusterState } from '../formats/cluster.ts';
import { createDriverHost } from '../host/host.ts';
import type { Host } from '../host/api.ts';
import type { HostLease } from '../host/lease.ts';
import type { HostOptions } from '../host/options.ts';
import type { Executor, TaskResult } from '../host/api.ts';
import type { ParsedOutcome } from '../model/outcome.ts';
import { about, compiled, parse } from '../model/schema.ts';
import type { TaskInput } from '../model/task.ts';
import { asList } from '../model/terms.ts';
import type { PluginList, WithPluginList } from '../plugin/define.ts';
import { VirtualClock } from './clock.ts';
import { type ClusterEvent, scheduleEvents } from './events.ts';
import { scriptedOutcome, scriptSchema } from './script.ts';

/** A task with what will happen to it. With neither `outcomes` nor `needs`, it succeeds in a minute. */
export type SimulatedTask = TaskInput & z.input<typeof scriptSchema>;

/** The options of `simulate`: the host's, and these. */
export interface SimulationOptions extends Omit<HostOptions, 'clock' | 'simulated' | 'warn'> {
  /** A task that is still being retried after so many attempts is cancelled. The default is 100. */
  maxAttempts?: number;
  /** The clock's first reading. The default is the end of `history`, or 0. */
  start?: number;
  /** Changes to the cluster. Those that would come after the last task's end are left out. */
  events?: readonly ClusterEvent[];
}

/** What a simulation did. */
export interface SimulationResult extends TaskResult {
  /** Whether it was cancelled at `maxAttempts`. */
  readonly endless: boolean;
  /** All that the plugins warned of, for any task. */
  readonly warnings: readonly string[];
}

const scriptParser = compiled(scriptSchema);
const aboutTask = about('task');

/** Runs tasks through the real host on a virtual clock, so that days take milliseconds. */
export function simulate<List = PluginList>(
  task: SimulatedTask,
  options?: WithPluginList<SimulationOptions, List>,
): Promise<SimulationResult>;
export function simulate<List = PluginList>(
  tasks: readonly SimulatedTask[],
  options?: WithPluginList<SimulationOptions, List>,
): Promise<SimulationResult[]>;
export async function simulate(
  given: SimulatedTask | readonly SimulatedTask[],
  options: WithPluginList<SimulationOptions> = {},
): Promise<SimulationResult | SimulationResult[]> {
  const { maxAttempts = 100, start, events = [], ...settings } = options;
  const cluster = toClusterState(settings.cluster ?? {});
  const tasks = asList(given);
  // Only a user's own code may wait for more than a promise.
  const promisesOnly =
    !settings.plugins?.length && tasks.every((task) => typeof task?.outcomes !== 'function');
  const clock = new VirtualClock(
    start ??
      (settings.history ?? []).reduce(
        (last, { complete }) => (complete > last ? complete : last),
        0,
      ),
    { promisesOnly },
  );
  const warnings: string[] = [];
  const host = await createDriverHost({
    ...settings,
    cluster,
    clock,
    simulated: true,
    warn: (message) => warnings.push(message),
  });
  host.failWhenStuck(clock.whenIdle);
  let stopEvents: (() => void) | undefined;
  try {
    const { failure, stop } = scheduleEvents(events, cluster, clock);
    stopEvents = stop;
    const runs = tasks.map((task) => runScripted(task, { host, clock, maxAttempts, warnings }));
    const results = await Promise.race([Promise.all(runs), failure]);
    return Array.isArray(given) ? results : results[0]!;
  } finally {
    stopEvents?.();
    await host.close();
  }
}

interface Simulation {
  readonly host: Host;
  readonly clock: VirtualClock;
  readonly maxAttempts: number;
  readonly warnings: readonly string[];
}

async function runScripted(
  { outcomes, needs, at, ...task }: SimulatedTask,
  { host, clock, maxAttempts, warnings }: Simulation,
): Promise<SimulationResult> {
  const script = parse(scriptParser, { outcomes, needs, at }, aboutTask);
  if (script.at > 0) await clock.sleep(script.at);

  let endless = false;
  let fault: { error: unknown } | undefined;
  const execute: Executor = (attempt, lease) =>
    new Promise((resolve) => {
      let outcome: ParsedOutcome;
      try {
        outcome = scriptedOutcome(script, lease);
      } catch (error) {
        // A fault in the test is no failure of its task.
        fault = { error };
        lease.cancel();
        throw error;
      }
      const stopTimer = clock.after(outcome.usage!.realtime!, () => resolve(outcome));
      (lease as HostLease).onStop = () => resolve((stopTimer(), { signal: 'SIGTERM' }));
      endless = attempt.number > maxAttempts;
      if (endless) lease.cancel();
    });
  const result = await host.run(task, execute);
  if (fault) throw fault.error;
  const attempts = endless ? result.attempts.slice(0, -1) : result.attempts;
  return Object.assign(result, { attempts, endless, warnings });
}
