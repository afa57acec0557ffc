// Who waits, indexed so that a turn need not look at each of them.
import type { ClusterState } from '../cluster/cluster.ts';
import { type Core, createCore } from '../cluster/core.ts';
import { Heap } from '../lib/heap.ts';
import { childrenOf, type Shape } from '../model/shape.ts';
import type { Term } from '../model/terms.ts';
import { Accounts, TicketSet } from './accounts.ts';
import type { Demand } from './demand.ts';
import { compareTickets, type Standing, type Ticket } from './ticket.ts';
import { Refusals, WaitGroup } from './wait-group.ts';

/** The tickets that differ only in their amounts, their times and their meters. */
export interface Form {
  readonly tree: ClusterState;
  readonly key: string;
  readonly tickets: TicketSet;
  readonly groups: Map<string, WaitGroup>;
  /** Which of the cluster's named queues it is for, as text. */
  partition?: string;
  /** Backfill's notes: what cannot go, in which state of the scheduler, and whether any of that had room. */
  readonly refusals: Refusals;
  refusedAt: number;
  hasHeldBack: boolean;
}

/** The tickets that need one meter. */
interface MeterQueue {
  readonly tickets: TicketSet;
  /** The groups that are not worth a look until some of the meter comes free. */
  readonly parked: Map<WaitGroup, Form>;
}

export class Queue {
  /** The groups that are not parked. */
  readonly groups = new Map<WaitGroup, Form>();
  /** Grows with each change of who waits, or of their order. */
  changes = 0;
  readonly #groupOf = new Map<Ticket, WaitGroup>();
  readonly #forms = new Map<ClusterState, Map<string, Form>>();
  readonly #meters = new Map<string, MeterQueue>();
  readonly #accounts = new Accounts();
  #first?: Ticket;
  #scanner?: { readonly core: Core; readonly refusals: Refusals };

  /** For what is learnt in the scan of one group, and holds only for the rest of it. */
  get briefRefusals(): Refusals {
    return this.#scanner!.refusals;
  }

  get size(): number {
    return this.#groupOf.size;
  }

  get isEmpty(): boolean {
    return this.#groupOf.size === 0;
  }

  /** In order of joining. */
  get tickets(): Ticket[] {
    return [...this.#groupOf.keys()];
  }

  get first(): Ticket | undefined {
    if (this.#first || this.#groupOf.size === 0) return this.#first;
    this.#offerFirsts((tickets) => tickets.first);
    return this.#first;
  }

  /** All the tickets, in order. The queue must not change meanwhile. */
  *inOrder(): Generator<Ticket, undefined> {
    type Cursor = { ticket: Ticket; readonly rest: Iterator<Ticket, undefined>; index: number };
    const cursors = new Heap<Cursor>((a, b) => compareTickets(a.ticket, b.ticket));
    const advance = (rest: Cursor['rest']): void => {
      const ticket = rest.next().value;
      if (ticket) cursors.add({ ticket, rest, index: 0 });
    };
    for (const forms of this.#forms.values())
      for (const { tickets } of forms.values())
        for (const set of tickets.sets) advance(set[Symbol.iterator]());
    for (let cursor; (cursor = cursors.first); advance(cursor.rest)) {
      cursors.remove(cursor);
      yield cursor.ticket;
    }
  }

  /** The first ticket of each group of tasks, and of each of the cluster's named queues. */
  get leaders(): Ticket[] {
    return [...this.#forms.values()].flatMap((forms) => {
      const leaders = new Map<string, Ticket>();
      for (const form of forms.values()) {
        const first = form.tickets.first!;
        form.partition ??= JSON.stringify(
          queueTermsIn(first.demands[0]!.size?.request.shape ?? {}),
        );
        const other = leaders.get(form.partition);
        if (!other || compareTickets(first, other) < 0) leaders.set(form.partition, first);
      }
      return [...leaders.values()];
    });
  }

  /** The first ticket of each form that waits for a tree. */
  firstsIn(tree: ClusterState): Ticket[] {
    const firsts: Ticket[] = [];
    for (const { tickets } of this.#forms.get(tree)?.values() ?? []) firsts.push(tickets.first!);
    return firsts;
  }

  /** The first ticket that needs a meter. */
  firstOn(meter: string): Ticket | undefined {
    return this.#meters.get(meter)?.tickets.first;
  }

  /** Returns whether the order may have changed. */
  moveAccount(name: string, standing: Standing): boolean {
    const account = this.#accounts.set(name, standing);
    if (account === this.#first?.account) this.#first = undefined;
    else if (account && this.#first) this.#offerFirsts((tickets) => tickets.firstOf(account));
    if (account) this.changes++;
    return account !== undefined;
  }

  add(ticket: Ticket): void {
    this.changes++;
    this.#accounts.join(ticket);
    const form = this.#formOf(ticket.demands);
    form.tickets.add(ticket);
    this.#join(ticket, form);
    for (const key of metersOf(ticket)) {
      if (!this.#meters.has(key))
        this.#meters.set(key, { tickets: new TicketSet(), parked: new Map() });
      this.#meters.get(key)!.tickets.add(ticket);
    }
    if (this.#first) this.#offerFirst(ticket);
  }

  delete(ticket: Ticket): void {
    this.changes++;
    const form = this.#leave(ticket);
    this.#groupOf.delete(ticket);
    form.tickets.delete(ticket);
    const forms = this.#forms.get(form.tree)!;
    if (form.tickets.isEmpty && forms.delete(form.key)) form.refusals.free();
    if (forms.size === 0) this.#forms.delete(form.tree);
    for (const key of metersOf(ticket)) {
      const { tickets } = this.#meters.get(key)!;
      tickets.delete(ticket);
      if (tickets.isEmpty) this.#meters.delete(key);
    }
    this.#accounts.leave(ticket);
    if (ticket === this.#first) this.#first = undefined;
  }

  /** Puts a ticket with the others that a meter holds up, where one refusal answers for them all. */
  regroup(ticket: Ticket, meter: string): void {
    this.#join(ticket, this.#leave(ticket), meter);
  }

  /** There may be as many full meters as tasks, so their groups are left out until `wake`. */
  park(group: WaitGroup): void {
    this.#meters.get(group.meter!)!.parked.set(group, this.groups.get(group)!);
    this.groups.delete(group);
  }

  wake(meter: string): void {
    const parked = this.#meters.get(meter)?.parked;
    for (const [group, form] of parked ?? []) this.groups.set(group, form);
    parked?.clear();
  }

  #offerFirsts(firstIn: (tickets: TicketSet) => Ticket | undefined): void {
    for (const forms of this.#forms.values())
      for (const { tickets } of forms.values()) this.#offerFirst(firstIn(tickets));
  }

  #offerFirst(ticket?: Ticket): void {
    if (ticket && (!this.#first || compareTickets(ticket, this.#first) < 0)) this.#first = ticket;
  }

  #formOf(demands: readonly Demand[]): Form {
    const { tree, size } = demands[0]!;
    const key =
      demands.length > 1 ? demands.map((one) => one.size?.form).join('|') : (size?.form ?? '');
    let forms = this.#forms.get(tree);
    if (!forms) this.#forms.set(tree, (forms = new Map()));
    let form = forms.get(key);
    if (!form) {
      const refusals = new Refusals(this.#core);
      const tickets = new TicketSet();
      form = { tree, key, tickets, groups: new Map(), refusals, refusedAt: -1, hasHeldBack: false };
      forms.set(key, form);
    }
    return form;
  }

  /** The queue has a core to itself, since those of the clusters are replaced as nodes leave. */
  get #core(): Core {
    if (!this.#scanner) {
      const core = createCore();
      this.#scanner = { core, refusals: new Refusals(core) };
    }
    return this.#scanner.core;
  }

  #join(ticket: Ticket, form: Form, meter?: string): void {
    const { name } = ticket.account;
    const key = meter === undefined ? name : `${name}\0${meter}`;
    let group = form.groups.get(key);
    if (!group) form.groups.set(key, (group = new WaitGroup(this.#core, key, meter)));
    this.#unpark(group);
    this.groups.set(group, form);
    group.add(ticket);
    this.#groupOf.set(ticket, group);
  }

  #leave(ticket: Ticket): Form {
    const group = this.#groupOf.get(ticket)!;
    const form = this.groups.get(group) ?? this.#meters.get(group.meter!)!.parked.get(group)!;
    group.delete(ticket);
    if (!group.first) {
      this.#unpark(group);
      this.groups.delete(group);
      form.groups.delete(group.key);
    }
    return form;
  }

  #unpark(group: WaitGroup): void {
    if (group.meter !== undefined) this.#meters.get(group.meter)!.parked.delete(group);
  }
}

function queueTermsIn(shape: Shape): Term[] {
  const own = (shape.requires ?? []).filter((term) => 'field' in term && term.field === 'queue');
  return [...own, ...childrenOf(shape).flatMap(queueTermsIn)];
}

const NO_METERS: readonly string[] = [];

function metersOf({ demands }: Ticket): Iterable<string> {
  if (demands.length === 1 && demands[0]!.charges.length === 0) return NO_METERS;
  return new Set(demands.flatMap(({ charges }) => charges.map(({ key }) => key)));
}
