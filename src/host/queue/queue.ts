import type { CoreAllocation } from '../../cluster/allocation.ts';
import type { Strategy } from '../../cluster/core.ts';
import type { Attempt } from '../../model/attempt.ts';
import { type Booking, giveAllBack, type Reservation, reserveAll, takeAll } from '../booking.ts';
import type { HeldLease } from '../lease.ts';
import { Lines } from './lines.ts';
import { isMeterLine, lineFor, meterLine, treeLine } from './obstacle.ts';
import { losesPatience, reservationsOf, reserveMore } from './patience.ts';
import { planPreemption, type Preemption } from './preemption.ts';
import { compareWaiters, type Waiter } from './waiter.ts';

/** One pass looks past this many different requests that do not fit, and no further. */
const MOST_MISFITS = 512;

/**
 * Decides who gets capacity next. Reservations are on the books only during a pass, where each
 * binds those behind its owner. What preemption has promised binds everyone.
 */
export class Queue {
  readonly #strategy: Strategy;
  readonly #createLease: (attempt: Attempt, holdings: CoreAllocation[]) => HeldLease;
  readonly #lines = new Lines();
  readonly #preemptible = new Set<HeldLease>();
  readonly #preemptions = new Map<Waiter, Preemption>();

  constructor(
    strategy: Strategy,
    createLease: (attempt: Attempt, holdings: CoreAllocation[]) => HeldLease,
  ) {
    this.#strategy = strategy;
    this.#createLease = createLease;
  }

  /** Afterwards the waiter has its `lease`, or is in line and will be told of its turn. */
  join(waiter: Waiter): void {
    if ((this.#lines.isEmpty || needsNoTurn(waiter.bookings[0]!)) && this.#start(waiter)) return;
    this.#lines.add(waiter, treeLine(waiter));
    if (waiter.index === 0) this.dispatch();
  }

  /** Takes a waiter out of line. Call `dispatch` afterwards, as it may have been holding others up. */
  leave(waiter: Waiter): void {
    this.#lines.remove(waiter);
    this.#preemptions.delete(waiter);
  }

  /** Sends the first who waits for the same as these bookings to be sized again. */
  resizeNext(bookings: Waiter['bookings']): void {
    const waiter = this.#lines.headOf(treeLine({ bookings }));
    if (!waiter?.mayResize) return;
    this.leave(waiter);
    waiter.onTurn?.();
  }

  /** Gives a lease's capacity back. Call `dispatch` when others should have it. */
  release(lease: HeldLease): void {
    lease.released = true;
    this.#preemptible.delete(lease);
    giveAllBack(lease.holdings);
  }

  /** Notes whether a lease's attempt, which may have been replaced, can be preempted. */
  track(lease: HeldLease): void {
    if (lease.attempt.preemptible) this.#preemptible.add(lease);
    else this.#preemptible.delete(lease);
  }

  /** Notes that some of a meter has come free, for the next `dispatch`. */
  meterFreed(key: string): void {
    this.#lines.stir(meterLine(key));
  }

  /** Starts every waiter that can start. */
  dispatch(): void {
    this.#lines.wakeStirred();
    const { heads } = this.#lines;
    if (heads.length === 0) return;
    const pass: Pass = { held: new Map(), blocked: [], victims: [] };
    for (const [waiter, { promised }] of this.#preemptions) hold(waiter, promised, pass);

    for (let misfits = 0; pass.blocked.length < heads.length && misfits < MOST_MISFITS;) {
      const waiter = heads[pass.blocked.length]!;
      if (this.#offerTurn(waiter, pass)) continue;
      const waitsForMeter = isMeterLine(waiter.line!);
      // There may be as many full meters as tasks, so their lines are left until they come free.
      if (waitsForMeter && !waiter.reserved) {
        this.#lines.putToSleep(waiter);
        continue;
      }
      pass.blocked.push(waiter);
      if (!waitsForMeter) misfits++;
      hold(waiter, this.#preemptions.get(waiter)?.promised ?? reservationsOf(waiter), pass);
    }

    for (const holdings of pass.held.values()) giveAllBack(holdings);
    // Listeners run at once and may release, so they wait until the pass is over.
    for (const victim of pass.victims) victim.abort();
  }

  /** Starts the waiter or moves it to the line of what holds it up. False if it stays where it is. */
  #offerTurn(waiter: Waiter, pass: Pass): boolean {
    hold(waiter, undefined, pass);
    if (this.#start(waiter)) {
      this.leave(waiter);
      for (const passed of pass.blocked) this.#overtake(passed, pass);
      for (const { key } of waiter.lease!.holdings.at(-1)!.charges) {
        const sleeper = this.#lines.isAsleep(meterLine(key)) && this.#lines.headOf(meterLine(key));
        if (sleeper && compareWaiters(sleeper, waiter) < 0) this.#overtake(sleeper, pass);
      }
      return true;
    }

    const key = this.#preempts(waiter, pass)
      ? `preempting ${waiter.arrival}`
      : lineFor(waiter, this.#preemptible.size > 0);
    if (key === waiter.line) return false;
    this.#lines.remove(waiter);
    this.#lines.add(waiter, key);
    return true;
  }

  #overtake(waiter: Waiter, pass: Pass): void {
    if (this.#preemptions.has(waiter) || !losesPatience(waiter)) return;
    // Its own reservation must be off the books while it looks at what holds it up.
    hold(waiter, undefined, pass);
    hold(waiter, reserveMore(waiter), pass);
    this.#lines.stir(waiter.line!);
  }

  #start(waiter: Waiter): boolean {
    for (const booking of waiter.bookings) {
      const holdings = takeAll(booking, this.#strategy);
      if (!holdings) continue;
      waiter.lease = this.#createLease(booking.attempt, holdings);
      if (booking.attempt.preemptible) this.#preemptible.add(waiter.lease);
      waiter.onTurn?.(waiter.lease);
      return true;
    }
    return false;
  }

  /** Whether attempts are being stopped for a waiter. Picks them if there are any to pick. */
  #preempts(waiter: Waiter, pass: Pass): boolean {
    if (this.#preemptions.get(waiter)?.victims.some((victim) => !victim.released)) return true;
    this.#preemptions.delete(waiter);
    if (!waiter.mayPreempt || this.#preemptible.size === 0) return false;

    const candidates = [...this.#preemptible].filter(
      ({ attempt }) => attempt.priority < waiter.priority,
    );
    for (const booking of waiter.bookings) {
      const preemption = planPreemption(booking, candidates, this.#strategy);
      if (!preemption) continue;
      this.#preemptions.set(waiter, preemption);
      for (const victim of preemption.victims) {
        victim.stopped ??= 'preempted';
        pass.victims.push(victim);
      }
      return true;
    }
    return false;
  }
}

/** It takes nothing, or has it already. */
function needsNoTurn({ parts }: Booking): boolean {
  return parts.every(
    ({ request, grants, charges }) => grants ?? (!request && charges.length === 0),
  );
}

interface Pass {
  readonly held: Map<Waiter, CoreAllocation[]>;
  /** The heads that have been offered their turn and stay, which are the first so many. */
  readonly blocked: Waiter[];
  readonly victims: HeldLease[];
}

/** Replaces what is on the books for a waiter during a pass. */
function hold(
  waiter: Waiter,
  reservations: readonly Reservation[] | undefined,
  { held }: Pass,
): void {
  if (held.size > 0) giveAllBack(held.get(waiter) ?? []);
  if (reservations) held.set(waiter, reserveAll(reservations));
}
