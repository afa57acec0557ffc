import { instantiateSync } from '@assemblyscript/loader';
import { WASM } from './wasm.generated.ts';

/** The exports of assembly/index.ts, which documents them. Booleans come back as 0 or 1. */
export type Core = {
  addTable(isLeaf: boolean, isCounted: boolean, rows: number, tableCount: number): void;
  addVertices(
    table: number,
    parentTable: number,
    parentRow: number,
    count: number,
    size: number,
  ): void;
  withhold(leafTable: number, row: number, amount: number): void;
  drain(table: number, row: number, drained: boolean): void;

  createStep(
    kind: number,
    table: number,
    unit: number,
    exclusive: boolean,
    ranked: boolean,
  ): number;
  addRun(step: number, first: number, last: number, stride: number): void;
  setMask(step: number, block: number, rows: number): void;
  addChild(step: number, child: number): void;
  keepRequest(root: number): void;
  forgetRequests(): void;
  addLesson(request: number, weight: number): void;
  forgetLessons(): void;

  matchRequest(request: number, strategy: number): number;
  matchFurther(request: number): number;
  take(table: number, row: number, count: number, amount: number): void;
  charge(meter: number, share: number): void;
  commit(): number;
  release(chain: number): void;
  lift(chain: number, lifted: boolean): void;
  markVacated(chain: number, vacated: boolean): void;
  grantTable(grant: number): number;
  grantRow(grant: number): number;
  grantCount(grant: number): number;
  grantAmount(grant: number): number;
  nextGrant(grant: number): number;

  shareOf(fraction: number): number;
  fractionOf(share: number): number;
  meterUse(meter: number): number;
  hasRoom(meter: number, share: number): number;
  isHeld(table: number, row: number): number;
  isDrained(table: number, row: number): number;
  isUntouched(table: number, row: number, size: number): number;
  freeOf(leafTable: number): number;
  leftOf(leafTable: number, row: number): number;
  unusedOf(leafTable: number): number;
  reach(step: number, table: number, row: number): number;
  holds(step: number, row: number): number;
};

/** In the order of the core's `Kind`. */
export const STEP_KINDS = ['amount', 'distinct', 'replicas', 'copies'] as const;

/** The core's `Strategy.Vacated`, which only reservations use. */
export const VACATED_FIRST = -1;

/** The core's `Verdict`. */
export const VERDICTS = { noFit: 0, fits: 1, gaveUp: 2 } as const;

/** The table of a grant on a meter. */
export const METER_TABLE = -1;

/** The rows that one word of a mask covers. */
export const BLOCK_ROWS = 32;

let compiled: WebAssembly.Module | undefined;

/** A fresh core, with its own memory. */
export function createCore(): Core {
  compiled ??= new WebAssembly.Module(Uint8Array.from(atob(WASM), (char) => char.charCodeAt(0)));
  // The loader decodes aborts. Its own wrappers would double the cost of a call, so go past them.
  return { ...instantiateSync(compiled).instance.exports } as unknown as Core;
}
