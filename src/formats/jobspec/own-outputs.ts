// Leaves out of an `each` glob what its task, or one that depends on it, makes. Otherwise every resume
// would find new rows.
import { filledIn, isGlobRow, type Row } from '../../model/row.ts';
import type { Complain } from '../../model/schema.ts';
import type { Compspec, Entry } from './compspec-schema.ts';
import { readSweep, type RowFinder, sheetsOf } from './sweeps.ts';

/** An entry with the names by which others may wait for it, and those that it waits for. Its groups count. */
interface Member {
  readonly entry: Entry;
  readonly names: readonly string[];
  readonly wants: readonly string[];
  readonly complain: Complain;
}

/** Gives the one form of all the paths that lead to a place. */
type Locator = (path: string) => string;

/** How a jobspec that came from a file sees the files around it. */
export interface Surroundings {
  readonly findRows: RowFinder;
  readonly locate: Locator;
  /** Told how many of the rows that were found for a glob are used. */
  readonly onRows: (found: Row[], count: number) => void;
}

export function withoutOwnOutputs(
  spec: Compspec,
  { findRows: find, locate, onRows }: Surroundings,
  complain: Complain,
): RowFinder {
  const known = new Map<Row[], Row[]>();
  return (settings) => {
    const rows = find(settings);
    if (!isGlobRow(rows[0]!)) return rows;
    if (known.has(rows)) return known.get(rows)!;
    const members = membersOf(spec, complain);
    const users = members.filter(({ entry }) =>
      sheetsOf(entry).some(({ sheet }) => sheet === settings.sheet),
    );
    const isMade = outputTest(users, withDependents(users, members), find, locate);
    const left = rows.filter(({ item }) => !isMade(item!));
    if (left.length === 0)
      throw users[0]!.complain(
        `all that ${settings.sheet} matches are outputs of this task, or of one that depends on it. Give those another folder.`,
        ['each'],
      );
    known.set(rows, left);
    onRows(rows, left.length);
    return left;
  };
}

/** Whether a path is, or lies in, an output of another row than its own; or is a folder made for one. */
function outputTest(
  users: readonly Member[],
  makers: ReadonlySet<Member>,
  find: RowFinder,
  locate: Locator,
): (item: string) => boolean {
  const outputs = new Set<string>();
  const folders = new Set<string>();
  for (const maker of makers) {
    const { entry, complain } = maker;
    if (!entry.outputs) continue;
    const rows: readonly Row[] = readSweep(entry, find, complain)?.rows ?? [{}];
    for (const row of rows) {
      const own = new Set(row.item === undefined ? [] : lineageOf(locate(row.item)));
      for (const output of entry.outputs) {
        const [path = '', ...above] = lineageOf(locate(filledIn(output, row)));
        if (!own.has(path)) outputs.add(path);
        if (users.includes(maker))
          for (const folder of above) if (!own.has(folder)) folders.add(folder);
      }
    }
  }
  return (item) => {
    const lineage = outputs.size > 0 ? lineageOf(locate(item)) : [];
    return folders.has(lineage[0]!) || lineage.some((path) => outputs.has(path));
  };
}

/** An absolute path, and each folder above it. */
function lineageOf(path: string): string[] {
  return path === '' ? [] : [path, ...lineageOf(path.slice(0, path.lastIndexOf('/')))];
}

function withDependents(first: readonly Member[], members: readonly Member[]): Set<Member> {
  const found = new Set(first);
  for (const { names } of found)
    for (const member of members)
      if (member.wants.some((name) => names.includes(name))) found.add(member);
  return found;
}

function membersOf({ tasks, groups }: Compspec, complain: Complain): Member[] {
  const wantsOf = ({ depends_on = [] }: Pick<Entry, 'depends_on'>): string[] =>
    depends_on.map((one) => (typeof one === 'string' ? one : one.task));
  const within = (
    entries: readonly Entry[],
    path: readonly (string | number)[],
    outer: Pick<Member, 'names' | 'wants'>,
  ): Member[] =>
    entries.flatMap((entry, index): Member | Member[] => {
      const wants = [...outer.wants, ...wantsOf(entry)];
      if (entry.group === undefined) {
        const name = entry.name ?? `${outer.names.at(-1) ?? 'task'}-${index + 1}`;
        const here: Complain = (problem, inner) => complain(problem, [...path, index, ...inner]);
        return { entry, names: [...outer.names, name], wants, complain: here };
      }
      // The jobspec's reader refuses a group that is unknown, or that holds itself.
      const at = groups.findIndex(({ name }) => name === entry.group);
      if (at < 0 || outer.names.includes(entry.group)) return [];
      return within(groups[at]!.tasks, ['groups', at, 'tasks'], {
        names: [...outer.names, entry.group],
        wants: [...wants, ...wantsOf(groups[at]!)],
      });
    });
  const named = new Set(
    [tasks, ...groups.map((group) => group.tasks)].flat().map(({ group }) => group),
  );
  const unnamed = groups
    .filter(({ name }) => !named.has(name))
    .map(({ name }) => ({ group: name }));
  return within([...tasks, ...unnamed], ['tasks'], { names: [], wants: [] });
}
