// What is drained, and what will be. The core's timeline is told of each start and end.
import { z } from 'zod';
import { type Core, HoldKind } from './core.ts';
import type { Topology } from './topology.ts';

const timeSchema = z.union([z.number(), z.date().transform(Number)], {
  error: 'must be a Date, or milliseconds since 1970.',
});

export const downtimeSchema = z
  .strictObject({ from: timeSchema.default(-Infinity), until: timeSchema.default(Infinity) })
  .refine(({ from, until }) => from < until, { path: ['until'], error: 'must be after from.' });

interface Window extends z.output<typeof downtimeSchema> {
  readonly vertex: number;
}

export class Drains {
  /** When a downtime next begins or ends. Call `setTime` then. */
  nextChange = Infinity;
  /** Whether a downtime is still to begin. */
  isPlanned = false;
  #topology: Topology;
  #core: Core;
  /** Those that were drained with no times. */
  #plain = new Set<number>();
  #windows: Window[] = [];
  /** Those whose downtime has begun, each with its end. */
  #down = new Map<number, number>();
  #holds: number[] = [];
  #current?: ReadonlySet<number>;
  #now = -Infinity;

  constructor(topology: Topology, core: Core) {
    this.#topology = topology;
    this.#core = core;
  }

  /** The vertices that are drained now. A later change leaves the set that you have as it is. */
  get current(): ReadonlySet<number> {
    return (this.#current ??= new Set([...this.#plain, ...this.#down.keys()]));
  }

  /** Those of them that have no known end. */
  get lasting(): number[] {
    return [...this.current].filter(
      (one) => this.#plain.has(one) || this.#down.get(one) === Infinity,
    );
  }

  add(vertex: number, { from, until }: Omit<Window, 'vertex'>): void {
    if (from === -Infinity && until === Infinity) this.#plain.add(vertex);
    else this.#windows.push({ vertex, from, until });
    this.#apply([vertex]);
  }

  /** A plugin that undoes its own drain must not call off the downtime that an admin has planned. */
  delete(vertex: number): void {
    if (!this.#plain.delete(vertex))
      this.#windows = this.#windows.filter((window) => window.vertex !== vertex);
    this.#apply([vertex]);
  }

  /** Downtime that is over is kept, since the next simulation on this cluster starts its clock again. */
  setTime(now: number): void {
    this.#now = now;
    if (this.#windows.length > 0) this.#apply([]);
  }

  /** Goes on in a new core. `moved` has each old vertex's new number, or -1. */
  reload(topology: Topology, core: Core, moved: Int32Array): void {
    [this.#topology, this.#core, this.#holds, this.#down] = [topology, core, [], new Map()];
    this.#plain = new Set([...this.#plain].map((at) => moved[at]!).filter((at) => at >= 0));
    this.#windows = this.#windows
      .map((window) => ({ ...window, vertex: moved[window.vertex]! }))
      .filter(({ vertex }) => vertex >= 0);
    this.#apply(this.#plain);
  }

  #apply(changed: Iterable<number>): void {
    const [core, topology, now] = [this.#core, this.#topology, this.#now];
    const locate = (vertex: number): [number, number] => [
      topology.typeOf(vertex).table,
      topology.rows[vertex]!,
    ];
    const hold = (kind: number, { vertex, from, until }: Window): void => {
      core.take(...locate(vertex), 1, topology.sizeOf(vertex));
      this.#holds.push(core.addHold(kind, core.commit(), from, until, until));
    };
    for (const old of this.#holds.splice(0)) core.dropHold(old);
    const [before, down] = [this.#down, (this.#down = new Map<number, number>())];
    [this.nextChange, this.isPlanned, this.#current] = [Infinity, false, undefined];
    for (const window of this.#windows) {
      const { vertex, from, until } = window;
      if (until <= now) continue;
      this.nextChange = Math.min(this.nextChange, from > now ? from : until);
      this.isPlanned ||= from > now;
      if (from > now) hold(HoldKind.Downtime, window);
      else down.set(vertex, Math.max(until, down.get(vertex) ?? until));
    }
    for (const vertex of [...changed, ...before.keys(), ...down.keys()])
      core.drain(...locate(vertex), this.#plain.has(vertex) || down.has(vertex));
    for (const [vertex, until] of down)
      if (!this.#plain.has(vertex)) hold(HoldKind.Drain, { vertex, from: now, until });
  }
}
