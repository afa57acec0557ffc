import { instantiateSync } from '@assemblyscript/loader';
import { type Core, WASM } from './wasm.generated.ts';

export {
  BLOCK_ROWS,
  type Core,
  Kind,
  METER as METER_TABLE,
  MOST_KINDS,
  Strategy as Order,
  Verdict,
} from './wasm.generated.ts';

let compiled: WebAssembly.Module | undefined;

/** A fresh core, with its own memory. */
export function createCore(): Core {
  compiled ??= new WebAssembly.Module(Uint8Array.from(atob(WASM), (char) => char.charCodeAt(0)));
  // The loader decodes aborts. Its own wrappers would double the cost of a call, so go past them.
  return { ...instantiateSync(compiled).instance.exports } as unknown as Core;
}
