// Decides, for each task of a run that is resumed, whether it is done, goes on or starts afresh.
import { dirname, resolve } from 'node:path';
import { invalid } from '../model/errors.ts';
import { titleOf } from '../model/task.ts';
import type { Claims } from './claims.ts';
import type { Fingerprints } from './fingerprints.ts';
import { inputChangesSince } from './input-changes.ts';
import type { Input } from './inputs.ts';
import type { JournalState, OpenAttempt, TaskHistory } from '../history/journal/state.ts';
import { missingOf } from './output-files.ts';
import { outputsOf } from './output-paths.ts';
import { matching } from './patterns.ts';
import { perBarrier, type Step } from './steps.ts';

const ROW_CHANGED = 'its row changed';

export interface Plan {
  /** The steps whose past still holds: they have completed, are running, or are between attempts. */
  readonly kept: ReadonlyMap<Step, TaskHistory>;
  /** Why each of the others starts afresh. */
  readonly reasons: ReadonlyMap<Step, string>;
  /** Attempts that may be running for a kept step, and that step. */
  readonly adopted: ReadonlyMap<OpenAttempt, Step>;
  /** Attempts that may be running for a task which has changed or gone. */
  readonly stale: readonly OpenAttempt[];
  /** The tasks that have left the jobspec without having completed. */
  readonly abandoned: readonly TaskHistory[];
  /** The ids of the tasks whose results no later resume may trust. */
  readonly replaced: readonly string[];
  /** Each task that has had an attempt and is no longer in the jobspec, with the reason if more can be said. */
  readonly removed: readonly { readonly taskId: string; readonly reason?: string }[];
  /** The ids of the tasks that `--rerun` names. */
  readonly rerun: ReadonlySet<string>;
  readonly warning?: string;
}

/**
 * `steps` must each come after those that they need. `rerun` has patterns of tasks to run again.
 * `images` has those that plugins may have chosen. Throws if a result is out of date and cannot be made again.
 */
export function planResume(
  steps: readonly Step[],
  past: JournalState,
  fingerprints: Fingerprints,
  claims: Claims,
  rerun: readonly string[],
  images: ReadonlyMap<Step, string>,
): Plan {
  const kept = new Map<Step, TaskHistory>();
  const reasons = new Map<Step, string>();
  const adopted = new Map<OpenAttempt, Step>();
  const unchecked: string[] = [];
  const asked = new Set(
    rerun.flatMap((pattern) => matching(pattern, steps, ({ task, row }) => ({ ...task, row }))),
  );
  const unfinishedIn = perBarrier((barrier) =>
    barrier.find(({ task }) => !fingerprints.completedBy.has(task.id!)),
  );

  const whyAfresh = (step: Step, before: TaskHistory): string | undefined => {
    if (asked.has(step)) return '--rerun names it';
    if (before.ended === 'failed') return 'it failed';
    if (before.ended === 'ignored') return 'it failed and was ignored';
    const unfinished = step.needs.map(unfinishedIn).find(Boolean);
    if (unfinished) return `it depends on ${titleOf(unfinished.task)}, which will run`;
    const [missing] = before.ended ? missingOf(outputsOf(step), fingerprints.dir) : [];
    if (missing) return `its output ${missing} is missing`;
    const { start, ended, open } = before;
    const overwrite = (ended ?? open) && claims.overwriteOf(step, start.time);
    if (overwrite) return overwrite;

    const inputs = fingerprints.inputs.of(step);
    const { gone, changed, differs } = inputChangesSince(before, step, fingerprints.dir, inputs);
    const edited = changed.filter(({ problem }) => !problem);
    if (gone.length > 0 && edited.length > 0 && (ended ?? open))
      throw invalid(
        `${titleOf(start)} must run again, since its input ${pathsOf(edited)} has changed, but its input ${pathsOf(gone)} has gone. Nothing was run or moved. Put that back, or take it out of inputs.`,
      );
    const change = fingerprints.changeSince(start, step, images.get(step) ?? step.task.image);
    if (change ?? differs) return change ?? 'its inputs changed';
    // With an input gone, as after a clean-up, to run it again could only fail.
    if (gone[0] && ended)
      unchecked.push(
        `${titleOf(start)} stays completed, though ${gone[0].problem ?? `its input ${gone[0].path} no longer has any files.`}`,
      );
    return undefined;
  };

  let known = 0;
  for (const step of steps) {
    const before = past.tasks.get(step.task.id!);
    const reason = before ? whyAfresh(step, before) : 'it has not run';
    if (before) known++;
    if (reason) reasons.set(step, reason);
    else kept.set(step, before!);
    if (!reason && before!.open) adopted.set(before!.open, step);
    if (!reason && before!.ended)
      fingerprints.completedBy.set(step.task.id!, before!.start.attempt.id);
  }

  const gone = known < past.tasks.size ? goneFrom(steps, past) : [];
  const goneTitles = new Set(gone.map(({ start }) => titleOf(start)));
  const added = [...reasons.keys()].filter(({ task }) => !past.tasks.has(task.id!));
  for (const step of added)
    if (step.row && goneTitles.has(titleOf(step.task))) reasons.set(step, ROW_CHANGED);

  const more = unchecked.length > 1 ? ` So do ${unchecked.length - 1} more.` : '';
  return {
    kept,
    reasons,
    adopted,
    abandoned: gone.filter(({ ended }) => ended !== 'completed'),
    removed: removedFrom(steps, added, past),
    rerun: new Set([...asked].map(({ task }) => task.id!)),
    warning: unchecked[0] && unchecked[0] + more,
    // A rerun is noted too, so that it still happens if this run is interrupted first.
    replaced: [
      ...[...asked].map(({ task }) => task.id!),
      ...overwritten(gone, added, [...reasons.keys()]).map(({ start }) => start.attempt.taskId),
    ],
    stale: [...past.open.values()].filter((open) => !adopted.has(open)),
  };
}

function pathsOf(inputs: readonly Input[]): string {
  return inputs.map(({ path }) => path).join(' and ');
}

function goneFrom(steps: readonly Step[], past: JournalState): TaskHistory[] {
  const ids = new Set(steps.map(({ task }) => task.id));
  return [...past.tasks].filter(([id]) => !ids.has(id)).map(([, history]) => history);
}

/** A task keeps the reason that it was given when it left. */
function removedFrom(
  steps: readonly Step[],
  added: readonly Step[],
  past: JournalState,
): Plan['removed'] {
  if (!past.run) return [];
  const ids = new Set(steps.map(({ task }) => task.id));
  const newRows = new Set(added.filter(({ row }) => row).map(({ task }) => titleOf(task)));
  const before = new Map(past.run.removed?.map((one) => [one.taskId, one]));
  const titles = new Map([
    ...past.starts.map((start) => [start.attempt.taskId, titleOf(start)] as const),
    ...past.records.map(({ taskId, name }) => [taskId, name] as const),
  ]);
  return [...titles]
    .filter(([taskId]) => !ids.has(taskId))
    .map(
      ([taskId, title]) =>
        before.get(taskId) ?? { taskId, reason: newRows.has(title) ? ROW_CHANGED : undefined },
    );
}

/**
 * The tasks that have left the jobspec, and whose files this run may write over: should one come back,
 * it must run again. Where its outputs are not known, any new task of its name may do that.
 */
function overwritten(
  gone: readonly TaskHistory[],
  added: readonly Step[],
  running: readonly Step[],
): TaskHistory[] {
  if (gone.length === 0) return [];
  const namesakes = new Set(added.map(({ task }) => task.name));
  const titles = new Set(added.map(({ task }) => titleOf(task)));
  const written = running.flatMap(outputsOf).map((output) => resolve('/', output));
  const [paths, folders] = [new Set(written), new Set(written.flatMap(withFoldersAbove))];
  const isWritten = (output: string): boolean =>
    folders.has(resolve('/', output)) ||
    withFoldersAbove(resolve('/', output)).some((path) => paths.has(path));
  return gone.filter(({ start }) => {
    if (titles.has(titleOf(start))) return true;
    return start.outputs ? start.outputs.some(isWritten) : namesakes.has(start.name);
  });
}

function withFoldersAbove(path: string): string[] {
  return path === '/' ? [] : [path, ...withFoldersAbove(dirname(path))];
}
