// The order among accounts, which may change at any time and at no cost for each waiting ticket.
import { OrderedSet } from '../lib/ordered-set.ts';
import { type Account, compareTickets, type Standing, type Ticket } from './ticket.ts';

/** Keeps an account for as long as it has a rank, is demoted, or has tickets that wait. */
export class Accounts {
  readonly #byName = new Map<string, Account & { waiting: number }>();

  /** Returns the account if the order of the tickets that wait may have changed. */
  set(name: string, standing: Standing): Account | undefined {
    const account = this.#named(name);
    const { rank, isDemoted, waiting } = account;
    if ('rank' in standing) account.rank = standing.rank;
    else account.isDemoted = standing.isDemoted;
    const matters = waiting > 0 && (account.rank !== rank || account.isDemoted !== isDemoted);
    this.#prune(account);
    return matters ? account : undefined;
  }

  join(ticket: Ticket): void {
    const account = this.#named(ticket.demands[0]!.account);
    account.waiting++;
    ticket.account = account;
  }

  leave(ticket: Ticket): void {
    const account = this.#named(ticket.account.name);
    account.waiting--;
    this.#prune(account);
  }

  #named(name: string): Account & { waiting: number } {
    let account = this.#byName.get(name);
    if (!account)
      this.#byName.set(name, (account = { name, rank: 0, isDemoted: false, waiting: 0 }));
    return account;
  }

  #prune({ name, rank, isDemoted, waiting }: Account & { waiting: number }): void {
    if (rank === 0 && !isDemoted && waiting === 0) this.#byName.delete(name);
  }
}

/** Tickets of any accounts. Those of one account keep their order, so each account has a set of its own. */
export class TicketSet {
  readonly #byAccount = new Map<Account, OrderedSet<Ticket>>();

  get isEmpty(): boolean {
    return this.#byAccount.size === 0;
  }

  get first(): Ticket | undefined {
    let best: Ticket | undefined;
    for (const { first } of this.#byAccount.values())
      if (!best || compareTickets(first!, best) < 0) best = first;
    return best;
  }

  /** The tickets of each account, in order. */
  get sets(): Iterable<Iterable<Ticket>> {
    return this.#byAccount.values();
  }

  firstOf(account: Account): Ticket | undefined {
    return this.#byAccount.get(account)?.first;
  }

  add(ticket: Ticket): void {
    let tickets = this.#byAccount.get(ticket.account);
    if (!tickets) this.#byAccount.set(ticket.account, (tickets = new OrderedSet(compareTickets)));
    tickets.add(ticket);
  }

  delete(ticket: Ticket): void {
    const tickets = this.#byAccount.get(ticket.account)!;
    tickets.delete(ticket);
    if (!tickets.first) this.#byAccount.delete(ticket.account);
  }
}
