// Flux's and Slurm's host lists (RFC 29), such as `gpu[01-32],login`.
import { invalid } from './errors.ts';
import { countIds, expandIds, formatIds, parseIdset } from './idset.ts';
import { LIMITS } from './limits.ts';

const EXPRESSION = /\s*([^[\],\s]*)(?:\[([\d,-]+)\]([^[\],\s]*))?\s*(?:,|$)/gy;

/** Names that are counted, and not yet written out. */
export interface Hostlist {
  readonly count: number;
  readonly names: () => string[];
}

export function parseHostlist(text: string): Hostlist {
  const parts = [...text.matchAll(EXPRESSION)];
  if (parts.reduce((read, [whole]) => read + whole.length, 0) < text.length)
    throw invalid(`"${text}" is not a host list. Write one such as "gpu[01-32],login".`);

  return joinHostlists(
    parts.map(([, prefix = '', ids, suffix = '']): Hostlist => {
      if (ids === undefined)
        return { count: prefix ? 1 : 0, names: () => (prefix ? [prefix] : []) };
      const ranges = parseIdset(ids);
      const width = /^0\d*/.exec(ids)?.[0].length ?? 0;
      const nameOf = (id: number): string => prefix + String(id).padStart(width, '0') + suffix;
      return { count: countIds(ranges), names: () => expandIds(ranges).map(nameOf) };
    }),
  );
}

export function joinHostlists(lists: readonly Hostlist[]): Hostlist {
  const count = lists.reduce((sum, list) => sum + list.count, 0);
  if (count > LIMITS.hostNames)
    throw invalid(`holds ${count} names, and the limit is ${LIMITS.hostNames}.`);
  return { count, names: () => lists.flatMap((list) => list.names()) };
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
