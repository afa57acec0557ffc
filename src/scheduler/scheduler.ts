// Decides who gets capacity next. There is one for each cluster, and hosts are its clients.
import type { Grant } from '../cluster/allocation.ts';
import type { ClusterState } from '../cluster/cluster.ts';
import type { Clock } from '../lib/clock.ts';
import { Roster } from '../lib/roster.ts';
import { Backfill, type Situation, type Turn } from './backfill.ts';
import { Deferrals } from './deferrals.ts';
import { type Demand, fullMeterOf, isSameDemand, Placement, supposing } from './demand.ts';
import { type Claim, Preemption } from './preemption.ts';
import { Queue } from './queue.ts';
import { countOvertakings, promisedStart } from './reservations.ts';
import type { Arrival, Ticket } from './ticket.ts';
import { Timeline } from './timeline.ts';
import { MOST_RESIZES } from './tuning.ts';
import { Unschedulable } from './unschedulable.ts';

const schedulers = new WeakMap<ClusterState, Scheduler>();

export class Scheduler implements Situation {
  readonly queue = new Queue();
  readonly timeline = new Timeline();
  readonly preemption = new Preemption();
  readonly claims = new Map<Ticket, Claim>();
  readonly deferrals = new Deferrals((tickets) => this.submitAll(tickets));
  readonly #unschedulable = new Unschedulable();
  /** Waiting tickets, each with the ended attempt whose capacity it may use. */
  readonly #loans = new Map<Ticket, Ticket>();
  readonly #newlyWaiting: Ticket[] = [];
  #clock: Clock;
  #lastArrival: Arrival = { time: -Infinity, number: 0 };
  readonly #holders = new Roster<Ticket>();
  /** The clusters whose nodes have changed, and the layout that each one's tickets were made for. */
  readonly #outdated = new Set<ClusterState>();
  readonly #layouts = new WeakMap<ClusterState, string>();
  readonly #drains = new WeakMap<ClusterState, ReadonlySet<number>>();
  #hasShrunk = false;
  #starts = 0;
  #releases = 0;
  #records = 0;
  #passes = 0;
  #resizesLeft = 0;
  #isPassQueued = false;
  /** `settled` if nothing can start until capacity comes free, and `due` if something may. */
  #state: 'settled' | 'due' | 'passing' = 'settled';

  private constructor(root: ClusterState, clock: Clock) {
    this.#clock = clock;
    root.meters.listeners.add((key) => this.queue.wake(key));
    root.listeners.add(this.#onChange);
    root.nodeListeners.add((cluster, left) => this.#onNodes(cluster, left));
  }

  /** The scheduler of a cluster and of all that is derived from it. While idle, it takes a new host's clock. */
  static of(cluster: ClusterState, clock: Clock): Scheduler {
    const { root } = cluster;
    const scheduler = schedulers.get(root) ?? new Scheduler(root, clock);
    schedulers.set(root, scheduler);
    if (scheduler.#holders.size === 0 && scheduler.#isEmpty) scheduler.#clock = clock;
    cluster.listeners.add(scheduler.#onChange);
    if (!scheduler.#layouts.has(cluster)) scheduler.#layouts.set(cluster, cluster.layout);
    return scheduler;
  }

  now(): number {
    return this.#clock.now();
  }

  /** The clock may step back, but arrivals must stay in order while anyone waits. */
  arrive(time = this.now()): Arrival {
    const last = this.#lastArrival;
    const earliest = this.#isEmpty ? time : last.time;
    return (this.#lastArrival = { time: Math.max(time, earliest), number: last.number + 1 });
  }

  /**
   * Puts a ticket in the queue. Its client hears of its turn, or that it waits.
   * It may use what `lender` holds, before all others.
   */
  submit(ticket: Ticket, lender?: Ticket): void {
    const { demands } = ticket;
    demands[0]!.tree.settle();
    const isFree = !demands[0]!.size && demands[0]!.charges.length === 0;
    const isAlone = this.#outdated.size > 0 ? this.#isEmpty : this.queue.isEmpty;
    const placement = isFree || isAlone ? takeAny(demands) : undefined;
    if (placement) {
      this.#hold(ticket, placement, false);
      return ticket.client.onTurn(false);
    }
    if (lender?.state === 'holding') this.#loans.set(ticket, lender);
    this.#enqueue(ticket, false);
    const mayGo =
      lender ?? (this.preemption.isPossible || demands.some((one) => this.hasRoomFor(one)));
    if (mayGo || this.#state !== 'settled') this.#pass();
    else this.#endPass();
  }

  /** Puts tickets in the queue before any of them gets a turn. Each is sized again at its turn. */
  submitAll(tickets: Iterable<Ticket>): void {
    for (const ticket of tickets) {
      ticket.demands[0]!.tree.settle();
      this.#enqueue(ticket, true);
    }
    this.#pass();
  }

  /** Gives a ticket its capacity if it may start now. It never waits, never preempts, and tells no client. */
  tryStart(ticket: Ticket): boolean {
    if (this.#state === 'due') this.#pass();
    ticket.demands[0]!.tree.settle();
    this.queue.add(ticket);
    const turn = this.#withClaims(() => this.#search((backfill) => backfill.start(ticket)));
    this.queue.delete(ticket);
    if (turn?.kind !== 'start') return false;
    this.#hold(ticket, turn.placement, false);
    this.#notePassing(ticket);
    return true;
  }

  /** Books what an attempt occupies already, whether or not it is free. */
  adopt(ticket: Ticket, grants: readonly Grant[], start?: number): void {
    this.#hold(ticket, Placement.force(ticket.demands[0]!, grants), false, start);
  }

  /** Whether a ticket that was sized again must go to `revise`. If not, it keeps what it has. */
  hasChanged({ demands: old, isStopping }: Ticket, demands: readonly Demand[]): boolean {
    if (isStopping || demands.length !== old.length) return true;
    return demands !== old && demands.some((one, at) => !isSameDemand(one, old[at]!));
  }

  /** Gives back what a ticket holds, if anything. It waits with its new demands, as of its old arrival. */
  revise(ticket: Ticket, demands: readonly Demand[]): void {
    if (ticket.state === 'holding') this.#unhold(ticket);
    else this.#dequeue(ticket);
    ticket.demands = demands;
    ticket.hasChanged = true;
    this.#enqueue(ticket, false);
    this.#pass();
  }

  /** Ends a wait, or frees what a ticket holds. With `isRecorded`, plugins have just learnt something. */
  release(ticket: Ticket, isRecorded = false): void {
    if (isRecorded) {
      this.#records++;
      this.#resizesLeft = MOST_RESIZES;
    }
    const { state } = ticket;
    if (state === 'holding') this.#unhold(ticket);
    else if (state === 'waiting') this.#dequeue(ticket);
    ticket.state = 'ended';
    this.#loans.delete(ticket);
    if (state === 'holding') this.#pass();
    else if (state === 'waiting') this.#passSoon();
  }

  rankAccount(name: string, rank: number): void {
    // Where nothing has room, the order does not matter yet.
    if (this.queue.rankAccount(name, rank) && this.#state === 'due') this.#passSoon();
  }

  /** Notes that a ticket will soon release its capacity, so that preemption need stop no other. */
  expectEnd(ticket: Ticket): void {
    ticket.isStopping = true;
  }

  /** The start that a ticket is promised. Only the first that waits has one. */
  promiseTo(ticket: Ticket): number | undefined {
    if (ticket !== this.queue.first || this.claims.has(ticket)) return undefined;
    return this.#withClaims(() => promisedStart(ticket, this.timeline, this.now()))?.time;
  }

  /** When the running attempts will have made room, leaving aside who else waits. */
  earliestStart(demands: readonly Demand[]): number | undefined {
    const start = this.#withClaims(() => this.timeline.earliestStart(demands, true, this.now()));
    // Tickets that pass are not tested against this answer, so it must not be kept.
    this.timeline.forget();
    return start?.time;
  }

  hasRoomFor(demand: Demand): boolean {
    return !fullMeterOf(demand) && this.hasRoomInTree(demand);
  }

  hasRoomInTree({ tree, size }: Demand): boolean {
    if (!size) return true;
    const moment = this.#releases + tree.version;
    if (size.refusedAt === moment) return false;
    if (tree.fits(size.request)) return true;
    size.refusedAt = moment;
    return false;
  }

  get waiting(): Ticket[] {
    return [...this.queue.tickets, ...this.#unschedulable];
  }

  get #isEmpty(): boolean {
    return this.queue.isEmpty && this.#unschedulable.size === 0;
  }

  readonly #onChange = (cluster: ClusterState): void => {
    if (cluster.drains !== this.#drains.get(cluster)) {
      this.#drains.set(cluster, cluster.drains);
      this.#outdated.add(cluster);
      this.#hasShrunk = true;
    }
    this.timeline.forget();
    this.#pass();
  };

  /** Nodes often come and go together, so the cluster is rebuilt only for the next pass. */
  #onNodes(cluster: ClusterState, left?: string): void {
    this.#outdated.add(cluster);
    this.#passSoon();
    if (left === undefined) return;
    this.#hasShrunk = true;
    const lost = [...this.#holders].filter(
      ({ placement }) => placement!.inTree.cluster === cluster && placement!.inTree.touches(left),
    );
    for (const ticket of lost) ticket.isStopping = true;
    for (const ticket of lost) ticket.client.onNodeLeft(left);
  }

  #catchUp(): void {
    for (const cluster of this.#outdated) {
      this.#outdated.delete(cluster);
      const { layout } = cluster.settle();
      this.timeline.forget();
      if (this.#layouts.get(cluster) === layout) continue;
      this.#layouts.set(cluster, layout);
      for (const ticket of this.waiting)
        if (ticket.state === 'waiting' && ticket.demands[0]!.tree === cluster)
          ticket.client.onLayout();
    }
    for (const ticket of this.#hasShrunk ? this.waiting : [])
      if (ticket.state === 'waiting') ticket.client.onShrink();
    this.#unschedulable.returnTo(this.queue);
    for (const ticket of this.#hasShrunk ? this.queue.tickets : [])
      if (this.#unschedulable.admits(ticket)) this.#leaveQueue(ticket);
    this.#hasShrunk = false;
  }

  /** Gives turns until nobody can have one. What clients do meanwhile is taken up by the same pass. */
  #pass(): void {
    if (this.#state === 'passing') return;
    this.#state = 'passing';
    let isSettled = false;
    try {
      for (;;) {
        if (this.#outdated.size > 0) this.#catchUp();
        if (this.#isEmpty) break;
        const found = this.queue.isEmpty ? 'full' : this.#withClaims(() => this.#nextTurn());
        const turn = typeof found === 'object' ? found : this.#unschedulableTurn();
        isSettled = found === 'full';
        if (!turn) break;
        this.#give(turn);
      }
    } finally {
      this.#state = isSettled || this.#isEmpty ? 'settled' : 'due';
    }
    this.#resizesLeft = 0;
    this.#endPass();
  }

  #endPass(): void {
    this.#passes++;
    for (let ticket; (ticket = this.#newlyWaiting.shift());)
      if (ticket.state === 'waiting') ticket.client.onWait(true);
    this.queue.first?.client.onWait(false);
  }

  /** Many tickets are often withdrawn together, and none of them should start meanwhile. */
  #passSoon(): void {
    if (this.#state === 'passing') return;
    this.#state = 'due';
    if (this.#isPassQueued) return;
    this.#isPassQueued = true;
    queueMicrotask(() => {
      this.#isPassQueued = false;
      if (this.#state === 'due') this.#pass();
    });
  }

  /** With no turn, says whether there was no room, or only reservations kept tickets waiting. */
  #nextTurn(): Turn | 'full' | 'reserved' {
    const favoured = this.claims.size + this.#loans.size > 0 && this.#favouredTurn();
    if (favoured) return favoured;

    const first = this.queue.first!;
    const placement = this.claims.has(first) ? undefined : this.#take(first.demands);
    if (placement) return { kind: 'start', ticket: first, placement };
    if (this.#mayResize(first)) return { kind: 'resize', ticket: first };

    return this.#search((backfill) => {
      const turn = backfill.next();
      if (turn) return turn;
      const ticket = this.#resizesLeft > 0 && backfill.find((one) => this.#mayResize(one));
      if (ticket) return { kind: 'resize', ticket };
      return backfill.hasHeldBack ? 'reserved' : 'full';
    });
  }

  /** A ticket that has preempted, or that has a loan, need not wait for those ahead of it. */
  #favouredTurn(): Turn | undefined {
    const lenders = new Map(
      [...this.#loans].map(([ticket, { placement }]) => [ticket, placement!]),
    );
    for (const [ticket, { placement }] of this.claims) lenders.set(ticket, placement);
    for (const [ticket, lent] of lenders) {
      if (ticket.state !== 'waiting') continue;
      const placement = supposing([lent], true, () => takeAny(ticket.demands));
      if (placement) return { kind: 'start', ticket, placement };
    }
    const claims = [...this.claims];
    const due = claims.findIndex(([, { victims }]) =>
      victims.every(({ state }) => state !== 'holding'),
    );
    if (due < 0) return undefined;
    // A later claim counts on victims that may still run, and must not hold this one up.
    const [ticket, own] = claims[due]!;
    const lifted = claims.slice(due).map(([, claim]) => claim.placement);
    const placement = supposing(lifted, true, () => takeAny(ticket.demands));
    if (placement) return { kind: 'start', ticket, placement };
    // A drain has taken the place, so the ticket must look for another.
    own.placement.lift(true);
    this.#dropClaim(ticket);
    return this.#favouredTurn();
  }

  /** What plugins have just learnt may make one of the first of these small enough. */
  #unschedulableTurn(): Turn | undefined {
    let left = this.#resizesLeft;
    for (const ticket of this.#unschedulable) {
      if (left-- <= 0) break;
      if (this.#mayResize(ticket)) return { kind: 'resize', ticket };
    }
    return undefined;
  }

  #mayResize({ client, sizedAfterRecords }: Ticket): boolean {
    return this.#resizesLeft > 0 && client.resizes && sizedAfterRecords < this.#records;
  }

  #give(turn: Turn): void {
    const { ticket } = turn;
    if (turn.kind === 'preempt') {
      this.claims.set(ticket, turn.claim);
      this.timeline.forget();
      return ticket.client.beforePreempting(() => {
        const all = this.claims.get(ticket)?.victims ?? [];
        const victims = all.filter(({ state, isStopping }) => state === 'holding' && !isStopping);
        for (const victim of victims) victim.isStopping = true;
        for (const victim of victims) victim.client.onPreempt();
      });
    }
    const isStale = turn.kind === 'resize' || ticket.sizedInPass !== this.#passes;
    ticket.sizedAfterRecords = this.#records;
    if (turn.kind === 'resize') this.#resizesLeft--;
    else {
      const isFirst = ticket === this.queue.first;
      const hasPassed = !isFirst && !this.claims.has(ticket) && !this.#loans.has(ticket);
      this.#dequeue(ticket);
      this.#hold(ticket, turn.placement, hasPassed);
      if (!isFirst) this.#notePassing(ticket);
      // While the first starts at the size that it waited at, the rest are left alone. One that
      // starts at a new size shows that the plugins have changed their minds.
      if (ticket.hasChanged) this.#resizesLeft = MOST_RESIZES;
      else if (isFirst) this.#resizesLeft = 0;
    }
    ticket.client.onTurn(isStale);
  }

  #notePassing(passer: Ticket): void {
    const { first } = this.queue;
    if (!first) return;
    first.earliestPromise = Math.min(first.earliestPromise, this.promiseTo(first) ?? Infinity);
    countOvertakings(passer, this.queue);
  }

  #take(demands: readonly Demand[]): Placement | undefined {
    const { size, tree } = demands[0]!;
    const moment = this.#releases + tree.version;
    if (demands.length === 1 && size?.refusedAt === moment) return undefined;
    return takeAny(demands);
  }

  #search<Result>(search: (backfill: Backfill) => Result): Result {
    const backfill = new Backfill(this);
    const result = search(backfill);
    backfill.end();
    return result;
  }

  /** What preemption has claimed binds everyone, but is not in the cluster's usage. */
  #withClaims<Result>(question: () => Result): Result {
    if (this.claims.size === 0) return question();
    for (const { placement } of this.claims.values()) placement.lift(false);
    const answer = question();
    for (const { placement } of this.claims.values()) placement.lift(true);
    return answer;
  }

  #enqueue(ticket: Ticket, isStale: boolean): void {
    ticket.state = 'waiting';
    ticket.isStopping = false;
    ticket.sizedInPass = isStale ? -1 : this.#passes;
    ticket.sizedAfterRecords = this.#records;
    if (!this.#unschedulable.admits(ticket)) this.queue.add(ticket);
    this.#newlyWaiting.push(ticket);
  }

  #dequeue(ticket: Ticket): void {
    if (!this.#unschedulable.delete(ticket)) this.#leaveQueue(ticket);
  }

  #leaveQueue(ticket: Ticket): void {
    this.queue.delete(ticket);
    if (this.claims.has(ticket)) this.#dropClaim(ticket);
  }

  #dropClaim(ticket: Ticket): void {
    this.claims.get(ticket)!.placement.lift(false).giveBack();
    this.claims.delete(ticket);
    this.#releases++;
    this.timeline.forget();
    this.preemption.forget();
  }

  #hold(ticket: Ticket, placement: Placement, hasPassed: boolean, start = this.now()): void {
    ticket.state = 'holding';
    ticket.placement = placement;
    ticket.start = start;
    ticket.startNumber = this.#starts++;
    this.#holders.add(ticket);
    const { tree, size, strategy } = placement.demand;
    if (size) tree.learn(size.request, strategy);
    this.timeline.add(ticket, hasPassed);
    this.preemption.add(ticket);
  }

  #unhold(ticket: Ticket): void {
    this.timeline.delete(ticket, this.now());
    this.preemption.delete(ticket);
    ticket.placement!.giveBack();
    this.#holders.delete(ticket);
    this.#releases++;
    for (const [borrower, lender] of this.#loans)
      if (lender === ticket) this.#loans.delete(borrower);
  }
}

function takeAny(demands: readonly Demand[]): Placement | undefined {
  for (const demand of demands) {
    const placement = Placement.take(demand);
    if (placement) return placement;
  }
  return undefined;
}
