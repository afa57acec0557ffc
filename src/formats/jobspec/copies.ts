// The tasks that one entry stands for: one for each row of its sweep, and each of its replicas.
import { cellOf, filledIn, keyOf, placeholdersIn, type Row } from '../../model/row.ts';
import type { Complain } from '../../model/schema.ts';
import { suggest } from '../../lib/suggest.ts';
import { type Task, titleOf } from '../../model/task.ts';
import type { Entry } from './compspec-schema.ts';
import { rowsOf } from './rows.ts';

/** Finds the rows of a sheet or a glob. */
export type RowFinder = (path: string) => Row[];

export function rowsFor(
  { each }: Entry,
  find: RowFinder | undefined,
  complain: Complain,
): Row[] | undefined {
  if (each === undefined) return undefined;
  if (typeof each === 'string') {
    if (find) return find(each);
    throw complain('names a file, which only loadJobspec can read. Import it from allot/node.', [
      'each',
    ]);
  }
  const maps = each.map((item) => (typeof item === 'string' ? { item } : item));
  const header = [...new Set(maps.flatMap((map) => Object.keys(map)))];
  const table = maps.map((map, index) => ({
    cells: header.map((column) => (Object.hasOwn(map, column) ? map[column]! : '')),
    place: `item ${index + 1}`,
  }));
  return rowsOf(header, table, (problem, index) => complain(problem, ['each', Math.max(index, 0)]));
}

/** Refuses a `{{column}}` that would not be filled in. */
export function checkPlaceholders(
  task: Task,
  inputs: readonly string[],
  row: Row,
  complain: Complain,
): void {
  const { command, cwd = '', env = {} } = task;
  const isScript = typeof command === 'string';
  for (const [key, texts] of Object.entries({ command: isScript ? [] : command!, inputs })) {
    const unknown = texts
      .flatMap(placeholdersIn)
      .find((column) => cellOf(row, column) === undefined);
    if (unknown)
      throw complain(`there is no column "${unknown}". ${suggest(unknown, Object.keys(row))}`, [
        key,
      ]);
  }
  const unfilled = { command: isScript ? [command] : [], cwd: [cwd], env: Object.values(env) };
  for (const [key, texts] of Object.entries(unfilled)) {
    const known = texts.flatMap(placeholdersIn).find((column) => cellOf(row, column) !== undefined);
    if (known)
      throw complain(
        `{{${known}}} is filled in only in a list command and in inputs. In a script, write "$${known}".`,
        [key],
      );
  }
}

/** Each column is a variable, by its name and by that in lower case. `within` is the task's groups. */
export function forRow(task: Task, row: Row, within: readonly string[]): Task {
  const { command } = task;
  const cells = Object.entries(row);
  const lower = Object.fromEntries(cells.map(([name, value]) => [name.toLowerCase(), value]));
  return {
    ...task,
    id: `${task.id ?? [...within, titleOf(task)].join('/')} ${keyOf(row)}`,
    tag: tagged(task, cells[0]![1]),
    env: { ...task.env, ...lower, ...row },
    command: Array.isArray(command) ? command.map((word) => filledIn(word, row)) : command,
  };
}

export function replica(task: Task, index: number): Task {
  return {
    ...task,
    id: task.id && `${task.id} (${index})`,
    tag: tagged(task, `${index}`),
    env: { ...task.env, ALLOT_REPLICA: `${index}` },
  };
}

function tagged({ tag }: Task, more: string): string {
  return tag === undefined ? more : `${tag} ${more}`;
}
