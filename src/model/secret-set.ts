import { digest } from '../lib/digest.ts';
import { SHORTEST } from './secret-rules.ts';

const HEAD_BITS = 20;

/**
 * Finds any of many secrets in a text, at a cost that does not grow with their number. It holds no
 * secret, only a mark of each: a hash of its start, its length and its digest. So it can be stored.
 */
export class SecretSet {
  /** In the order in which they were added. */
  readonly marks: string[] = [];
  readonly #marks = new Set<string>();
  readonly #lengthsByHead = new Map<number, number[]>();
  #shortest = Infinity;

  add(secret: string): void {
    this.addMark(markOf(secret));
  }

  /** Passes over what is no mark. */
  addMark(mark: string): void {
    if (this.#marks.has(mark) || !/^\d+ \d+ \w{16}$/.test(mark)) return;
    this.#marks.add(mark);
    this.marks.push(mark);
    const [head, length] = mark.split(' ', 2).map(Number) as [number, number];
    const lengths = this.#lengthsByHead.get(head) ?? [];
    if (!lengths.includes(length)) this.#lengthsByHead.set(head, [...lengths, length]);
    this.#shortest = Math.min(this.#shortest, length);
  }

  /** Undefined if there is none, as there nearly always is. */
  foundIn(text: string): Set<string> | undefined {
    let found: Set<string> | undefined;
    for (let at = 0; at + this.#shortest <= text.length; at++) {
      const lengths = this.#lengthsByHead.get(headAt(text, at));
      if (!lengths) continue;
      for (const length of lengths) {
        const part = text.slice(at, at + length);
        if (this.#marks.has(markOf(part))) (found ??= new Set()).add(part);
      }
    }
    return found;
  }
}

function markOf(secret: string): string {
  return `${headAt(secret, 0)} ${secret.length} ${digest(secret)}`;
}

function headAt(text: string, from: number): number {
  let hash = 0;
  for (let at = from; at < from + SHORTEST; at++)
    hash = Math.imul(hash + text.charCodeAt(at), 0x9e3779b1);
  return hash >>> (32 - HEAD_BITS);
}
