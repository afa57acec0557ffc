// Decides, for each task of a run that is resumed, whether it is done, goes on or starts afresh.
import { groupBy } from '../lib/group-by.ts';
import { titleOf } from '../model/task.ts';
import { changeBetween, type Fingerprints } from './fingerprints.ts';
import { measureInputs } from './inputs.ts';
import type { OpenAttempt, JournalState, TaskHistory } from './journal-state.ts';
import { perBarrier, type Step } from './steps.ts';

export interface Plan {
  /** The steps whose past still holds: they have completed, are running, or are between attempts. */
  readonly kept: ReadonlyMap<Step, TaskHistory>;
  /** Why each of the others starts afresh. */
  readonly reasons: ReadonlyMap<Step, string>;
  /** Attempts that may be running for a task which has changed or gone. */
  readonly stale: readonly OpenAttempt[];
  /** Tasks that have gone, and whose outputs a new one of the same name and tag may overwrite. */
  readonly replaced: readonly string[];
  readonly warning?: string;
}

/** `steps` must each come after those that they need. */
export function planResume(
  steps: readonly Step[],
  past: JournalState,
  fingerprints: Fingerprints,
): Plan {
  const kept = new Map<Step, TaskHistory>();
  const reasons = new Map<Step, string>();
  const unchecked: string[] = [];
  const ids = new Set(steps.map(({ task }) => task.id));
  const gone = groupBy(
    [...past.tasks].filter(([id]) => !ids.has(id)),
    ([, { start }]) => titleOf(start),
  );
  const replaced = new Set<string>();
  const unfinishedIn = perBarrier((barrier) =>
    barrier.find(({ task }) => !fingerprints.completedBy.has(task.id!)),
  );

  const whyAfresh = (step: Step, before?: TaskHistory): string | undefined => {
    if (!before) {
      const namesakes = gone.get(titleOf(step.task)) ?? [];
      for (const [id] of namesakes) replaced.add(id);
      return step.row && namesakes.length > 0 ? 'its row changed' : 'it has not run';
    }
    if (before.ended === 'failed') return 'it failed';
    if (before.ended === 'ignored') return 'it failed and was ignored';
    const unfinished = step.needs.map(unfinishedIn).find(Boolean);
    if (unfinished) return `it depends on ${titleOf(unfinished.task)}, which will run`;
    const inputs = measureInputs(step, fingerprints.dir);
    const { fingerprint } = before.start;
    const now = fingerprints.of(step, inputs);
    if (!inputs?.problem) return changeBetween(fingerprint, now);
    // With an input gone, as after a clean-up, to run it again could only fail.
    const change = changeBetween(fingerprint, { ...now, inputs: fingerprint.inputs });
    if (!change && before.ended)
      unchecked.push(`${titleOf(before.start)} stays completed, though ${inputs.problem}`);
    return change;
  };

  for (const step of steps) {
    const before = past.tasks.get(step.task.id!);
    const reason = whyAfresh(step, before);
    if (reason) reasons.set(step, reason);
    else kept.set(step, before!);
    if (!reason && before!.ended)
      fingerprints.completedBy.set(step.task.id!, before!.start.attempt.id);
  }
  const adopted = new Set([...kept.values()].map(({ open }) => open));
  const more = unchecked.length > 1 ? ` So do ${unchecked.length - 1} more.` : '';
  const warning = unchecked[0] && unchecked[0] + more;
  return {
    kept,
    reasons,
    warning,
    replaced: [...replaced],
    stale: [...past.open.values()].filter((open) => !adopted.has(open)),
  };
}
