import type { RunOptions } from '../host/api.ts';
import type { Failure } from '../model/outcome.ts';
import type { Task } from '../model/task.ts';
import type { OpenAttempt } from './journal-state.ts';

/** The options that hand a host an attempt from the journal. */
export function adoptionOf(
  { start }: OpenAttempt,
  task: Task,
  failures: readonly Failure[] = [],
): Pick<RunOptions, 'adopt' | 'held'> {
  return { adopt: { ...start.attempt, task, failures, env: task.env ?? {} }, held: start.units };
}
