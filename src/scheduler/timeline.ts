// Questions about a span of time. The timeline itself is in the cores: a tree's, and its root's for the meters.
import type { Core } from '../cluster/core.ts';
import { type Demand, fullMeterOf, Placement } from './demand.ts';

/** The earliest start of one of a task's alternatives, and its place then. */
export interface Start {
  readonly time: number;
  readonly placement: Placement;
}

/** The future, as it looks at one moment. */
export class Timeline {
  now = 0;
  /** Whether attempts are taken to end at their forecasts, or else at their time limits. */
  trustsForecasts = true;
  /** The cores that show another time than the present. */
  readonly #shown: Core[] = [];

  lengthOf({ time, expectedTime }: Demand): number {
    return Math.max(1, this.trustsForecasts ? expectedTime : time);
  }

  /**
   * Answers a question about a demand that starts now, on what is left beside the downtime within its
   * time limit and the promises within `length`. With -Infinity, no promise counts.
   */
  throughout<Answer>(demand: Demand, length: number, question: (demand: Demand) => Answer): Answer {
    if (length === -Infinity && !demand.tree.downtime.isPlanned) return question(demand);
    this.#show(demand, -Infinity, this.now + length, this.now + demand.time);
    const answer = question(demand);
    this.showPresent();
    return answer;
  }

  /**
   * Promises a place to the alternative that can start first, no earlier than `from` and no later than `to`.
   * It uses as little as it can of what is free now. An attempt that is past its limit is taken to end now.
   * Call `showPresent` before any other use of the cluster.
   */
  promise(
    demands: readonly Demand[],
    from: number,
    to: number,
    heedsPromises = true,
  ): Start | undefined {
    const { tree } = demands[0]!;
    const meters = demands.some(({ charges }) => charges.length > 0) ? tree.root : tree;
    let start: Start | undefined;
    for (let time = from; time <= to && time < Infinity;) {
      for (const demand of demands) {
        const until = time + this.lengthOf(demand);
        this.#show(demand, time, heedsPromises ? until : -Infinity, time + demand.time);
        const placement = takeVacated(demand, time);
        if (!placement) continue;
        start = { time, placement: placement.postpone(time, until) };
        break;
      }
      if (start) break;
      time = Math.min(
        tree.core.nextEnd(time),
        meters === tree ? Infinity : meters.core.nextEnd(time),
      );
    }
    tree.core.vacateBy(-Infinity);
    return start;
  }

  showPresent(): void {
    for (let core; (core = this.#shown.pop());) core.show(-Infinity, -Infinity, -Infinity);
  }

  #show({ tree, charges }: Demand, from: number, until: number, limit: number): void {
    this.#prepared(tree.core).show(from, until, limit);
    if (charges.length > 0 && tree.root !== tree)
      this.#prepared(tree.root.core).show(from, until, limit);
  }

  #prepared(core: Core): Core {
    if (this.#shown.includes(core)) return core;
    core.setTime(this.now, this.trustsForecasts);
    this.#shown.push(core);
    return core;
  }
}

function takeVacated(demand: Demand, time: number): Placement | undefined {
  if (fullMeterOf(demand)) return undefined;
  const { tree, size } = demand;
  const inTree = size ? tree.takeVacated(size.request, time) : tree.reserve([]);
  return inTree && new Placement(demand, inTree);
}
