// Counts a jobspec's tasks before any is made, since a few lines can stand for billions.
import { LIMITS } from '../../model/limits.ts';
import type { Complain, Path } from '../../model/schema.ts';
import type { Compspec, Entry } from './compspec-schema.ts';
import { countRows, type RowFinder } from './sweeps.ts';

interface Size {
  readonly tasks: number;
  /** Each use of a group writes its entries out again. */
  readonly entries: number;
  readonly depth: number;
}

const NOTHING: Size = { tasks: 0, entries: 0, depth: 0 };

export function refuseOversize(
  { tasks, groups }: Compspec,
  findRows: RowFinder | undefined,
  complain: Complain,
): void {
  const indices = new Map(groups.map(({ name }, index) => [name, index]));
  const sizes = new Map<number | undefined, Size>([[undefined, NOTHING]]);

  const sizeOf = (entry: Entry, depth: number): Size => {
    const { group, replicas = 1 } = entry;
    if (group === undefined)
      return { tasks: replicas * countRows(entry, findRows), entries: 1, depth: 0 };
    const index = indices.get(group);
    if (!sizes.has(index)) {
      // A group that holds itself counts as nothing here, and is refused when it is read.
      sizes.set(index, NOTHING);
      sizes.set(index, totalOf(groups[index!]!.tasks, ['groups', index!], depth + 1));
    }
    const inner = sizes.get(index)!;
    return { ...inner, entries: inner.entries + 1, depth: inner.depth + 1 };
  };

  const totalOf = (entries: readonly Entry[], path: Path, depth: number): Size => {
    const total = { ...NOTHING };
    for (const entry of entries) {
      const size = depth > LIMITS.depth ? NOTHING : sizeOf(entry, depth);
      if (depth + size.depth > LIMITS.depth)
        throw complain(`groups may be nested ${LIMITS.depth} deep at most.`, path);
      total.tasks += size.tasks;
      total.entries += size.entries;
      total.depth = Math.max(total.depth, size.depth);
    }
    if (Math.max(total.tasks, total.entries) <= LIMITS.tasks) return total;
    throw complain(`a jobspec may have ${LIMITS.tasks} tasks at most.`, path);
  };

  const used = new Set(
    [...tasks, ...groups.flatMap((group) => group.tasks)].map(({ group }) => group),
  );
  const unused = groups.filter(({ name }) => !used.has(name)).map(({ name }) => ({ group: name }));
  totalOf([...tasks, ...unused], ['tasks'], 0);
  // What is left lies in a cycle.
  for (const { name } of groups) sizeOf({ group: name }, 0);
}
