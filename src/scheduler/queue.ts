// Who waits, indexed so that the cost of a turn does not grow with their number.
import type { ClusterState } from '../cluster/cluster.ts';
import { OrderedSet, type Summarizer } from '../lib/ordered-set.ts';
import { Accounts, TicketSet } from './accounts.ts';
import { type Demand, leastDemand } from './demand.ts';
import { compareTickets, type Ticket } from './ticket.ts';

const LEAST_DEMANDS: Summarizer<Ticket, readonly Demand[]> = {
  of: ({ demands }) => demands,
  join(a, b) {
    if (a === b) return a;
    if (a.length > 1) return a.map((demand, at) => leastDemand(demand, b[at]!));
    const least = leastDemand(a[0]!, b[0]!);
    return least === a[0] ? a : [least];
  },
};

/**
 * Waiting tickets of one form and one account, in order. Each run of them knows the least that any of it demands, so
 * a search passes over a whole run if even that cannot start.
 */
export class WaitGroup extends OrderedSet<Ticket, readonly Demand[]> {
  readonly form: Form;
  /** Tells it from the others of its form. */
  readonly key: string;
  /** The meter that held each of these up, if one did. */
  readonly meter?: string;

  constructor(form: Form, key: string, meter?: string) {
    super(compareTickets, LEAST_DEMANDS);
    this.form = form;
    this.key = key;
    this.meter = meter;
  }
}

/** The tickets that differ only in their amounts, their times and their meters. */
interface Form {
  readonly tree: ClusterState;
  readonly key: string;
  readonly tickets: TicketSet;
  readonly groups: Map<string, WaitGroup>;
}

/** The tickets that need one meter. */
interface MeterQueue {
  readonly tickets: TicketSet;
  /** The groups that are not worth a look until some of the meter comes free. */
  readonly parked: Set<WaitGroup>;
}

export class Queue {
  /** The groups that are not parked. */
  readonly groups = new Set<WaitGroup>();
  readonly #groupOf = new Map<Ticket, WaitGroup>();
  readonly #forms = new Map<ClusterState, Map<string, Form>>();
  readonly #meters = new Map<string, MeterQueue>();
  readonly #accounts = new Accounts();
  #first?: Ticket;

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

  /** The first ticket of each form that waits for a tree. */
  firstsIn(tree: ClusterState): Ticket[] {
    return Array.from(this.#forms.get(tree)?.values() ?? [], ({ tickets }) => tickets.first!);
  }

  /** The first ticket that needs a meter. */
  firstOn(meter: string): Ticket | undefined {
    return this.#meters.get(meter)?.tickets.first;
  }

  /** Returns whether the order may have changed. */
  rankAccount(name: string, rank: number): boolean {
    const account = this.#accounts.setRank(name, rank);
    if (account === this.#first?.account) this.#first = undefined;
    else if (account && this.#first) this.#offerFirsts((tickets) => tickets.firstOf(account));
    return account !== undefined;
  }

  add(ticket: Ticket): void {
    this.#accounts.join(ticket);
    const form = this.#formOf(ticket.demands);
    form.tickets.add(ticket);
    this.#join(ticket, form);
    for (const key of metersOf(ticket)) {
      if (!this.#meters.has(key))
        this.#meters.set(key, { tickets: new TicketSet(), parked: new Set() });
      this.#meters.get(key)!.tickets.add(ticket);
    }
    if (this.#first) this.#offerFirst(ticket);
  }

  delete(ticket: Ticket): void {
    const form = this.#leave(ticket);
    this.#groupOf.delete(ticket);
    form.tickets.delete(ticket);
    const forms = this.#forms.get(form.tree)!;
    if (form.tickets.isEmpty) forms.delete(form.key);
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
    this.groups.delete(group);
    this.#meters.get(group.meter!)!.parked.add(group);
  }

  wake(meter: string): void {
    const parked = this.#meters.get(meter)?.parked;
    for (const group of parked ?? []) this.groups.add(group);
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
    if (!forms.has(key)) forms.set(key, { tree, key, tickets: new TicketSet(), groups: new Map() });
    return forms.get(key)!;
  }

  #join(ticket: Ticket, form: Form, meter?: string): void {
    const { name } = ticket.account;
    const key = meter === undefined ? name : `${name}\0${meter}`;
    let group = form.groups.get(key);
    if (!group) form.groups.set(key, (group = new WaitGroup(form, key, meter)));
    this.#unpark(group);
    this.groups.add(group);
    group.add(ticket);
    this.#groupOf.set(ticket, group);
  }

  #leave(ticket: Ticket): Form {
    const group = this.#groupOf.get(ticket)!;
    group.delete(ticket);
    if (!group.first) {
      this.#unpark(group);
      this.groups.delete(group);
      group.form.groups.delete(group.key);
    }
    return group.form;
  }

  #unpark(group: WaitGroup): void {
    if (group.meter !== undefined) this.#meters.get(group.meter)!.parked.delete(group);
  }
}

const NO_METERS: readonly string[] = [];

function metersOf({ demands }: Ticket): Iterable<string> {
  if (demands.length === 1 && demands[0]!.charges.length === 0) return NO_METERS;
  return new Set(demands.flatMap(({ charges }) => charges.map(({ key }) => key)));
}
