// Which tasks of a pipeline waited for which. A trace does not say, but its tags and times show it.
import type { RecordedTask } from '../../history/trace.ts';
import { groupBy } from '../../lib/group-by.ts';

/** Lists of tasks that must all have ended before a task is ready. */
export type Prerequisites = (task: RecordedTask) => Iterable<readonly RecordedTask[]>;

/** One process follows another if it waited for it under this share of its tags. */
const AGREEMENT = 0.95;
/** That is judged on at most so many tags, which bounds the work on a long trace. */
const MOST_TAGS = 200;
const MOST_WORDS = 12;

/** Some tasks of one process. */
interface Batch {
  /** In order of submission. */
  readonly tasks: readonly RecordedTask[];
  /** In order of their ends. */
  readonly byEnd: readonly RecordedTask[];
}

interface Process extends Batch {
  readonly byTag: ReadonlyMap<string, Batch>;
}

const submitOf = (task: RecordedTask): number => task[0]!.submit;
const endOf = (task: RecordedTask): number => task.at(-1)!.complete;
const nameOf = (task: RecordedTask): string => task[0]!.process;
const tagOf = (task: RecordedTask): string => task[0]!.tag ?? '';

/** `tasks` are in order of submission. Each waits only for tasks that had ended by its own, so none waits in a circle. */
export function prerequisitesIn(tasks: readonly RecordedTask[]): Prerequisites {
  const related = relatedTags(new Set(tasks.map(tagOf)));
  const processes = new Map<string, Process>();
  for (const [name, own] of groupBy(tasks, nameOf)) {
    const byTag = Array.from(groupBy(own, tagOf), ([tag, same]) => [tag, batchOf(same)] as const);
    processes.set(name, { ...batchOf(own), byTag: new Map(byTag) });
  }
  const under = (process: Process, tag: string): Batch[] =>
    [tag, ...(related.get(tag) ?? [])].flatMap((one) => process.byTag.get(one) ?? []);

  /** Whether `process` follows `earlier` tag by tag; undefined if they have no related tags. */
  function followsByTag(process: Process, earlier: Process): boolean | undefined {
    let [compared, agreeing] = [0, 0];
    for (const [tag, batch] of process.byTag) {
      const others = under(earlier, tag);
      if (others.length === 0) continue;
      const follows = (other: Batch): boolean =>
        followsAll(batch, other) || followsByRank(batch, other);
      if (others.every(follows)) agreeing++;
      if (++compared === MOST_TAGS) break;
    }
    return compared === 0 ? undefined : agreeing >= AGREEMENT * compared;
  }

  const upstream = new Map<Process, { byTag: Process[]; whole: Process[] }>();
  for (const process of processes.values()) {
    const found = { byTag: [] as Process[], whole: [] as Process[] };
    for (const other of processes.values()) {
      if (other === process || !precedes(other.byEnd[0]!, process.tasks.at(-1)!)) continue;
      const follows = followsByTag(process, other);
      if (follows) found.byTag.push(other);
      else if (follows === undefined && followsAll(process, other)) found.whole.push(other);
    }
    upstream.set(process, found);
  }

  const ranks = new Map<RecordedTask, number>();
  for (const { byTag } of processes.values())
    for (const batch of byTag.values())
      batch.tasks.forEach((task, rank) => rank > 0 && ranks.set(task, rank));

  return function* (task) {
    const process = processes.get(nameOf(task))!;
    const { byTag, whole } = upstream.get(process)!;
    for (const other of whole) yield other.byEnd;
    const batch = process.byTag.get(tagOf(task))!;
    for (const other of byTag.flatMap((earlier) => under(earlier, tagOf(task)))) {
      const peer = other.byEnd[ranks.get(task) ?? 0];
      if (followsAll(batch, other)) yield other.byEnd;
      else if (peer && precedes(peer, task)) yield [peer];
    }
  };
}

function batchOf(tasks: readonly RecordedTask[]): Batch {
  return { tasks, byEnd: tasks.length > 1 ? tasks.toSorted((a, b) => endOf(a) - endOf(b)) : tasks };
}

function precedes(earlier: RecordedTask, later: RecordedTask): boolean {
  return endOf(earlier) <= submitOf(later) && submitOf(earlier) < submitOf(later);
}

function followsAll(batch: Batch, other: Batch): boolean {
  return precedes(other.byEnd.at(-1)!, batch.tasks[0]!);
}

/** As when a sample is split into pieces, of which each goes on by itself. */
function followsByRank({ tasks }: Batch, { byEnd }: Batch): boolean {
  return tasks.length === byEnd.length && tasks.every((task, i) => precedes(byEnd[i]!, task));
}

/** For each tag, those that it holds or is held in, as whole words: `s1` is in `s1_L2`, and not in `s10`. */
function relatedTags(tags: ReadonlySet<string>): Map<string, string[]> {
  const pairs: [string, string][] = [];
  for (const tag of tags) {
    const words = [...tag.matchAll(/[\p{L}\p{N}]+/gu)].slice(0, MOST_WORDS);
    const parts = words.flatMap((first, i) =>
      words.slice(i).map((last) => tag.slice(first.index, last.index + last[0].length)),
    );
    for (const part of new Set(parts))
      if (part !== tag && tags.has(part)) pairs.push([tag, part], [part, tag]);
  }
  const byTag = groupBy(pairs, ([tag]) => tag);
  return new Map(Array.from(byTag, ([tag, all]) => [tag, all.map(([, other]) => other)]));
}
