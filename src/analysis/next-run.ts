// What the tasks of the next run would get. It asks the very code that a run asks, and runs nothing.
import { declaredIn } from '../history/own-requests.ts';
import { createHost } from '../host/host.ts';
import type { Lease } from '../host/lease.ts';
import type { HostOptions } from '../host/options.ts';
import { defined } from '../lib/plain.ts';
import type { Attempt } from '../model/attempt.ts';
import type { ParsedOutcome } from '../model/outcome.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Resources } from '../model/resources.ts';
import type { Plugin } from '../plugin/define.ts';
import type { Params } from '../serve/engine/messages.ts';
import { EngineRun } from '../serve/engine/run.ts';
import { isRefusal } from '../serve/engine/sizing.ts';
import { pipelineRequest } from '../serve/protocol/values.ts';
import { VirtualClock } from '../simulation/clock.ts';
import { scriptedOutcome } from '../simulation/script.ts';

export type NextTask = Params<'size'>['task'] & { readonly resources: Resources };

/** The policy of a run, with the history that it would read. */
export interface NextRun {
  readonly policy: HostOptions & { readonly plugins: readonly Plugin[] };
  /** Present if the run is an engine's, and so is under the safety rules. */
  readonly engine?: {
    readonly minMemory: number;
    /** By process, what the engine last said of a request besides its amounts. */
    readonly bounds: Readonly<Record<string, unknown>>;
  };
  readonly warn: (message: string) => void;
}

const MOST_ATTEMPTS = 100;
const boundsSchema = pipelineRequest.omit({ resources: true });

/** A task like the last of these records, which are of one process. A retry may ask for more, so it is passed over. */
export function taskLikeLast(records: readonly TraceRecord[]): NextTask {
  const last = records.findLast(({ attempt }) => attempt === 1) ?? records.at(-1)!;
  const { process: name, tag, labels, inputSize, variant, readsCpus, image, account } = last;
  const resources = declaredIn(last);
  // prettier-ignore
  return defined({ name, tag, labels: [...labels], inputSize, variant, readsCpus, image, account, resources });
}

/** The first attempt of each task, or why it would be refused. */
export async function firstAttempts(
  tasks: readonly NextTask[],
  next: NextRun,
): Promise<(Attempt | string)[]> {
  const all: (Attempt | string)[] = [];
  const { policy, engine, warn } = next;
  if (!engine) {
    const host = await createHost({ ...policy, simulated: true, warn });
    const told = (error: unknown): string | Promise<never> =>
      isRefusal(error) ? error.message : Promise.reject(error as Error);
    for (const task of tasks) all.push(await host.size(task).catch(told));
    await host.close();
    return all;
  }
  const run = await startEngine(next);
  for (const task of tasks) {
    const id = await sizeIn(run, task, next);
    all.push(run.attemptOf(id) ?? (await run.submit({ id })).reason ?? 'it is refused');
    run.discard({ id });
  }
  await run.close();
  return all;
}

/** The attempts at one task of an engine that end as `outcomes` say, in a pipeline that itself retries nothing. */
export async function attemptsInEngine(
  task: NextTask,
  outcomes: ParsedOutcome[],
  next: NextRun,
): Promise<{ attempts: TraceRecord[]; endless: boolean }> {
  const attempts: TraceRecord[] = [];
  const run = await startEngine(next, {
    name: 'allot:preview',
    setup: () => ({ onTrace: (record) => void attempts.push(record) }),
  });
  const id = await sizeIn(run, task, next);
  let action = 'retry';
  while (action === 'retry' && attempts.length < MOST_ATTEMPTS) {
    const attempt = run.attemptOf(id);
    if (!attempt) {
      ({ action } = await run.submit({ id }));
      break;
    }
    // It ends with no `submit`, which would wait out a retry's delay. A list of outcomes reads only the attempt.
    const outcome = scriptedOutcome({ outcomes, needs: {}, at: 0 }, { attempt } as Lease);
    const hasFailed = outcome.exitCode || outcome.signal || outcome.cause;
    const failure = hasFailed ? { action: 'finish' as const } : undefined;
    ({ action } = await run.end({ id, outcome: { ...outcome, start: attempt.submit }, failure }));
  }
  await run.close();
  return { attempts, endless: action === 'retry' };
}

function startEngine({ policy, engine, warn }: NextRun, ...more: Plugin[]): Promise<EngineRun> {
  const plugins = [...policy.plugins, ...more];
  const { minMemory } = engine!;
  const clock = new VirtualClock(Date.now());
  return EngineRun.start({ ...policy, plugins, minMemory, clock, simulated: true, warn });
}

async function sizeIn(run: EngineRun, given: NextTask, { engine }: NextRun): Promise<string> {
  const { resources, ...task } = given;
  const bounds = boundsSchema.safeParse(engine!.bounds[task.name]).data;
  await run.size({ id: task.name, task, request: { ...bounds, resources } });
  return task.name;
}
