// How `--rerun` and `allot logs` name tasks.
import { suggest } from '../lib/suggest.ts';
import { invalid } from '../model/errors.ts';
import { cellOf, type Row } from '../model/row.ts';
import { titleOf } from '../model/task.ts';

interface Named {
  readonly name: string;
  readonly tag?: string;
  readonly row?: Row;
}

/**
 * The items that a pattern names: by name, by tag, by both as in `align (S1)`, or by a cell as in
 * `sample=S1`. `*` stands for any text. Throws if there are none.
 */
export function matching<Item>(
  pattern: string,
  items: readonly Item[],
  namesOf: (item: Item) => Named,
): Item[] {
  const [, column, value = ''] = /^([^=]+)=(.*)$/s.exec(pattern) ?? [];
  const [whole, cell] = [wildcard(pattern), wildcard(value)];
  const found = items.filter((item) => {
    const task = namesOf(item);
    if (wordsOf(task).some((word) => whole.test(word))) return true;
    const own = column && task.row && cellOf(task.row, column);
    return typeof own === 'string' && cell.test(own);
  });
  if (found.length > 0) return found;
  const known = new Set(items.map(namesOf).flatMap(wordsOf));
  throw invalid(`no task has the name or tag "${pattern}". ${suggest(pattern, known)}`);
}

function wordsOf(task: Named): string[] {
  return task.tag === undefined ? [task.name] : [task.name, task.tag, titleOf(task)];
}

function wildcard(pattern: string): RegExp {
  const source = pattern.replace(/\*+|\W/g, (part) => (part[0] === '*' ? '.*' : `\\${part}`));
  return new RegExp(`^${source}$`, 's');
}
