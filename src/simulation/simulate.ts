import type { z } from 'zod';
import { toClusterState } from '../formats/cluster.ts';
import { createDriverHost } from '../host/host.ts';
import type { Host } from '../host/api.ts';
import type { HostOptions } from '../host/options.ts';
import type { Executor, TaskResult } from '../host/api.ts';
import type { ParsedOutcome } from '../model/outcome.ts';
import { about, parse } from '../model/schema.ts';
import type { TaskInput } from '../model/task.ts';
import { asList } from '../model/terms.ts';
import type { WithPluginList } from '../plugin/define.ts';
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

/** Runs tasks through the real host on a virtual clock, so that days take milliseconds. */
export function simulate(
  task: SimulatedTask,
  options?: WithPluginList<SimulationOptions>,
): Promise<SimulationResult>;
export function simulate(
  tasks: readonly SimulatedTask[],
  options?: WithPluginList<SimulationOptions>,
): Promise<SimulationResult[]>;
export async function simulate(
  given: SimulatedTask | readonly SimulatedTask[],
  options: WithPluginList<SimulationOptions> = {},
): Promise<SimulationResult | SimulationResult[]> {
  const { maxAttempts = 100, start, events = [], ...settings } = options;
  const cluster = toClusterState(settings.cluster ?? {});
  const clock = new VirtualClock(
    start ??
      (settings.history ?? []).reduce(
        (last, { complete }) => (complete > last ? complete : last),
        0,
      ),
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
    const runs = asList(given).map((task) => runScripted(task, host, clock, maxAttempts));
    const results = await Promise.race([Promise.all(runs), failure]);
    const all = results.map((result) => ({ ...result, warnings }));
    return Array.isArray(given) ? all : all[0]!;
  } finally {
    stopEvents?.();
    await host.close();
  }
}

async function runScripted(
  { outcomes, needs, at, ...task }: SimulatedTask,
  host: Host,
  clock: VirtualClock,
  maxAttempts: number,
): Promise<Omit<SimulationResult, 'warnings'>> {
  const script = parse(scriptSchema, { outcomes, needs, at }, about('task'));
  if (script.at > 0) await clock.sleep(script.at);

  const giveUp = new AbortController();
  let fault: { error: unknown } | undefined;
  const execute: Executor = async (attempt, lease) => {
    let outcome: ParsedOutcome;
    try {
      outcome = scriptedOutcome(script, lease);
    } catch (error) {
      // A fault in the test is no failure of its task.
      giveUp.abort((fault = { error }));
      throw error;
    }
    const ended = clock.sleep(outcome.usage!.realtime!, lease.signal);
    if (attempt.number > maxAttempts) giveUp.abort();
    return (await ended) ? outcome : { signal: 'SIGTERM' };
  };
  const result = await host.run(task, execute, { signal: giveUp.signal });
  if (fault) throw fault.error;
  const endless = giveUp.signal.aborted;
  return { ...result, attempts: endless ? result.attempts.slice(0, -1) : result.attempts, endless };
}
