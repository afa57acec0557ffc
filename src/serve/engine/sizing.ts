// From the pipeline's request to the attempt that the engine will run.
import type { Host } from '../../host/api.ts';
import type { DriverHost } from '../../host/host.ts';
import { defined } from '../../lib/plain.ts';
import { withoutShares } from '../../model/amounts.ts';
import type { Attempt, Reason } from '../../model/attempt.ts';
import { AllotError } from '../../model/errors.ts';
import { isReduced, shortfalls } from '../../model/reductions.ts';
import type { Plugin } from '../../plugin/define.ts';
import { withoutAdded } from './safety.ts';
import { asStated, sbatchFlagsFor, statedFields } from './scheduler-flags.ts';
import type { EngineTask, Sized } from './task.ts';

/** An engine sizes a task before it knows whether the task is cached, so sizing leaves no record. */
export class Sizer {
  readonly #host: DriverHost;
  readonly #sizeByCaps?: Host['size'];
  readonly #takesImages: boolean;
  readonly #warn: (message: string) => void;

  /** `caps` are the user's `post` plugins. A plugin's image counts only with an executor that `takesImages`. */
  constructor(
    host: DriverHost,
    caps: readonly Plugin[],
    warn: (message: string) => void,
    takesImages: boolean,
  ) {
    this.#takesImages = takesImages;
    this.#host = host;
    this.#sizeByCaps = caps.length > 0 ? host.sizerOf(caps) : undefined;
    this.#warn = warn;
  }

  async sizeNext(task: EngineTask): Promise<Sized> {
    const { request, bounds } = task;
    const byCaps = this.#sizeByCaps && (await orRefusal(this.#sizeByCaps, task));
    const capped = isRefusal(byCaps) ? undefined : byCaps;
    const requested = asStated(capped?.resources ?? request.resources, request);
    const chosen = await orRefusal(this.#host.size, task);
    if (isRefusal(chosen)) {
      if (chosen.code !== 'misfit' || task.standing === 'refused')
        return { size: { resources: request.resources, reduced: false }, requested };
      task.fallBackFromRefusal();
      return this.sizeNext(task);
    }

    const whole = this.#inWholeUnits(withoutAdded(chosen, requested, bounds));
    const { executorOptions } = task.standing === 'refused' ? (capped ?? whole.task) : whole;
    const attempt = defined({
      ...whole,
      executorOptions,
      image: (this.#takesImages ? whole : whole.task).image,
      resources: asStated(whole.resources, request),
    });
    const { resources } = attempt;
    const queue = attempt.queue === request.queue ? undefined : attempt.queue;
    const stated = statedFields(request);
    const flags = sbatchFlagsFor(attempt, request);
    const hasMore = shortfalls(requested, resources).length > 0;
    const isMoved = queue !== undefined || attempt.reasons.some(isOption);
    const size = defined({
      resources,
      queue,
      reduced: task.whyInFull === undefined && isReduced(resources, requested),
      capped: shortfalls(requested, request.resources).includes('memory') || undefined,
      raised: (task.standing !== 'refused' && (hasMore || isMoved)) || undefined,
      stated: stated.length > 0 ? stated : undefined,
      flags: flags.length > 0 ? flags : undefined,
    });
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

const isOption = ({ field }: Reason): boolean => field.startsWith('executorOptions');

async function orRefusal(size: Host['size'], task: EngineTask): Promise<Attempt | AllotError> {
  try {
    return await size(task.declaration, task.failures);
  } catch (error) {
    if (isRefusal(error)) return error;
    throw error;
  }
}

export function isRefusal(error: unknown): error is AllotError {
  return (
    error instanceof AllotError && ['rejected', 'misfit', 'plugin-failed'].includes(error.code)
  );
}
