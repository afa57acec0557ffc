// Flux's id sets (RFC 22), such as `0-3,8`.
import { invalid } from './errors.ts';

/** From the first to the last, inclusive. */
export type IdRange = readonly [first: number, last: number];

export function parseIdset(text: string): IdRange[] {
  const body = text.trim().replace(/^\[(.*)\]$/, '$1');
  if (body === '') return [];
  return body.split(',').map((part) => {
    const [, first, last = first] = /^\s*(\d{1,15})(?:-(\d{1,15}))?\s*$/.exec(part) ?? [];
    if (first !== undefined && Number(first) <= Number(last)) return [Number(first), Number(last)];
    throw invalid(`"${text}" is not a set of ids. Write ascending ranges, as in "0-3,8".`);
  });
}

export function countIds(ranges: readonly IdRange[]): number {
  return ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
}

/** Count them first: a short set may hold billions. */
export function expandIds(ranges: readonly IdRange[]): number[] {
  return ranges.flatMap(([first, last]) =>
    Array.from({ length: last - first + 1 }, (_, i) => first + i),
  );
}

/** Joins neighbours into ranges, keeping the order given. */
export function formatIds(ids: readonly number[], width = 0): string {
  const pad = (id: number): string => String(id).padStart(width, '0');
  const parts: string[] = [];
  for (let start = 0, end = 0; start < ids.length; start = ++end) {
    while (ids[end + 1] === ids[end]! + 1) end++;
    parts.push(end === start ? pad(ids[start]!) : `${pad(ids[start]!)}-${pad(ids[end]!)}`);
  }
  return parts.join(',');
}
