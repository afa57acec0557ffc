// The starts that the first waiting tickets are promised. docs/reference/queue.md states the rules.
import type { ClusterState } from '../cluster/cluster.ts';
import { Heap } from '../lib/heap.ts';
import type { Queue } from './queue.ts';
import type { Forecast, Ticket } from './ticket.ts';
import type { Timeline } from './timeline.ts';
import { OVERTAKINGS_BEFORE_RESERVING } from './tuning.ts';

/** The settings of backfill. `interval` is in milliseconds. */
export interface BackfillSettings {
  readonly depth: number;
  readonly interval: number;
}

export const EASY: BackfillSettings = { depth: 1, interval: 0 };

export class Promises {
  settings = EASY;
  /** Those that have a promise. After `update`, they are the front of the queue, in order. */
  readonly tickets: Ticket[] = [];
  /** Grows whenever a promise is given up. */
  changes = 0;
  readonly #queue: Queue;
  readonly #timeline: Timeline;
  readonly #claimants: { has(ticket: Ticket): boolean };
  readonly #forecasts = new Heap<Forecast>((a, b) => a.time - b.time);
  /** The version of each cluster that the promises rest on. */
  readonly #versions = new Map<ClusterState, number>();
  /** What is to be reviewed. `place` is that of a sole promise, whose time still stands. */
  #stale: 'nothing' | 'place' | 'all' = 'all';
  #reviewedAt = -Infinity;
  /** The latest forecast that an attempt has outlived. */
  #lastOutlived = -Infinity;
  #queueChanges = -1;
  /** The ticket after the last of `tickets`, if it was found that none can be given to it. */
  #hopeless?: Ticket;

  constructor(queue: Queue, timeline: Timeline, claimants: { has(ticket: Ticket): boolean }) {
    this.#queue = queue;
    this.#timeline = timeline;
    this.#claimants = claimants;
  }

  /**
   * Whether each review builds on the last, so that none may be left out. Otherwise the promises
   * follow from the present alone, and are worked out only when they are needed.
   */
  get areFirm(): boolean {
    return this.settings.depth > 1 && this.settings.interval === 0;
  }

  /** Call this when capacity changes in a way that the promises did not foresee. */
  review(): void {
    this.#stale = 'all';
  }

  /** Call this when the scheduler goes over to another clock. */
  forgetPast(): void {
    this.#lastOutlived = -Infinity;
  }

  /** The ticket has left the queue. */
  withdraw(ticket: Ticket, isStarting: boolean): void {
    if (ticket === this.#hopeless) this.#hopeless = undefined;
    if (!ticket.promise) return;
    if (!isStarting || ticket.promise.time > this.#timeline.now) this.review();
    this.tickets.splice(this.tickets.indexOf(ticket), 1);
    this.#revoke(ticket);
  }

  onStart(ticket: Ticket): void {
    const { time, expectedTime } = ticket.placement!.demand;
    if (expectedTime === Infinity) return;
    ticket.placement!.expectEnd(ticket.start + expectedTime, ticket.start + time);
    if (expectedTime < time)
      this.#forecasts.add((ticket.forecast = { time: ticket.start + expectedTime, index: 0 }));
  }

  /** An end changes little if the attempt was already counted as gone. */
  onEnd(ticket: Ticket, now: number): void {
    const { forecast } = ticket;
    if (forecast) this.#drop(forecast, now);
    ticket.forecast = undefined;
    const { time, tree } = ticket.placement!.demand;
    const isForeseen =
      forecast && this.#timeline.trustsForecasts && forecast.time >= this.#timeline.now;
    const end = isForeseen ? forecast.time : ticket.start + time;
    const [first] = this.tickets;
    if (!first && this.#hopeless && end < Infinity && !tree.downtime.isPlanned) return;
    const keepsTime = first && this.settings.depth === 1 && end < first.promise!.time;
    if (!keepsTime || tree.downtime.isPlanned) this.review();
    else if (this.#stale === 'nothing') this.#stale = 'place';
  }

  /** Brings the promises up to date; or with `needsPlaces` false, at least their times. */
  update(needsPlaces = true): void {
    const { first, changes } = this.#queue;
    if (!first) return;
    if (this.#isOutdated(first)) this.review();
    const isInOrder =
      this.settings.depth === 1
        ? first === (this.tickets[0] ?? this.#hopeless)
        : changes === this.#queueChanges;
    if (isInOrder && (this.#stale === 'nothing' || (this.#stale === 'place' && !needsPlaces)))
      return;
    this.#queueChanges = changes;
    this.#plan();
    this.#timeline.showPresent();
    this.#stale = 'nothing';
  }

  /**
   * Sets whether forecasts count. Wrong ones could put a start off for ever. So only limits count once the first
   * ticket is late, has been passed often, and has seen an attempt outlive its forecast.
   */
  #weighForecasts(first: Ticket): void {
    const timeline = this.#timeline;
    const trusts =
      timeline.now <= first.earliestPromise ||
      this.#lastOutlived < first.arrival.time ||
      ![...(first.overtakings?.values() ?? [])].some(
        (count) => count >= OVERTAKINGS_BEFORE_RESERVING,
      );
    if (trusts !== timeline.trustsForecasts) this.review();
    timeline.trustsForecasts = trusts;
  }

  #isOutdated(first: Ticket): boolean {
    const { now } = this.#timeline;
    let isOutdated = this.settings.interval > 0 && now !== this.#reviewedAt;
    for (let forecast; (forecast = this.#forecasts.first) && forecast.time < now; isOutdated = true)
      this.#drop(forecast, now);
    this.#weighForecasts(first);
    for (const [cluster, version] of this.#versions) isOutdated ||= cluster.version !== version;
    return isOutdated || this.tickets.some(({ promise }) => promise!.time < now);
  }

  #drop(forecast: Forecast, now: number): void {
    this.#forecasts.remove(forecast);
    if (forecast.time < now) this.#lastOutlived = Math.max(this.#lastOutlived, forecast.time);
  }

  #plan(): void {
    const { tickets, settings } = this;
    const timeline = this.#timeline;
    const isReview = this.#stale !== 'nothing';
    if (isReview) {
      this.#reviewedAt = timeline.now;
      this.#hopeless = undefined;
      this.#versions.clear();
      this.changes++;
    }
    if (isReview && settings.interval > 0) this.#keep(0);

    // Whoever another has gone in front of is promised afresh.
    const order = settings.depth === 1 ? [this.#queue.first!].values() : this.#queue.inOrder();
    let [kept, next] = [0, order.next().value];
    while (kept < settings.depth && next && next === tickets[kept] && !this.#claimants.has(next))
      [kept, next] = [kept + 1, order.next().value];
    this.#keep(kept);

    for (let at = 0; isReview && at < tickets.length; at++) {
      const ticket = tickets[at]!;
      const { time } = ticket.promise!;
      this.#revoke(ticket);
      if (this.#promise(ticket, this.#stale === 'place' ? time : timeline.now, time)) continue;
      // A ticket that would be put off does not give way to those behind it.
      tickets.splice(at, 1);
      this.#keep(at);
      return this.#extend(this.#queue.inOrder(), at);
    }
    if (next && this.#append(next)) this.#extend(order, 0);
  }

  #extend(order: Iterable<Ticket>, skipped: number): void {
    for (const ticket of order) if (skipped-- <= 0 && !this.#append(ticket)) return;
  }

  /** None is promised behind a ticket that cannot be, since that one may come to reserve anything. */
  #append(ticket: Ticket): boolean {
    if (this.tickets.length >= this.settings.depth || ticket === this.#hopeless) return false;
    const isPromised =
      !this.#claimants.has(ticket) && this.#promise(ticket, this.#timeline.now, Infinity);
    this.#hopeless = isPromised ? undefined : ticket;
    if (isPromised) this.tickets.push(ticket);
    return isPromised;
  }

  #promise(ticket: Ticket, from: number, to: number): boolean {
    const { tree } = ticket.demands[0]!;
    this.#versions.set(tree, tree.version).set(tree.root, tree.root.version);
    ticket.promise = this.#timeline.promise(ticket.demands, from, to);
    return ticket.promise !== undefined;
  }

  #keep(count: number): void {
    while (this.tickets.length > count) this.#revoke(this.tickets.pop()!);
  }

  #revoke(ticket: Ticket): void {
    ticket.promise!.placement.giveBack();
    ticket.promise = this.#hopeless = undefined;
    this.changes++;
  }
}
