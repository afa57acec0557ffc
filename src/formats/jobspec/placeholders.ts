// Checks how an entry refers to its columns as `{{column}}`.
import { suggest } from '../../lib/suggest.ts';
import {
  cellOf,
  filledIn,
  formatRow,
  placeholdersIn,
  type Row,
  variableFor,
} from '../../model/row.ts';
import type { Complain } from '../../model/schema.ts';
import type { Task } from '../../model/task.ts';

/** The texts of an entry that are not on its task. */
export interface Texts {
  readonly inputs?: readonly string[];
  readonly outputs?: readonly string[];
  readonly before?: string;
}

/** Refuses a `{{column}}` that would not be filled in. */
export function checkPlaceholders(
  { command, tag = '', image = '', cwd = '', env = {} }: Task,
  { inputs = [], outputs = [], before = '' }: Texts,
  row: Row,
  complain: Complain,
): void {
  const isScript = typeof command === 'string';
  const filled = { command: isScript ? [] : command!, inputs, outputs, tag: [tag], image: [image] };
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
        `{{${known}}} is filled in only in a list command, inputs, outputs, image and tag. In a script, write "$${variableFor(known) ?? known}".`,
        [key],
      );
  }
}

/** Refuses an image that is no name, for any of the rows. */
export function checkImage(
  { image = '' }: Task,
  rows: readonly Row[] | undefined,
  complain: Complain,
): void {
  const columns = placeholdersIn(image);
  if (columns.length === 0) return;
  if (!rows)
    throw complain(`{{${columns[0]}}} cannot be filled in, since the task has no each.`, ['image']);
  for (const row of rows) {
    const bad = columns.find((column) => !/^\S+$/.test(cellOf(row, column)!));
    if (bad)
      throw complain(
        `its ${bad} is empty or has a space in the row ${formatRow(row)}, so it names no image.`,
        ['image'],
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
