// The tasks that one entry stands for: one for each row of its sweep, and each of its replicas.
import { BASH } from '../../lib/shell.ts';
import { filledIn, keyOf, placeholdersIn, variableFor, variablesFor } from '../../model/row.ts';
import type { Task } from '../../model/task.ts';
import type { Sweep } from './sweeps.ts';

/** A task for each row, with each column as variables. Its id is that of `task` and the row's key. */
export function forRows(task: Task & { id: string }, { rows, tagColumns }: Sweep): Task[] {
  const { id, tag = '', command, image } = task;
  // The column `café` is also `$caf`, unless another column is.
  const variables = Object.keys(rows[0]!)
    .sort((a, b) => Number(variableFor(a) === a) - Number(variableFor(b) === b))
    .flatMap((column) => variablesFor(column).map((name) => [name, column] as const));
  const isTemplate = placeholdersIn(tag).length > 0;
  // To add keys to a copy costs far more than to change them.
  const pattern = { ...task, tag, env: { ...task.env, ...Object.fromEntries(variables) } };
  return rows.map((row) => {
    const env = { ...pattern.env };
    for (const [name, column] of variables) env[name] = row[column]!;
    return {
      ...pattern,
      id: `${id} ${keyOf(row)}`,
      tag: isTemplate
        ? filledIn(tag, row)
        : tagged(task, tagColumns.map((column) => row[column]).join(' ')),
      env,
      ...(image && { image: filledIn(image, row) }),
      command: Array.isArray(command) ? command.map((word) => filledIn(word, row)) : command,
    };
  });
}

export function replica(task: Task, index: number): Task {
  return {
    ...task,
    id: task.id && `${task.id} (${index})`,
    tag: tagged(task, `${index}`),
    env: { ...task.env, ALLOT_REPLICA: `${index}` },
  };
}

/** The task with shell text that runs first, in the same shell. A list's words stay arguments. */
export function preceded(task: Task, before: string): Task {
  const { command = '' } = task;
  return {
    ...task,
    command:
      typeof command === 'string'
        ? `${before}\n${command}`
        : [
            ...BASH,
            `allot_command=("$@"); set --\n${before}\nexec "\${allot_command[@]}"`,
            'bash',
            ...command,
          ],
  };
}

function tagged({ tag }: Task, more: string): string {
  return tag === undefined ? more : `${tag} ${more}`;
}
