// Stops a run from outside: through its driver if that lives, and else in its place.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { rememberIn } from '../history/remember.ts';
import type { ExecutorChoice } from '../load/executors.ts';
import { AllotError } from '../model/errors.ts';
import type { Jobspec } from '../model/jobspec.ts';
import { isOutcomeUnknown } from '../model/outcome.ts';
import { titleOf } from '../model/task.ts';
import { stopAttempt } from './adoption.ts';
import { RunFolder } from './folder.ts';
import { JournalState } from '../history/journal/state.ts';
import { askToCancel, liveDriverOf } from './lock.ts';
import { Runner } from './runner.ts';
import { setUp } from './setup.ts';

const NO_TASKS: Jobspec = { tasks: [], stages: [], requires: [], warnings: [] };
const POLL = 100;
/** NFS may hide the request from a driver on another host for a minute. */
const LONGEST_WAIT = 90_000;
const TELL_AFTER = 5000;

export interface CancelOptions extends ExecutorChoice {
  /** Gives up the attempts that cannot be reached. */
  readonly force?: boolean;
  /** Where to remember what is collected, if the journal names no folder. */
  readonly remember?: string;
}

/** False if the run had ended already, and nothing of it was running. Throws if something of it still may. */
export async function cancelRun(
  dir: string,
  warn: (message: string) => void,
  options: CancelOptions = {},
): Promise<boolean> {
  let past = await JournalState.read(dir);
  const hadDriver = liveDriverOf(dir) !== undefined;
  if (hadDriver) {
    await stopDriver(dir, warn);
    past = await JournalState.read(dir);
  }
  if (past.end && past.open.size === 0) return hadDriver;

  const folder = await RunFolder.open(dir, true);
  try {
    const [unreached, ...more] = await stopAttempts(folder, warn, options);
    const others = more.length > 0 ? ` The same holds for ${more.length} more.` : '';
    if (unreached) throw new AllotError('outcome-unknown', unreached + others);
    folder.end('cancelled');
    if (folder.error) throw folder.error;
    return true;
  } finally {
    folder.close();
  }
}

async function stopDriver(dir: string, warn: (message: string) => void): Promise<void> {
  askToCancel(dir);
  for (let waited = 0, driver; (driver = liveDriverOf(dir)); waited += POLL) {
    if (waited === TELL_AFTER) warn(`waiting for its driver, ${driver}, to stop the tasks.`);
    if (waited >= LONGEST_WAIT) {
      const problem = `its driver, ${driver}, has been asked to cancel and has not ended. If it is suspended, continue it; or kill it, and cancel again.`;
      throw new AllotError('run-folder', problem, { file: dir });
    }
    await sleep(POLL);
  }
}

/**
 * An attempt that has ended meanwhile is recorded as it ended, so that a resume does not repeat it.
 * Gives the reason for each that could not be reached.
 */
async function stopAttempts(
  folder: RunFolder,
  warn: (message: string) => void,
  { force = false, remember, ...choice }: CancelOptions,
): Promise<string[]> {
  const { past, dir } = folder;
  const journalled = past.run?.remember && resolve(dir, past.run.remember);
  const remembered = journalled && existsSync(journalled) ? journalled : remember;
  const plugins = remembered ? [rememberIn(remembered)] : [];
  const setup = await setUp(NO_TASKS, past, { ...choice, plugins, dir, warn });
  const runner = new Runner(folder, setup, warn);
  // The run may have had a cluster of its own, which is not known here.
  const { topology } = setup.backends.main.cluster.settle();
  const stops = setup.plan.stale.map(async (open) => {
    const { name, tag, row, attempt } = open.start;
    const units = open.start.units.filter(({ path }) => topology.tryFind(path) !== undefined);
    const { status, attempts, error } = await stopAttempt(
      setup.host,
      { ...open, start: { ...open.start, units } },
      (adopted, lease) => runner.adopt(open, adopted, lease),
      force,
    );
    if (isOutcomeUnknown(error)) return `${titleOf(open.start)}: ${error.message}`;
    for (const record of attempts) folder.append({ type: 'record', record });
    const reason = status === 'cancelled' ? 'the run was cancelled' : undefined;
    folder.append({ type: 'task', taskId: attempt.taskId, name, tag, row, status, reason });
    return [];
  });
  const unreached = (await Promise.all(stops)).flat();
  await setup.host.close();
  await setup.backends.main.close();
  return unreached;
}
