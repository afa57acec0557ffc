// Flux's and Slurm's host lists (RFC 29), such as `gpu[01-32],login`.
import { invalid } from './errors.ts';
import { expandIds, formatIds, parseIdset } from './idset.ts';
import { LIMITS } from './limits.ts';

const EXPRESSION = /\s*([^[\],\s]*)(?:\[([\d,-]+)\]([^[\],\s]*))?\s*(?:,|$)/gy;

export function expandHostlist(text: string): string[] {
  const names: string[] = [];
  let read = 0;
  for (const [whole, prefix = '', ids, suffix = ''] of text.matchAll(EXPRESSION)) {
    read += whole.length;
    if (ids === undefined) {
      if (prefix) names.push(prefix);
      continue;
    }
    const width = /^0\d*/.exec(ids)?.[0].length ?? 0;
    for (const id of expandIds(parseIdset(ids), LIMITS.hostNames - names.length)) {
      names.push(prefix + String(id).padStart(width, '0') + suffix);
    }
  }
  if (read === text.length) return names;
  throw invalid(`"${text}" is not a host list. Write one such as "gpu[01-32],login".`);
}

/** The shortest list that this simple scheme finds for the names, in their order. */
export function formatHostlist(names: readonly string[]): string {
  const runs: { prefix: string; width: number; ids: number[] }[] = [];
  for (const name of names) {
    const [, prefix = name, digits] = /^(.*?)(\d{1,15})$/.exec(name) ?? [];
    const run = runs.at(-1);
    if (digits === undefined) runs.push({ prefix, width: 0, ids: [] });
    else if (run?.ids.length && run.prefix === prefix && isPadded(digits, run.width)) {
      run.ids.push(Number(digits));
    } else {
      runs.push({ prefix, width: digits[0] === '0' ? digits.length : 0, ids: [Number(digits)] });
    }
  }
  return runs
    .map(({ prefix, width, ids }) =>
      ids.length > 1 ? `${prefix}[${formatIds(ids, width)}]` : prefix + formatIds(ids, width),
    )
    .join(',');
}

function isPadded(digits: string, width: number): boolean {
  return String(Number(digits)).padStart(width, '0') === digits;
}
