// Checks the variables by which a sweep's script reads its columns. A shell takes one that is unset as empty.
import { distance } from 'fastest-levenshtein';
import { foldedName, placeholdersIn, variableFor, variablesFor } from '../../model/row.ts';
import type { Complain } from '../../model/schema.ts';
import type { Task } from '../../model/task.ts';
import type { Texts } from './placeholders.ts';
import { isReserved } from './rows.ts';
import type { Sweep } from './sweeps.ts';

const VARIABLE = /(?<!\\)\$\{?#?([\p{L}_][\p{L}\p{M}\p{N}_]*)/gu;
/** Comments, and the quoted text and here-documents that may be in another language. */
const NOT_EXPANDED = /(?<=^|\s)#.*|<<-? *['"\\](\w+)['"]?[^]*?^\s*\1$|'[^']*'/gm;
/** As in `${name:-x}` and `${name?}`, where the script itself sees to an unset variable. */
const GUARDED = /\$\{\w+:?[-=?+]/g;
const SETS_UNSEEN = /(^|[\s;&|(])(source|eval) |(^|[;&|(]|\b(then|do|else))\s*\. /m;
const SET_BY_SHELL = /^(_|REPLY|OPTARG|OPTIND|HOSTNAME|OSTYPE|LINES|COLUMNS|PIPESTATUS|TMPDIR)$/;
/** In a shorter name, one slip gives too many others. */
const SHORTEST_SLIP = 4;

/** The names that follow a `$` in a text. */
export function variablesIn(text: string): string[] {
  return Array.from(text.matchAll(VARIABLE), ([, name]) => name!);
}

/**
 * Refuses a variable that is meant for a column and that nothing sets, and a `stem` that two files share.
 * Gives warnings where the variable may be set or read in a way that cannot be seen.
 */
export function checkVariables(
  { command = '', env = {} }: Task,
  { inputs = [], outputs = [], before = '' }: Texts,
  sweep: Sweep,
  complain: Complain,
): string[] {
  const script = [before, typeof command === 'string' ? command : ''].join('\n');
  const texts = [before, command, inputs, outputs].flat().join('\n');
  const used = new Set(
    [
      ...variablesIn(texts).filter((name) => !isAssignedIn(script, name)),
      ...placeholdersIn(texts),
    ].map(foldedName),
  );
  if (used.has('stem')) refuseSharedStems(sweep, complain);

  const columns = Object.keys(sweep.rows[0]!);
  const known = columns.flatMap(variablesFor);
  const isSet = (name: string): boolean =>
    known.includes(name) ||
    name in env ||
    name in (globalThis.process?.env ?? {}) ||
    isReserved(name) ||
    SET_BY_SHELL.test(name) ||
    isAssignedIn(script, name);
  const usesNoColumn = sweep.files.length > 0 && !known.some((name) => used.has(foldedName(name)));
  const unguarded = script.replace(GUARDED, '');
  const expanded = SETS_UNSEEN.test(script) ? [] : variablesIn(unguarded.replace(NOT_EXPANDED, ''));

  return [...new Set(variablesIn(unguarded))].flatMap((name) => {
    if (isSet(name)) return [];
    const meant = columns
      .flatMap((column) => variableFor(column) ?? [])
      .find((variable) => isOneSlip(variableFor(name) ?? name, variable));
    const problem = meant
      ? `nothing sets $${name}. Did you mean $${meant}?`
      : `nothing sets $${name}, and the task uses none of its columns: ${columns.join(', ')}. Is its sheet's header missing?`;
    // Names in capitals are mostly those of a site or a tool.
    if (expanded.includes(name) && (meant || (usesNoColumn && name !== name.toUpperCase())))
      throw complain(`${problem} If it is set elsewhere, write \${${name}?}.`, ['command']);
    return meant ? complain(problem, ['command']).message : [];
  });
}

function refuseSharedStems({ files }: Sweep, complain: Complain): void {
  for (const { settings, rows } of files) {
    if (settings.keep || Object.keys(rows[0]!).join() !== 'item,stem') continue;
    const items = new Map<string, string>();
    for (const { item, stem } of rows) {
      if (items.has(stem!))
        throw complain(
          `${items.get(stem!)} and ${item} have the same stem, "${stem}", so their tasks would take the same names. ` +
            `Use $item, or a narrower glob. If it is meant, write { sheet: '${settings.sheet}', keep: true }.`,
          ['each'],
        );
      items.set(stem!, item!);
    }
  }
}

function isAssignedIn(script: string, name: string): boolean {
  return new RegExp(
    `(?<![\\w$])${name}(\\[.*\\])?(\\+|:)?=|\\(\\( *${name}\\b|\\b(for|select|let) +${name}\\b|\\b(read|local|declare|mapfile|readarray|getopts|printf -v)\\b[^\\n;|&]* ${name}\\b`,
  ).test(script);
}

/** The same but for letter case, and for one letter that is wrong, missing, added or out of place. */
function isOneSlip(typed: string, meant: string): boolean {
  const [a, b] = [typed.toLowerCase(), meant.toLowerCase()];
  if (a === b) return true;
  if (Math.max(a.length, b.length) < SHORTEST_SLIP) return false;
  const at = a.split('').findIndex((letter, index) => letter !== b[index]);
  return distance(a, b) === 1 || `${a.slice(0, at)}${a[at + 1]}${a[at]}${a.slice(at + 2)}` === b;
}
