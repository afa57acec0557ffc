// The rows of a sweep, from a table of text, and what no table may hold.

import { columnFor, foldedName, keyOf, type Row, variablesFor } from '../../model/row.ts';
import { secretsIn } from '../../model/secret-rules.ts';
import { hideSecrets } from '../../model/secrets.ts';

/** A line of a sheet, or an item of a list. */
export interface Cells {
  readonly cells: readonly string[];
  /** `line 3`, or `item 3`. */
  readonly place: string;
}

/** Variables that decide how a command is run, or that a shell sets for itself. */
const RESERVED = [
  /^(PATH|HOME|IFS|ENV|PWD|SHELL|SHELLOPTS|PS4|NODE_OPTIONS|RANDOM|SECONDS|LINENO|E?UID|PPID|GROUPS)$/,
  /^(BASH|LD|DYLD|SLURM|CUDA)_/,
  /^allot_/i,
];

export const isReserved = (variable: string): boolean =>
  RESERVED.some((rule) => rule.test(variable));

/** `refuse` is given the index of the row at fault, or -1 for the header. */
export function rowsOf(
  header: readonly string[],
  table: readonly Cells[],
  refuse: (problem: string, index: number) => Error,
): Row[] {
  const names = header.map(columnFor);
  const folded = names.map(foldedName);
  names.forEach((name, at) => {
    const hint = at === 0 ? ' If it is the index that pandas writes, save with index=False.' : '';
    if (name === '')
      throw refuse(`column ${at + 1} needs a name of letters, digits and _.${hint}`, -1);
    const variable = variablesFor(name).findLast(isReserved);
    if (variable)
      throw refuse(`the column "${name}" would replace the variable ${variable}. Rename it.`, -1);
    if (folded.indexOf(folded[at]!) < at)
      throw refuse(`two columns are named "${name}". Rename one.`, -1);
  });
  if (table.length === 0) throw refuse('there are no rows. The first line names the columns.', -1);

  const seen = new Map<string, string>();
  const blank = Object.fromEntries(names.map((name) => [name, '']));
  return table.map(({ cells, place }, index) => {
    const row = { ...blank };
    names.forEach((name, at) => (row[name] = cells[at] ?? ''));
    // Errors about a row quote it.
    hideSecrets(secretsIn(row));
    if (!cells[0])
      throw refuse(`its ${names[0]} is empty, but the first column is the tag.`, index);
    const key = keyOf(row);
    if (seen.has(key))
      throw refuse(
        `this is the same as ${seen.get(key)}. Remove one, or add a column that tells them apart.`,
        index,
      );
    seen.set(key, place);
    return row;
  });
}
