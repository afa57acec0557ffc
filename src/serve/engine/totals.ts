// How often the safety rules acted in a run under a policy.
import type { Attempt } from '../../model/attempt.ts';
import { shortfalls } from '../../model/reductions.ts';
import type { PipelineRequest } from './messages.ts';
import type { Sized } from './task.ts';

interface Ended {
  readonly attempt: Attempt;
  readonly sized: Sized;
  readonly request: PipelineRequest;
  readonly failed: boolean;
  /** A plugin had it killed. */
  readonly stopped: boolean;
}

export class Totals {
  attempts = 0;
  failures = 0;
  /** Failures with less than the pipeline's request. */
  reducedFailures = 0;
  /** Attempts that a plugin stopped. */
  stops = 0;
  /** Attempts that got the pipeline's request because the policy's had failed. */
  fallbacks = 0;
  /** By `post` plugin, the attempts that it held under the pipeline's request. */
  readonly capped = new Map<string, { attempts: number; failures: number }>();
  refusals = 0;
  firstRefusal?: string;
  readonly #caps: readonly string[];

  /** `caps` are the names of the `post` plugins. */
  constructor(caps: readonly string[]) {
    this.#caps = caps;
  }

  add({ attempt, sized, request, failed, stopped }: Ended): void {
    const { resources, reasons } = attempt;
    // The pipeline would not have made an attempt that failed for being smaller.
    const isExtra = failed && sized.size.reduced;
    this.attempts++;
    this.failures += Number(failed);
    this.reducedFailures += Number(isExtra && !stopped);
    this.stops += Number(failed && stopped);

    const under: readonly string[] = shortfalls(resources, request.resources);
    for (const cap of this.#caps) {
      if (!reasons.some(({ plugin, field }) => plugin === cap && under.includes(field))) continue;
      const { attempts = 0, failures = 0 } = this.capped.get(cap) ?? {};
      this.capped.set(cap, { attempts: attempts + 1, failures: failures + Number(failed) });
    }
  }

  addRefusal(message: string): void {
    this.refusals++;
    this.firstRefusal ??= message;
  }
}
