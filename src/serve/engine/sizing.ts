// From the pipeline's request to the attempt that the engine will run.
import type { Host } from '../../host/api.ts';
import { defined } from '../../lib/plain.ts';
import { withoutShares } from '../../model/amounts.ts';
import type { Attempt } from '../../model/attempt.ts';
import { AllotError } from '../../model/errors.ts';
import type { Failure } from '../../model/outcome.ts';
import type { Resources } from '../../model/resources.ts';
import type { TaskInput } from '../../model/task.ts';
import type { Hosts } from './hosts.ts';
import type { PipelineRequest, Size } from './messages.ts';
import { maxResourcesOf, shortfalls, whyInFull, withoutAddedLimits } from './safety.ts';

/** One of the engine's tasks, between two attempts. */
export interface EngineTask {
  readonly identity: TaskInput;
  request: PipelineRequest;
  failures: readonly Failure[];
  /** The policy's last verdict was not `retry`, so the next attempt gets the pipeline's request. */
  hasGivenUp: boolean;
}

export interface Sized {
  readonly size: Size;
  /** The pipeline's request, after `post` plugins. */
  readonly requested: Resources;
  /** Absent if it was refused. It is then sized as the pipeline asks, in case it is cached. */
  readonly attempt?: Attempt;
}

export function declarationOf({ identity, request }: EngineTask): TaskInput {
  const { resources, queue } = request;
  return defined({ ...identity, resources, queue, maxResources: maxResourcesOf(request) });
}

export async function sizeNext(
  task: EngineTask,
  { sizer, caps, onRounding }: Hosts,
): Promise<Sized> {
  const { request } = task;
  const isInFull = whyInFull(task) !== undefined;
  const capped = caps && (await tryToPrepare(caps, task));
  const requested = capped?.resources ?? request.resources;
  const prepared = await tryToPrepare(sizer, task);
  if (!prepared) return { size: { resources: request.resources, reduced: false }, requested };

  const attempt = inWholeUnits(
    isInFull ? withoutAddedLimits(prepared, requested) : prepared,
    onRounding,
  );
  const { resources, queue } = attempt;
  const reduced = !isInFull && shortfalls(resources, requested).length > 0;
  const size = defined({ resources, queue: queue === request.queue ? undefined : queue, reduced });
  return { size, requested, attempt };
}

async function tryToPrepare(host: Host, task: EngineTask): Promise<Attempt | undefined> {
  try {
    return await host.prepare(declarationOf(task), task.failures);
  } catch (error) {
    if (isRefusal(error)) return undefined;
    throw error;
  }
}

export function isRefusal(error: unknown): error is AllotError {
  return (
    error instanceof AllotError && ['rejected', 'misfit', 'plugin-failed'].includes(error.code)
  );
}

/** Engines share no cpu and no GPU between tasks. */
function inWholeUnits(attempt: Attempt, onRounding: () => void): Attempt {
  const resources = withoutShares(attempt.resources);
  if (resources === attempt.resources) return attempt;
  onRounding();
  return { ...attempt, resources };
}
