// An id must tell tasks apart, so it is never masked. One that holds a secret is replaced by its digest.
import { digest } from '../lib/digest.ts';
import type { Stage } from '../model/jobspec.ts';
import { hideInheritedSecrets, MASK, masked } from '../model/secrets.ts';
import type { Task } from '../model/task.ts';
import type { JournalState } from '../history/journal/state.ts';

/** What is secret depends on the driver's environment, so a task keeps whichever id its journal has. */
export function withHiddenIds(stages: readonly Stage[], past: JournalState): Stage[] {
  hideInheritedSecrets();
  const known = new Set(past.starts.map(({ attempt }) => attempt.taskId));
  const hide = (task: Task): Task => {
    if (known.has(task.id!)) return task;
    const id = `${MASK} ${digest(task.id)}`;
    return known.has(id) || masked(task.id) !== task.id ? { ...task, id } : task;
  };
  const within = (stage: Stage): Stage =>
    'group' in stage
      ? { ...stage, stages: stage.stages.map(within) }
      : { ...stage, tasks: stage.tasks.map(hide) };
  return stages.map(within);
}
