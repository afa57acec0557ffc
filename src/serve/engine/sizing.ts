// From the pipeline's request to the attempt that the engine will run.
import type { Host } from '../../host/api.ts';
import type { DriverHost } from '../../host/host.ts';
import { defined } from '../../lib/plain.ts';
import { withoutShares } from '../../model/amounts.ts';
import type { Attempt } from '../../model/attempt.ts';
import { AllotError } from '../../model/errors.ts';
import type { Plugin } from '../../plugin/define.ts';
import { shortfalls, withoutAddedLimits } from './safety.ts';
import type { EngineTask, Sized } from './task.ts';

/** An engine sizes a task before it knows whether the task is cached, so sizing leaves no record. */
export class Sizer {
  readonly #host: DriverHost;
  readonly #sizeByCaps?: Host['size'];
  readonly #warn: (message: string) => void;

  /** `caps` are the user's `post` plugins. */
  constructor(host: DriverHost, caps: readonly Plugin[], warn: (message: string) => void) {
    this.#host = host;
    this.#sizeByCaps = caps.length > 0 ? host.sizerOf(caps) : undefined;
    this.#warn = warn;
  }

  async sizeNext(task: EngineTask): Promise<Sized> {
    const { request } = task;
    const isInFull = task.whyInFull !== undefined;
    const capped = this.#sizeByCaps && (await unlessRefused(this.#sizeByCaps, task));
    const requested = capped?.resources ?? request.resources;
    const chosen = await unlessRefused(this.#host.size, task);
    if (!chosen) return { size: { resources: request.resources, reduced: false }, requested };

    const attempt = this.#inWholeUnits(isInFull ? withoutAddedLimits(chosen, requested) : chosen);
    const { resources } = attempt;
    const queue = attempt.queue === request.queue ? undefined : attempt.queue;
    const reduced = !isInFull && shortfalls(resources, requested).length > 0;
    const size = defined({ resources, queue, reduced });
    return { size, requested, attempt: this.#host.issue(attempt) };
  }

  /** Engines share no cpu and no GPU between tasks. */
  #inWholeUnits(attempt: Attempt): Attempt {
    const resources = withoutShares(attempt.resources);
    if (resources === attempt.resources) return attempt;
    this.#warn('an engine gives out whole cpus and GPUs, so shares of them are rounded up.');
    return { ...attempt, resources };
  }
}

async function unlessRefused(size: Host['size'], task: EngineTask): Promise<Attempt | undefined> {
  try {
    return await size(task.declaration, task.failures);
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
