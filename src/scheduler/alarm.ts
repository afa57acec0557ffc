import type { Clock } from '../lib/clock.ts';

/** One timer, which can be moved. While it is off, it keeps no process alive. */
export class Alarm {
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
