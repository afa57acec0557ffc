// What a run under a policy reserved, against what the pipeline would have asked for.
import type { Attempt } from '../../model/attempt.ts';
import { type ParsedOutcome, realtimeOf } from '../../model/outcome.ts';
import { shortfalls } from '../../model/reductions.ts';
import type { PipelineRequest } from './messages.ts';
import type { Sized } from './task.ts';

/** An amount times the milliseconds for which it was held. */
export interface Reserved {
  reserved: number;
  requested: number;
}

interface Ended {
  readonly attempt: Attempt;
  readonly outcome: ParsedOutcome;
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
  /** Attempts that are left out of `memory`, since they or the pipeline state none. */
  withoutMemory = 0;
  readonly memory: Reserved = { reserved: 0, requested: 0 };
  readonly cpus: Reserved = { reserved: 0, requested: 0 };
  /** By `post` plugin, the attempts that it held under the pipeline's request. */
  readonly capped = new Map<string, { attempts: number; failures: number }>();
  refusals = 0;
  firstRefusal?: string;
  readonly #caps: readonly string[];

  /** `caps` are the names of the `post` plugins. */
  constructor(caps: readonly string[]) {
    this.#caps = caps;
  }

  add({ attempt, outcome, sized, request, failed, stopped }: Ended): void {
    const { resources, reasons } = attempt;
    // The pipeline would not have made an attempt that failed for being smaller.
    const isExtra = failed && sized.size.reduced;
    this.attempts++;
    this.failures += Number(failed);
    this.reducedFailures += Number(isExtra && !stopped);
    this.stops += Number(failed && stopped);

    const time = Math.max(0, realtimeOf(outcome) ?? 0);
    for (const field of ['memory', 'cpus'] as const) {
      const [reserved, requested] = [resources[field], sized.requested[field]];
      if (reserved && requested) {
        this[field].reserved += reserved * time;
        if (!isExtra) this[field].requested += requested * time;
      } else if (field === 'memory') this.withoutMemory++;
    }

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
