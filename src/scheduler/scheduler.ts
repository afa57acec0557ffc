// Decides who gets capacity next. There is one for each cluster, and hosts are its clients.
import type { Grant } from '../cluster/allocation.ts';
import type { ClusterState } from '../cluster/cluster.ts';
import type { Clock } from '../lib/clock.ts';
import { Roster } from '../lib/roster.ts';
import { Backfill, type Situation, type Turn } from './backfill.ts';
import { Deferrals } from './deferrals.ts';
import { type Demand, fits, fullMeterOf, isSameDemand, Placement, supposing } from './demand.ts';
import { type Claim, Preemption } from './preemption.ts';
import { type BackfillSettings, EASY, Promises } from './promises.ts';
import { Queue } from './queue.ts';
import { countOvertakings } from './reservations.ts';
import { type Arrival, compareTickets, type Standing, type Ticket } from './ticket.ts';
import { Timeline } from './timeline.ts';
import { MOST_RESIZES } from './tuning.ts';
import { Unschedulable } from './unschedulable.ts';
import { isRound, Wakeups } from './wakeups.ts';

const schedulers = new WeakMap<ClusterState, Scheduler>();

export class Scheduler implements Situation {
  readonly queue = new Queue();
  readonly timeline = new Timeline();
  readonly preemption = new Preemption(this.timeline);
  readonly claims = new Map<Ticket, Claim>();
  readonly promises = new Promises(this.queue, this.timeline, this.claims);
  readonly deferrals = new Deferrals((tickets) => this.submitAll(tickets));
  releases = 0;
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
  readonly #wakeups = new Wakeups((isDueRound) => this.#pass(isDueRound));
  #mayPass = true;
  /** The last search in this pass, while nothing has changed since it found no turn. */
  #fruitless?: { readonly queueChanges: number; readonly hasHeldBack: boolean };
  #hasShrunk = false;
  #starts = 0;
  #records = 0;
  #passes = 0;
  #resizesLeft = 0;
  #isPassQueued = false;
  /** `settled` if nothing can start until capacity comes free, and `due` if something may. */
  #state: 'settled' | 'due' | 'passing' = 'settled';

  private constructor(root: ClusterState, clock: Clock) {
    this.#clock = root.clock = clock;
    root.meters.listeners.add((key) => this.queue.wake(key));
    root.listeners.add(this.#onChange);
    root.nodeListeners.add((cluster, left) => this.#onNodes(cluster, left));
  }

  /** The scheduler of a cluster and of all that is derived from it. While idle, it starts afresh on a new host's clock. */
  static of(cluster: ClusterState, clock: Clock): Scheduler {
    const { root } = cluster;
    const scheduler = schedulers.get(root) ?? new Scheduler(root, clock);
    schedulers.set(root, scheduler);
    if (scheduler.#holders.size === 0 && scheduler.#isEmpty && scheduler.#clock !== clock) {
      scheduler.#clock = root.clock = clock;
      scheduler.setBackfill(EASY);
      scheduler.promises.forgetPast();
      cluster.downtime.setTime(clock.now());
      cluster.version++;
    }
    scheduler.#wakeups.watch(cluster);
    cluster.listeners.add(scheduler.#onChange);
    if (!scheduler.#layouts.has(cluster)) scheduler.#layouts.set(cluster, cluster.layout);
    return scheduler;
  }

  now(): number {
    return this.#clock.now();
  }

  setBackfill(settings: BackfillSettings): void {
    this.promises.settings = settings;
    this.promises.review();
    this.#wakeups.callOffRound(this.#clock);
    if (!this.#isEmpty) this.#passSoon();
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
    const isAlone = this.#outdated.size > 0 ? this.#isEmpty : this.queue.isEmpty;
    if (demands[0]!.tree.downtime.isPlanned) this.#readClock();
    const placement = isFree(ticket) || isAlone ? this.#takeAny(demands) : undefined;
    if (placement) {
      this.#hold(ticket, placement);
      return ticket.client.onTurn(false);
    }
    if (lender?.state === 'holding') this.#loans.set(ticket, lender);
    this.#enqueue(ticket, false);
    const mayGo =
      lender ?? (this.preemption.isPossible || demands.some((one) => this.hasRoomFor(one)));
    if (mayGo || this.#state !== 'settled' || this.promises.areFirm) this.#pass();
    else this.#endPass(this.promises.settings.interval === 0);
  }

  /** Puts tickets in the queue before any of them gets a turn. Each is sized again at its turn. */
  submitAll(tickets: Iterable<Ticket>): void {
    const free: Ticket[] = [];
    for (const ticket of tickets) {
      ticket.demands[0]!.tree.settle();
      this.#enqueue(ticket, true);
      if (isFree(ticket)) free.push(ticket);
    }
    this.#pass();
    // What takes nothing need not wait for the interval at which tickets may pass.
    for (const ticket of free)
      if (ticket.state === 'waiting')
        this.#give({ kind: 'start', ticket, placement: this.#takeAny(ticket.demands)! });
  }

  /** Lets a client change many tickets before any of them gets a turn. */
  together(change: () => void): void {
    if (this.#state === 'passing') return change();
    this.#readClock();
    this.#state = 'passing';
    try {
      change();
    } finally {
      this.#state = 'due';
    }
    this.#pass();
  }

  /** Gives a ticket its capacity if it may start now. It never waits, never preempts, and tells no client. */
  tryStart(ticket: Ticket): boolean {
    if (this.#state === 'due') this.#pass();
    ticket.demands[0]!.tree.settle();
    this.#readClock();
    const placement = this.#withClaims(() =>
      this.#search((backfill) => this.#tryNow(ticket, backfill)),
    );
    if (!placement) return false;
    this.#hold(ticket, placement);
    this.#notePassing(ticket);
    return true;
  }

  /** The ticket has its place in the order for the moment, so the promises behind it do not bind it. */
  #tryNow(ticket: Ticket, backfill: Backfill): Placement | undefined {
    const { tickets } = backfill.updatePromises();
    this.queue.add(ticket);
    const behind = tickets.flatMap((other) =>
      compareTickets(ticket, other) < 0 ? other.promise!.placement : [],
    );
    const mayGo =
      isRound(this.timeline.now, this.promises.settings.interval) ||
      this.queue.leaders.includes(ticket);
    const turn = mayGo ? supposing(behind, true, () => backfill.start(ticket)) : undefined;
    this.queue.delete(ticket);
    if (turn?.kind !== 'start') return undefined;
    if (behind.length > 0) this.promises.review();
    return turn.placement;
  }

  /** Books what an attempt occupies already, whether or not it is free. */
  adopt(ticket: Ticket, grants: readonly Grant[], start?: number): void {
    this.#hold(ticket, Placement.force(ticket.demands[0]!, grants), start);
    this.promises.review();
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

  /** Lets tickets pass without waiting for the interval, since nothing else will happen. Returns whether any did. */
  hastenRound(): boolean {
    const starts = this.#starts;
    if (this.#wakeups.isRoundDue) this.#pass(true);
    return this.#starts > starts;
  }

  moveAccount(name: string, standing: Standing): void {
    // Where nothing has room, the order does not matter yet.
    const hasMoved = this.queue.moveAccount(name, standing);
    if (hasMoved && (this.#state === 'due' || this.promises.areFirm)) this.#passSoon();
  }

  /** Notes that a ticket will soon release its capacity, so that preemption need stop no other. */
  expectEnd(ticket: Ticket): void {
    ticket.isStopping = true;
  }

  /** The start that a ticket is promised, if it is within the depth of backfill. */
  promiseTo(ticket: Ticket): number | undefined {
    if (this.promises.settings.depth === 1 && ticket !== this.queue.first) return undefined;
    this.#readClock();
    this.#withClaims(() => this.promises.update(false));
    return ticket.promise?.time;
  }

  /** When the running attempts and the downtime will have made room, leaving aside who else waits. */
  earliestStart(demands: readonly Demand[]): number | undefined {
    const { timeline } = this;
    this.#readClock();
    const { trustsForecasts } = timeline;
    timeline.trustsForecasts = true;
    const time = this.#withClaims(() => {
      const start = timeline.promise(demands, timeline.now, Infinity, false);
      start?.placement.giveBack();
      timeline.showPresent();
      return start?.time;
    });
    timeline.trustsForecasts = trustsForecasts;
    return time;
  }

  /** Whether a demand fits, but could still be running when its nodes go down. */
  awaitsDowntime(demand: Demand): boolean {
    if (!demand.tree.downtime.isPlanned || !fits(demand)) return false;
    this.#readClock();
    return !this.timeline.throughout(demand, -Infinity, fits);
  }

  hasRoomFor(demand: Demand): boolean {
    return !fullMeterOf(demand) && this.#hasRoomInTree(demand);
  }

  #hasRoomInTree({ tree, size }: Demand): boolean {
    if (!size) return true;
    const moment = this.releases + tree.version;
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
    this.#noteDrains(cluster);
    this.promises.review();
    this.#pass();
  };

  #noteDrains(cluster: ClusterState): void {
    if (cluster.drains === this.#drains.get(cluster)) return;
    this.#drains.set(cluster, cluster.drains);
    this.#wakeups.watch(cluster);
    this.#outdated.add(cluster);
    this.#hasShrunk = true;
  }

  /** Nodes often come and go together, so the cluster is rebuilt only for the next pass. */
  #onNodes(cluster: ClusterState, left?: string): void {
    this.#outdated.add(cluster);
    if (this.#wakeups.withDowntime.has(cluster)) this.#noteDrains(cluster);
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
      this.promises.review();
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
  #pass(isDueRound = false): void {
    this.#fruitless = undefined;
    if (this.#state === 'passing') return;
    this.#readClock();
    this.#state = 'passing';
    this.#mayPass = isDueRound || isRound(this.timeline.now, this.promises.settings.interval);
    let isSettled = false;
    try {
      for (const cluster of this.#wakeups.withDowntime) cluster.settle();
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
    this.#endPass(this.#mayPass);
  }

  /** One pass has one time, so that its promises do not go stale as it runs. */
  #readClock(): void {
    if (this.#state !== 'passing') this.timeline.now = this.now();
  }

  #endPass(wasRound: boolean): void {
    this.#passes++;
    if (this.queue.isEmpty) this.#wakeups.callOffRound(this.#clock);
    else if (!wasRound) this.#wakeups.setRound(this.promises.settings.interval, this.#clock);
    this.#wakeups.setDowntime(!this.#isEmpty, this.#clock);
    for (let ticket; (ticket = this.#newlyWaiting.shift());)
      if (ticket.state === 'waiting') ticket.client.onWait(true);
    this.queue.first?.client.onWait(false);
    if (wasRound && this.promises.settings.depth > 1)
      for (const ticket of this.promises.tickets.slice(1))
        if (ticket.state === 'waiting') ticket.client.onWait(false);
  }

  /** Many tickets are often withdrawn together, and none of them should start meanwhile. */
  #passSoon(): void {
    this.#fruitless = undefined;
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
    const start = this.#startFirst(first);
    if (start) return start;
    if (this.#mayResize(first)) return { kind: 'resize', ticket: first };

    return this.#search((backfill) => {
      if (!this.#mayPass) return backfill.nextOf(this.queue.leaders) ?? 'reserved';
      const { changes: queueChanges } = this.queue;
      if (this.#fruitless?.queueChanges === queueChanges)
        backfill.hasHeldBack = this.#fruitless.hasHeldBack;
      else {
        const turn = backfill.next();
        if (turn) return turn;
        this.#fruitless = { queueChanges, hasHeldBack: backfill.hasHeldBack };
      }
      const ticket = this.#resizesLeft > 0 && backfill.findToResize((one) => this.#mayResize(one));
      if (ticket) return { kind: 'resize', ticket };
      return backfill.hasHeldBack ? 'reserved' : 'full';
    });
  }

  /** Only firm promises can hold the first ticket back. */
  #startFirst(ticket: Ticket): Turn | undefined {
    if (this.promises.areFirm)
      return this.#search((backfill) => {
        backfill.updatePromises();
        return this.claims.has(ticket) ? undefined : backfill.start(ticket);
      });
    const { demands } = ticket;
    const { size, tree } = demands[0]!;
    const isRefused = demands.length === 1 && size?.refusedAt === this.releases + tree.version;
    const placement = isRefused || this.claims.has(ticket) ? undefined : this.#takeAny(demands);
    if (placement) this.promises.review();
    return placement && { kind: 'start', ticket, placement };
  }

  /** A ticket that has preempted, or that has a loan, need not wait for those ahead of it. */
  #favouredTurn(): Turn | undefined {
    const lenders = new Map(
      [...this.#loans].map(([ticket, { placement }]) => [ticket, placement!]),
    );
    for (const [ticket, { placement }] of this.claims) lenders.set(ticket, placement);
    for (const [ticket, lent] of lenders) {
      if (ticket.state !== 'waiting') continue;
      const placement = supposing([lent], true, () => this.#takeAny(ticket.demands));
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
    const placement = supposing(lifted, true, () => this.#takeAny(ticket.demands));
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
    return (
      this.#resizesLeft > 0 &&
      client.resizes &&
      client.hasSizers &&
      sizedAfterRecords < this.#records
    );
  }

  #give(turn: Turn): void {
    const { ticket } = turn;
    if (turn.kind !== 'resize') this.#fruitless = undefined;
    if (turn.kind === 'preempt') {
      this.claims.set(ticket, turn.claim);
      this.promises.review();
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
      if (this.#loans.has(ticket)) this.promises.review();
      this.#leaveQueue(ticket, true);
      this.#hold(ticket, turn.placement);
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

  /** Heeds downtime, but no promise. */
  #takeAny(demands: readonly Demand[]): Placement | undefined {
    for (const demand of demands) {
      const placement = this.timeline.throughout(demand, -Infinity, Placement.take);
      if (placement) return placement;
    }
    return undefined;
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

  #leaveQueue(ticket: Ticket, isStarting = false): void {
    this.promises.withdraw(ticket, isStarting);
    this.queue.delete(ticket);
    if (this.claims.has(ticket)) this.#dropClaim(ticket);
  }

  #dropClaim(ticket: Ticket): void {
    this.claims.get(ticket)!.placement.lift(false).giveBack();
    this.claims.delete(ticket);
    this.releases++;
    this.promises.review();
    this.preemption.forget();
  }

  #hold(ticket: Ticket, placement: Placement, start = this.now()): void {
    ticket.state = 'holding';
    ticket.placement = placement;
    ticket.start = start;
    ticket.startNumber = this.#starts++;
    this.#holders.add(ticket);
    const { tree, size, strategy } = placement.demand;
    if (size) tree.learn(size.request, strategy);
    this.promises.onStart(ticket);
    this.preemption.add(ticket);
  }

  #unhold(ticket: Ticket): void {
    this.promises.onEnd(ticket, this.now());
    this.preemption.delete(ticket);
    ticket.placement!.giveBack();
    this.#holders.delete(ticket);
    this.releases++;
    for (const [borrower, lender] of this.#loans)
      if (lender === ticket) this.#loans.delete(borrower);
  }
}

function isFree({ demands: [demand] }: Ticket): boolean {
  return !demand!.size && demand!.charges.length === 0;
}
