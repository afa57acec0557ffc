// What an attempt must take before it can start.
import { type Grant, grantsOf, type CoreAllocation, type Unit } from '../cluster/allocation.ts';
import type { ClusterState } from '../cluster/cluster.ts';
import type { Explanation } from '../cluster/api.ts';
import type { Strategy } from '../cluster/core.ts';
import { type Charge, NO_CHARGES } from '../cluster/meters.ts';
import type { CompiledRequest } from '../cluster/requests.ts';
import { demanding, totalOf } from '../model/amounts.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import type { Meter } from '../model/meters.ts';
import { describeShape, type Shape } from '../model/shape.ts';
import { misfit } from './fit.ts';

/** What is asked of one cluster. */
export interface Part {
  readonly books: ClusterState;
  readonly request?: CompiledRequest;
  /** In place of a request: what the attempt has already, which is booked whether or not it is free. */
  readonly grants?: readonly Grant[];
  readonly charges: readonly Charge[];
}

/** An attempt and all that it must take. In a group that is two parts, since meters stay the host's. */
export interface Booking {
  readonly attempt: Attempt;
  readonly parts: readonly Part[];
  /** Whether its group holds a part of a meter that it needs. */
  readonly sharesGroupsMeter?: boolean;
}

/** Particular capacity that is kept for a waiting task. */
export interface Reservation {
  readonly books: ClusterState;
  readonly grants: readonly Grant[];
  readonly charges: readonly Charge[];
}

export function takeAll({ parts }: Booking, strategy: Strategy): CoreAllocation[] | undefined {
  const holdings: CoreAllocation[] = [];
  for (const { books, request, grants, charges } of parts) {
    const holding = grants
      ? books.reserve(grants, charges)
      : books.take(request, charges, strategy);
    if (!holding) {
      giveAllBack(holdings);
      return undefined;
    }
    holdings.push(holding);
  }
  return holdings;
}

export function giveAllBack(holdings: readonly CoreAllocation[]): void {
  for (const holding of holdings) holding.cluster.giveBack(holding);
}

export function reserveAll(reservations: readonly Reservation[]): CoreAllocation[] {
  return reservations.map(({ books, grants, charges }) => books.reserve(grants, charges));
}

/** Makes bookings on one tree, which is the host's or a group's, and on the host's meters. */
export class Booker {
  readonly held: readonly Charge[];
  readonly #tree: ClusterState;
  readonly #host: ClusterState;
  readonly #following: readonly Meter[];
  /** A part that charges no meter is the same for every attempt of a shape; null if it never fits. */
  readonly #parts = new WeakMap<Shape, Part | null>();

  /** `held` is what the enclosing groups hold of the meters. */
  constructor(tree: ClusterState, host: ClusterState, held: readonly Charge[] = NO_CHARGES) {
    this.held = held;
    this.#tree = tree;
    this.#host = host;
    // A group was charged for all that it holds, so its tasks are not charged again.
    this.#following =
      tree === host ? [...host.meters.declared.values()].filter((meter) => meter.resource) : [];
  }

  /** One for each of the attempt's alternatives that could ever be taken here. Throws if none can. */
  bookingsFor(attempt: Attempt): Booking[] {
    const bookings: Booking[] = [];
    for (const one of attempt.alternatives ? [attempt, ...attempt.alternatives] : [attempt]) {
      const part = this.#partFor(one);
      if (!part) continue;
      const charges = this.chargesFor(one);
      const parts =
        charges.length === 0
          ? [part]
          : this.#tree === this.#host
            ? [{ ...part, charges }]
            : [part, { books: this.#host, charges }];
      const sharesGroupsMeter = charges.some(({ key }) =>
        this.held.some((held) => held.key === key),
      );
      bookings.push({ attempt: one, parts, sharesGroupsMeter });
    }
    if (bookings.length > 0) return bookings;
    const shape = demanding(attempt.shape, attempt.resources, this.#tree.topology.types);
    throw misfit(attempt, describeShape(shape), this.#tree.empty.explain(shape).reasons);
  }

  explain(attempt: Attempt): Explanation {
    let bookings: Booking[];
    try {
      bookings = this.bookingsFor(attempt);
    } catch (error) {
      if (!(error instanceof AllotError) || error.code !== 'misfit') throw error;
      return { verdict: 'impossible', reasons: [error.message] };
    }
    const blocked = bookings.map(({ parts }) =>
      parts.filter(({ books, request, charges }) => !books.fits(request, charges)),
    );
    if (blocked.some((parts) => parts.length === 0)) return { verdict: 'fits', reasons: [] };
    const reasons = blocked
      .flat()
      .flatMap(({ books, request, charges }) => books.whyNot(request, charges));
    return { verdict: 'busy', reasons: [...new Set(reasons)] };
  }

  /** For an attempt that already runs on these units, and so cannot wait or be refused. */
  alreadyHeld(attempt: Attempt, units: readonly Unit[]): Booking[] {
    const tree = {
      books: this.#tree,
      grants: grantsOf(units, this.#tree.topology),
      charges: NO_CHARGES,
    };
    const meters = { books: this.#host, grants: [], charges: this.#chargesOf(attempt) };
    return [{ attempt, parts: [tree, meters] }];
  }

  nothingFor(attempt: Attempt): Booking[] {
    return [{ attempt, parts: [{ books: this.#tree, charges: NO_CHARGES }] }];
  }

  #partFor({ shape, resources }: Attempt): Part | null {
    let part = this.#parts.get(shape);
    if (part === undefined) {
      const books = this.#tree;
      const request = books.hasTree
        ? books.compile(demanding(shape, resources, books.topology.types))
        : undefined;
      const possible = !request || books.empty.fits(books.empty.compile(request));
      this.#parts.set(shape, (part = possible ? { books, request, charges: NO_CHARGES } : null));
    }
    return part;
  }

  /** Throws if a meter could never hold its charge. */
  chargesFor(attempt: Attempt): readonly Charge[] {
    if (attempt.consumes.length + this.#following.length === 0) return NO_CHARGES;
    const charges = this.#chargesOf(attempt);
    const { empty } = this.#host;
    const beside = empty.reserve([], this.held);
    const reasons = empty.whyNot(undefined, charges);
    empty.giveBack(beside);
    if (reasons.length > 0) throw misfit(attempt, 'more of a meter than there is', reasons);
    return charges;
  }

  #chargesOf({ shape, resources, consumes }: Attempt): readonly Charge[] {
    const totals = this.#following.flatMap(({ type, id, resource }) => {
      const amount = totalOf(shape, resources, resource!);
      return amount > 0 ? [{ type, id, amount }] : [];
    });
    return this.#host.meters.chargesFor([...consumes, ...totals]);
  }
}
