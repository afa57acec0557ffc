// Takes up the attempts that an earlier driver left open: to go on with them, or to stop them.
import { hostname } from 'node:os';
import { join } from 'node:path';
import { preventStart } from '../executors/workdir.ts';
import type { Executor, Host, RunOptions, TaskResult } from '../host/api.ts';
import { defined } from '../lib/plain.ts';
import { quoted } from '../lib/shell.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import { type Failure, isOutcomeUnknown } from '../model/outcome.ts';
import { MASK } from '../model/secrets.ts';
import { type Task, titleOf } from '../model/task.ts';
import type { Entry } from '../history/journal/entries.ts';
import type { OpenAttempt } from '../history/journal/state.ts';

/** The options that hand a host an attempt from the journal. */
export function adoptionOf(
  { start, started }: OpenAttempt,
  task: Task,
  failures: readonly Failure[] = [],
): Pick<RunOptions, 'adopt' | 'held' | 'started'> {
  const adopt = { ...start.attempt, task, failures, env: task.env ?? {} };
  return { adopt, held: start.units, started };
}

/** The journal holds no secret. So an option that is masked there is asked of the policy again, or is left out. */
export async function withRealOptions(
  attempt: Attempt,
  host: Pick<Host, 'size'>,
): Promise<Attempt> {
  const { task, failures, executorOptions: stored } = attempt;
  if (!stored || !isMasked(stored)) return attempt;
  // A policy that now refuses the task must not keep its job from being followed.
  const { executorOptions: now } = await host.size(task, failures).catch(() => task);
  const restored = Object.entries(stored).map(([executor, options]) => {
    const real = Object.entries(options).map(
      ([key, value]) => [key, isMasked(value) ? now?.[executor]?.[key] : value] as const,
    );
    return [executor, defined(Object.fromEntries(real))] as const;
  });
  return { ...attempt, executorOptions: Object.fromEntries(restored) };
}

function isMasked(json: unknown): boolean {
  return JSON.stringify(json).includes(MASK);
}

/**
 * Stops an attempt, or collects it if it has ended. One that cannot be reached stays open, and the
 * result has the error; but with `giveUp` it is recorded as cancelled.
 */
export function stopAttempt(
  host: Pick<Host, 'run'>,
  open: OpenAttempt,
  adopt: Executor,
  giveUp: boolean,
): Promise<TaskResult> {
  const { name, tag, labels, inputSize, attempt } = open.start;
  const task = { id: attempt.taskId, name, tag, labels, inputSize };
  const execute: Executor = async (adopted, lease) => {
    try {
      return await adopt(adopted, lease);
    } catch (error) {
      if (!giveUp || !isOutcomeUnknown(error)) throw error;
      const why = error.cause instanceof AllotError ? error.cause.message : error.message;
      return { cause: 'cancelled', message: `it was given up, though ${why}` };
    }
  };
  return host.run(task, execute, { ...adoptionOf(open, task), signal: AbortSignal.abort() });
}

/**
 * For a local attempt of which this machine finds nothing. If another machine started it in this very
 * folder, it may still run there. A folder that has been copied or moved has left it behind.
 */
export function checkIsLost(open: OpenAttempt, dir: string): void {
  if (open.hostname === hostname() || open.dir !== dir) return;
  if (preventStart(join(dir, open.start.workdir))) return;
  const problem = `it was started on ${open.hostname}, and only there can allot tell whether it still runs.`;
  throw new AllotError('outcome-unknown', problem);
}

/** Adds to an `outcome-unknown` what the user can do about it. */
export function withWaysOut(error: unknown, start: Entry<'start'>): unknown {
  if (!isOutcomeUnknown(error)) return error;
  const ways = `The attempt stays open, for a later --resume. If you know that it has stopped, give it up with --rerun ${quoted(titleOf(start))}, or allot cancel --force.`;
  return new AllotError(error.code, `${error.message} ${ways}`, {}, { cause: error });
}
