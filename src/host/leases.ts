import type { Attempt } from '../model/attempt.ts';
import { invalid } from '../model/errors.ts';
import type { HeldLease } from './lease.ts';
import type { Soon } from './soon.ts';

/** The leases that callers hold, so that `report` finds them, even for a copy of the attempt. */
export class Leases {
  readonly #awaited = new Set<string>();
  readonly #held = new Map<string, HeldLease>();
  /** A lease released by hand still tells its record where it ran, but may never be reported. */
  readonly #released = new WeakMap<Attempt, HeldLease>();

  /** Keeps an attempt from a second lease while it waits for its first. */
  async awaiting(attempt: Attempt, turn: Soon<HeldLease>): Promise<HeldLease> {
    this.#awaited.add(attempt.id);
    try {
      return await turn;
    } finally {
      this.#awaited.delete(attempt.id);
    }
  }

  add(lease: HeldLease): void {
    this.#held.set(lease.attempt.id, lease);
    lease.onRelease = () => {
      if (!lease.stopped) this.#held.delete(lease.attempt.id);
      this.#released.set(lease.attempt, lease);
    };
  }

  refuseSecond({ id }: Attempt): void {
    if (this.#awaited.has(id) || this.#held.get(id)?.released === false) {
      throw invalid(
        'this attempt already has a lease, or waits for one. Release or report it first.',
      );
    }
  }

  remove(attempt: Attempt): HeldLease | undefined {
    const lease = this.#held.get(attempt.id) ?? this.#released.get(attempt);
    this.#held.delete(attempt.id);
    return lease;
  }
}
