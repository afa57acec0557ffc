import type { Attempt } from '../model/attempt.ts';
import { invalid } from '../model/errors.ts';
import type { HeldLease } from './lease.ts';
import type { MaybePromise } from '../lib/maybe-promise.ts';

/** A lease released by hand still tells its record where it ran, but may never be reported. */
const MOST_RELEASED = 10_000;

/** The leases that callers hold, so that `report` finds them, even for a copy of the attempt. */
export class Leases {
  readonly #awaited = new Set<string>();
  readonly #held = new Map<string, HeldLease>();
  readonly #released = new Map<string, HeldLease>();
  readonly #onWithdrawn: (attempt: Attempt) => void;

  constructor(onWithdrawn: (attempt: Attempt) => void) {
    this.#onWithdrawn = onWithdrawn;
  }

  /** Keeps an attempt from a second lease while it waits for its first. */
  async awaiting(attempt: Attempt, turn: MaybePromise<HeldLease>): Promise<HeldLease> {
    this.#awaited.add(attempt.id);
    try {
      return await turn;
    } catch (error) {
      this.#onWithdrawn(attempt);
      throw error;
    } finally {
      this.#awaited.delete(attempt.id);
    }
  }

  add(lease: HeldLease): void {
    const { id } = lease.attempt;
    this.#held.set(id, lease);
    lease.onRelease = () => {
      this.#held.delete(id);
      this.#released.set(id, lease);
      if (this.#released.size > MOST_RELEASED)
        this.#released.delete(this.#released.keys().next().value!);
      this.#onWithdrawn(lease.attempt);
    };
  }

  refuseSecond({ id }: Attempt): void {
    if (this.#awaited.has(id) || this.#held.has(id)) {
      throw invalid(
        'this attempt already has a lease, or waits for one. Release or report it first.',
      );
    }
  }

  remove({ id }: Attempt): HeldLease | undefined {
    const lease = this.#held.get(id) ?? this.#released.get(id);
    this.#held.delete(id);
    this.#released.delete(id);
    return lease;
  }
}
