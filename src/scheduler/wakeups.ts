// The passes that time alone calls for: a round of backfill, and the start or end of downtime.
import type { ClusterState } from '../cluster/cluster.ts';
import type { Clock } from '../lib/clock.ts';

/** One timer, which can be moved. While it is off, it keeps no process alive. */
class Alarm {
  /** When it will ring, or Infinity while it is off. */
  time = Infinity;
  readonly #ring: () => void;
  #stop?: () => void;

  constructor(ring: () => void) {
    this.#ring = ring;
  }

  set(time: number, clock: Clock): void {
    if (time === this.time) return;
    this.#stop?.();
    this.#stop = undefined;
    this.time = time;
    if (time === Infinity) return;
    this.#stop = clock.after(Math.max(0, time - clock.now()), () => {
      [this.time, this.#stop] = [Infinity, undefined];
      this.#ring();
    });
  }
}

export class Wakeups {
  /** The clusters on which some downtime will begin or end. */
  readonly withDowntime: Set<ClusterState> = new Set();
  readonly #downtime: Alarm;
  readonly #round: Alarm;

  constructor(pass: (isRound: boolean) => void) {
    this.#downtime = new Alarm(() => pass(false));
    this.#round = new Alarm(() => pass(true));
  }

  get isRoundDue(): boolean {
    return this.#round.time < Infinity;
  }

  watch(cluster: ClusterState): void {
    this.withDowntime[cluster.downtime.nextChange < Infinity ? 'add' : 'delete'](cluster);
  }

  /** Asks for a round at the next multiple of an interval. */
  setRound(interval: number, clock: Clock): void {
    if (!this.isRoundDue) this.#round.set(Math.ceil(clock.now() / interval) * interval, clock);
  }

  callOffRound(clock: Clock): void {
    this.#round.set(Infinity, clock);
  }

  /** While nobody waits, a cluster catches up with its downtime when it is next used. */
  setDowntime(isAwaited: boolean, clock: Clock): void {
    let next = Infinity;
    if (isAwaited && this.withDowntime.size > 0)
      for (const { downtime } of this.withDowntime) next = Math.min(next, downtime.nextChange);
    this.#downtime.set(next, clock);
  }
}

export function isRound(time: number, interval: number): boolean {
  return interval === 0 || time % interval === 0;
}
