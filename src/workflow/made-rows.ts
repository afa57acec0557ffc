// A task such as `gzip` removes the file of its row. The jobspec then no longer says what that row made,
// and only the journal can keep an `each` glob from taking it for a new row.
import { groupBy } from '../lib/group-by.ts';
import type { Stage, TaskStage } from '../model/jobspec.ts';
import { isGlobRow } from '../model/row.ts';
import type { JournalState } from '../history/journal/state.ts';
import { createLocator, foldersAbove } from '../load/paths.ts';
import { link, perBarrier, type Step } from './steps.ts';

/** The steps of a jobspec, without new rows for what their task, or one that depends on it, has made. */
export function linkWithoutMadeRows(
  written: readonly Stage[],
  past: JournalState,
  dir: string,
): ReturnType<typeof link> {
  const all = link(written);
  if (past.outputs.size === 0) return all;
  const known = new Set(past.starts.map(({ attempt }) => attempt.taskId));
  const isNew = ({ task, row }: Step): boolean =>
    row !== undefined && isGlobRow(row) && !known.has(task.id!);
  const added = all.steps.filter(isNew);
  if (added.length === 0) return all;

  const locate = createLocator(dir);
  const made = new Set<string>();
  for (const [stage, steps] of groupBy(added, (step) => step.stage)) {
    const names = namesFrom(stage, all.steps);
    const starts = past.starts.filter(({ name }) => names.has(name));
    const outputs = new Set(starts.flatMap((start) => start.outputs ?? []).map(locate));
    for (const { row } of steps) {
      const path = locate(row!.item!);
      if ([path, ...foldersAbove(path)].some((one) => outputs.has(one))) made.add(row!.item!);
    }
  }
  return made.size === 0
    ? all
    : link(written, [], (step) => !(isNew(step) && made.has(step.row!.item!)));
}

/** The names of a stage and of all that depend on it. `steps` must each come after those that they need. */
function namesFrom(first: TaskStage, steps: readonly Step[]): Set<string> {
  const stages = new Set([first]);
  const reaches = perBarrier((barrier) => barrier.some(({ stage }) => stages.has(stage)));
  for (const { stage, needs } of steps) if (needs.some(reaches)) stages.add(stage);
  return new Set([...stages].map(({ name }) => name));
}
