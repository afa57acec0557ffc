// Checks how an entry refers to its columns: as `{{column}}`, and as variables in a script.
import { distance } from 'fastest-levenshtein';
import { suggest } from '../../lib/suggest.ts';
import {
  cellOf,
  filledIn,
  formatRow,
  placeholdersIn,
  type Row,
  variableFor,
  variablesFor,
} from '../../model/row.ts';
import type { Complain } from '../../model/schema.ts';
import type { Task } from '../../model/task.ts';

/** The texts of an entry that are not on its task. */
interface Texts {
  readonly inputs?: readonly string[];
  readonly outputs?: readonly string[];
  readonly before?: string;
}

const VARIABLE = /(?<!\\)\$\{?#?([\p{L}_][\p{L}\p{M}\p{N}_]*)/gu;
/** In a shorter name, one slip gives too many others. */
const SHORTEST_SLIP = 4;

/** The names that follow a `$` in a text. */
export function variablesIn(text: string): string[] {
  return Array.from(text.matchAll(VARIABLE), ([, name]) => name!);
}

/** Refuses a `{{column}}` that would not be filled in. */
export function checkPlaceholders(
  { command, tag = '', cwd = '', env = {} }: Task,
  { inputs = [], outputs = [], before = '' }: Texts,
  row: Row,
  complain: Complain,
): void {
  const isScript = typeof command === 'string';
  const filled = { command: isScript ? [] : command!, inputs, outputs, tag: [tag] };
  for (const [key, texts] of Object.entries(filled)) {
    const unknown = texts
      .flatMap(placeholdersIn)
      .find((column) => cellOf(row, column) === undefined);
    if (unknown)
      throw complain(`there is no column "${unknown}". ${suggest(unknown, Object.keys(row))}`, [
        key,
      ]);
  }
  const unfilled = {
    command: isScript ? [command] : [],
    before: [before],
    cwd: [cwd],
    env: Object.values(env),
  };
  for (const [key, texts] of Object.entries(unfilled)) {
    const known = texts.flatMap(placeholdersIn).find((column) => cellOf(row, column) !== undefined);
    if (known)
      throw complain(
        `{{${known}}} is filled in only in a list command, inputs, outputs and tag. In a script, write "$${variableFor(known) ?? known}".`,
        [key],
      );
  }
}

/** Refuses an output that is not one literal path, for any of the rows. */
export function checkOutputs(
  outputs: readonly string[],
  rows: readonly Row[] | undefined,
  complain: Complain,
): void {
  outputs.forEach((output, index) => {
    const refuse = (problem: string): Error => complain(problem, ['outputs', index]);
    const columns = placeholdersIn(output);
    if (!rows && columns.length > 0)
      throw refuse(`{{${columns[0]}}} cannot be filled in, since the task has no each.`);
    if (/[*?]|\[.+\]|\{[^{}]*,[^{}]*\}/.test(output))
      throw refuse('an output cannot be a glob. List each file, or the folder that holds them.');
    if (/^~|\$[\w{(]/.test(output))
      throw refuse('an output is a literal path, with no ~ or $. Write a column as {{column}}.');
    for (const row of columns.length > 0 ? rows! : []) {
      const empty = columns.find((column) => cellOf(row, column)!.trim() === '');
      if (empty)
        throw refuse(
          `its ${empty} is empty in the row ${formatRow(row)}, so the path is not known.`,
        );
      if (/[*?\0]/.test(filledIn(output, row)))
        throw refuse(`an output cannot be a glob, as it is for the row ${formatRow(row)}.`);
    }
  });
}

/** A sentence for each variable that a script reads, that nothing sets, and that is nearly a column's. */
export function slipsIn(script: string, { env = {} }: Task, row: Row): string[] {
  const known = Object.keys(row).flatMap(variablesFor);
  const isSet = (name: string): boolean =>
    known.includes(name) ||
    name in env ||
    name in (globalThis.process?.env ?? {}) ||
    new RegExp(
      `(?<![\\w$])${name}(\\+|:)?=|\\b(for|select) +${name}\\b|\\b(read|local|declare|mapfile|readarray|getopts|printf -v)\\b[^\\n;|&]* ${name}\\b`,
    ).test(script);
  return [...new Set(variablesIn(script))].flatMap((name) => {
    const meant = Object.keys(row)
      .flatMap((column) => variableFor(column) ?? [])
      .find((variable) => isOneSlip(variableFor(name) ?? name, variable));
    return meant && !isSet(name) ? `nothing sets $${name}. Did you mean $${meant}?` : [];
  });
}

/** The same but for letter case, and for one letter that is wrong, missing, added or out of place. */
function isOneSlip(typed: string, meant: string): boolean {
  const [a, b] = [typed.toLowerCase(), meant.toLowerCase()];
  if (a === b) return true;
  if (Math.max(a.length, b.length) < SHORTEST_SLIP) return false;
  const at = a.split('').findIndex((letter, index) => letter !== b[index]);
  return distance(a, b) === 1 || `${a.slice(0, at)}${a[at + 1]}${a[at]}${a.slice(at + 2)}` === b;
}
