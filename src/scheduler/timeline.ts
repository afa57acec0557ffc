// When the running attempts will end, and so when a demand will fit.
import { OrderedSet } from '../lib/ordered-set.ts';
import { type Demand, fits, Placement, supposing } from './demand.ts';
import type { End, Ticket } from './ticket.ts';

/** The earliest time at which some demand fits. */
export interface Start {
  readonly time: number;
  readonly demand: Demand;
}

/** An answer of `earliestStart`, with the question. */
interface Answer {
  readonly demands: readonly Demand[];
  readonly byForecast: boolean;
  readonly version: number;
  readonly start?: Start;
  /** When the first forecast that it relies on will pass. */
  expires: number;
}

export class Timeline {
  readonly #ends = new OrderedSet<End>(
    (a, b) =>
      a.time - b.time ||
      a.ticket.startNumber - b.ticket.startNumber ||
      Number(b.isForecast) - Number(a.isForecast),
  );
  /** The last answer, which most starts and ends do not change. */
  #last?: Answer;

  /** With `hasPassed`, the ticket has been found not to delay the start that was last asked about. */
  add(ticket: Ticket, hasPassed: boolean): void {
    if (!hasPassed) this.#last = undefined;
    const { time, expectedTime } = ticket.placement!.demand;
    if (expectedTime === Infinity) return;
    const ends: End[] = [];
    if (expectedTime < time)
      ends.push({ time: ticket.start + expectedTime, ticket, isForecast: true });
    if (time < Infinity) ends.push({ time: ticket.start + time, ticket, isForecast: false });
    for (const end of ends) this.#ends.add(end);
    ticket.ends = ends;
    if (this.#last && ends[0]!.isForecast)
      this.#last.expires = Math.min(this.#last.expires, ends[0]!.time);
  }

  delete(ticket: Ticket, now: number): void {
    const last = this.#last;
    // An attempt that was counted as gone before the start leaves the start as it is.
    const end = last && this.#endThatCounts(ticket, last.byForecast, now);
    if (!end || end.time >= (last.start?.time ?? Infinity)) this.#last = undefined;
    for (const one of ticket.ends ?? []) this.#ends.delete(one);
    ticket.ends = undefined;
  }

  /** Call this when capacity changes in a way that `add` and `delete` do not tell. */
  forget(): void {
    this.#last = undefined;
  }

  /**
   * When the first of some alternatives will fit, if attempts end at their time limits, or with
   * `byForecast`, at their forecasts. An attempt that is past its limit is taken to end now.
   */
  earliestStart(demands: readonly Demand[], byForecast: boolean, now: number): Start | undefined {
    if (!this.#ends.first) return undefined;
    const { tree } = demands[0]!;
    const version = tree.version + tree.root.version;
    let last = this.#last;
    const holds =
      last?.demands === demands &&
      last.byForecast === byForecast &&
      last.version === version &&
      now <= Math.min(last.expires, last.start?.time ?? Infinity);
    if (!holds)
      last = this.#last = { demands, byForecast, version, ...this.#find(demands, byForecast, now) };
    return last!.start;
  }

  /** Books the place where a demand will start, using as little as it can of what is free now. */
  reserve({ time, demand }: Start, byForecast: boolean, now: number): Placement | undefined {
    const ended: Placement[] = [];
    for (const end of this.#endsFrom(now, byForecast)) {
      if (end.time > time) break;
      ended.push(end.ticket.placement!);
    }
    const { tree, size } = demand;
    if (!size) return Placement.force(demand, []);
    const vacated = ended.map(({ inTree }) => inTree).filter(({ cluster }) => cluster === tree);
    const inTree = supposing(ended, true, () => tree.takeVacated(size.request, vacated));
    return inTree && new Placement(demand, inTree);
  }

  #find(
    demands: readonly Demand[],
    byForecast: boolean,
    now: number,
  ): Pick<Answer, 'start' | 'expires'> {
    const lifted: Placement[] = [];
    let [time, expires] = [now, Infinity];
    let demand: Demand | undefined;
    for (const end of this.#endsFrom(now, byForecast)) {
      if (end.time > time && (demand = demands.find(fits))) break;
      time = Math.max(time, end.time);
      if (end.isForecast) expires = Math.min(expires, end.time);
      lifted.push(end.ticket.placement!.lift(true));
    }
    demand ??= demands.find(fits);
    for (const placement of lifted) placement.lift(false);
    return { start: demand && { time, demand }, expires };
  }

  /** The one end of each attempt that counts, in order. */
  *#endsFrom(now: number, byForecast: boolean): Generator<End> {
    for (const end of this.#ends)
      if (end === this.#endThatCounts(end.ticket, byForecast, now)) yield end;
  }

  #endThatCounts({ ends }: Ticket, byForecast: boolean, now: number): End | undefined {
    return ends?.find(({ isForecast, time }) => !isForecast || (byForecast && time >= now));
  }
}
