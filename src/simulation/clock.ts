import { setImmediate } from 'node:timers/promises';
import { sleep } from '../lib/abort.ts';
import type { Clock } from '../lib/clock.ts';
import { Heap } from '../lib/heap.ts';

interface Timer {
  readonly time: number;
  readonly order: number;
  readonly callback: () => void;
  index: number;
}

/** A turn of the event loop costs more than a timer does, and signals and I/O need one now and then. */
const TIMERS_PER_TURN = 256;

/** A clock that jumps to the next timer whenever there is nothing else to do. */
export class VirtualClock implements Clock {
  readonly #timers = new Heap<Timer>((a, b) => a.time - b.time || a.order - b.order);
  readonly #pauses = new Set<Promise<unknown>>();
  readonly #timersPerTurn: number;
  #now: number;
  #timersSet = 0;
  #ticking = false;

  /** Under `promisesOnly`, time moves on as soon as promises have settled, and waits for no other callback. */
  constructor(start = 0, { promisesOnly = false } = {}) {
    this.#now = start;
    this.#timersPerTurn = promisesOnly ? TIMERS_PER_TURN : 1;
  }

  now(): number {
    return this.#now;
  }

  after(delay: number, callback: () => void): () => void {
    const timer = { time: this.#now + delay, order: this.#timersSet++, callback, index: 0 };
    this.#timers.add(timer);
    if (!this.#ticking) void this.#tick();
    return () => this.#timers.remove(timer);
  }

  /** Resolves to true after the delay, or to false as soon as the signal fires. */
  sleep(delay: number, signal?: AbortSignal): Promise<boolean> {
    if (!signal) return new Promise((resolve) => this.after(delay, () => resolve(true)));
    return sleep(delay, this, signal).then(() => !signal.aborted);
  }

  /** Calls back once no timer is left, unless the returned function is called first. */
  readonly whenIdle = (callback: () => void): (() => void) => this.after(Infinity, callback);

  pauseFor(work: Promise<unknown>): void {
    const resume = (): boolean => this.#pauses.delete(work);
    this.#pauses.add(work);
    work.then(resume, resume);
  }

  async #tick(): Promise<void> {
    this.#ticking = true;
    let ticks = 0;
    do {
      // All that the last timer set off runs its course before time moves on.
      await (ticks++ % this.#timersPerTurn === 0
        ? setImmediate()
        : new Promise((next) => process.nextTick(next)));
      const timer = this.#timers.first;
      if (this.#pauses.size > 0) await Promise.allSettled(this.#pauses);
      else if (timer) {
        this.#timers.remove(timer);
        if (timer.time < Infinity) this.#now = timer.time;
        timer.callback();
      }
    } while (this.#timers.first);
    this.#ticking = false;
  }
}
