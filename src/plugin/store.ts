// What plugins keep exactly and share. A backend only compares and swaps text; the rest is here.
import { systemClock } from '../lib/clock.ts';
import { invalid } from '../model/errors.ts';

/** A plugin's own keys, each with a JSON value. Calls for one key take effect in the order that they were made. */
export interface Store {
  get<Value = unknown>(key: string): Promise<Value | undefined>;
  /**
   * Replaces the value with what `change` makes of it, atomically among processes, and gives that.
   * `change` may run several times, so it must be synchronous and have no side effects. If it throws,
   * nothing changes. If it returns `undefined`, the key has no value.
   */
  update<Value>(key: string, change: (value: Value | undefined) => Value): Promise<Value>;
}

/** What a backend holds under a key. */
export interface Stored {
  /** JSON, or empty for no value. */
  readonly text: string;
  /** What else the backend needs, to tell that the key has changed. */
  readonly version?: string;
}

/** Where a store's values are. `openStore`, from `allot/node`, gives one. */
export interface StoreBackend {
  read(key: string): Promise<Stored>;
  /** Writes the text only if the key still holds what was read, and says whether it did. */
  swap(key: string, read: Stored, text: string): Promise<boolean>;
}

/** Writes stay in memory. A key that has had none is read from `beneath`. */
export function inMemory(beneath?: StoreBackend): StoreBackend {
  const texts = new Map<string, string>();
  return {
    async read(key) {
      const text = texts.get(key) ?? (await beneath?.read(key))?.text;
      return { text: text ?? '' };
    },
    async swap(key, read, text) {
      if ((texts.get(key) ?? (beneath ? read.text : '')) !== read.text) return false;
      if (text || beneath) texts.set(key, text);
      else texts.delete(key);
      return true;
    },
  };
}

interface Call {
  readonly change?: (value: never) => unknown;
  readonly resolve: (value: never) => void;
  readonly reject: (error: unknown) => void;
}

/** In milliseconds. Writers that have collided wait a random part of this, so that they do not again. */
const LONGEST_BACKOFF = 20;

/** The calls that are made while a key is being written are then written together, as one change. */
export class Stores {
  readonly #backend: StoreBackend;
  readonly #waiting = new Map<string, Call[]>();

  constructor(backend: StoreBackend) {
    this.#backend = backend;
  }

  of(plugin: string): Store {
    const call = <Value>(key: string, change?: Call['change']): Promise<Value> =>
      new Promise((resolve, reject) => {
        if (typeof key !== 'string')
          throw invalid(`a key of the store must be text, not ${String(key)}.`);
        this.#add(`${encodeURIComponent(plugin)}/${key}`, { change, resolve, reject });
      });
    return Object.freeze<Store>({
      get: (key) => call(key),
      update: (key, change) => call(key, (value) => change(value)),
    });
  }

  #add(key: string, call: Call): void {
    const waiting = this.#waiting.get(key);
    if (waiting) waiting.push(call);
    else void this.#drain(key, [call]);
  }

  async #drain(key: string, waiting: Call[]): Promise<void> {
    this.#waiting.set(key, waiting);
    while (waiting.length > 0) {
      const calls = waiting.splice(0);
      try {
        while (!(await this.#tryAll(key, calls)))
          await new Promise<void>((done) =>
            systemClock.after(Math.random() * LONGEST_BACKOFF, done),
          );
      } catch (error) {
        for (const { reject } of calls) reject(error);
      }
    }
    this.#waiting.delete(key);
  }

  /** Settles the calls, unless another writer came first. */
  async #tryAll(key: string, calls: readonly Call[]): Promise<boolean> {
    const read = await this.#backend.read(key);
    let { text } = read;
    const answers = calls.map(({ change, resolve, reject }) => {
      try {
        if (change) text = textOf(change(valueOf(text, key)));
        const value = valueOf(text, key);
        return () => resolve(value);
      } catch (error) {
        return () => reject(error);
      }
    });
    if (text !== read.text && !(await this.#backend.swap(key, read, text))) return false;
    for (const answer of answers) answer();
    return true;
  }
}

function valueOf(text: string, key: string): never {
  try {
    return (text ? JSON.parse(text) : undefined) as never;
  } catch {
    throw invalid(`the store's value for "${key}" is not JSON. Mend it, or remove it.`);
  }
}

/** Refuses what JSON would turn into something else in silence. */
function textOf(value: unknown): string {
  const checked = (_: string, part: unknown): unknown => {
    if (typeof part === 'number' && !Number.isFinite(part))
      throw invalid(`the store keeps JSON, which has no ${part}.`);
    if (part instanceof Promise) throw invalid('the change given to update must be synchronous.');
    if (part instanceof Map || part instanceof Set || typeof part === 'function')
      throw invalid(`the store keeps JSON, which has no ${part.constructor.name}.`);
    return part;
  };
  return JSON.stringify(value, checked) ?? '';
}
