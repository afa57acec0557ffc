import { instantiateSync } from '@assemblyscript/loader';
import { type Core, WASM } from './wasm.generated.ts';

export {
  BLOCK_ROWS,
  type Core,
  HoldKind,
  Kind,
  METER as METER_TABLE,
  MOST_KINDS,
  Strategy as Order,
  Verdict,
} from './wasm.generated.ts';

let compiled: WebAssembly.Module | undefined;

/** A fresh core, with its own memory. */
export function createCore(): Core {
  compiled ??= new WebAssembly.Module(bytesOf(WASM));
  // The loader decodes aborts. Its own wrappers would double the cost of a call, so go past them.
  return { ...instantiateSync(compiled).instance.exports } as unknown as Core;
}

/** `Uint8Array.from` would take several times as long, at the start of every command. */
function bytesOf(base64: string): Uint8Array<ArrayBuffer> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}
