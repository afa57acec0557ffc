// Stops a run from outside: through its driver if that lives, and else in its place.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ExecutorChoice } from '../load/executors.ts';
import { AllotError } from '../model/errors.ts';
import type { Jobspec } from '../model/jobspec.ts';
import { adoptionOf } from './adoption.ts';
import { RunFolder } from './folder.ts';
import { JournalState } from './journal-state.ts';
import { askToCancel, liveDriverOf } from './lock.ts';
import { Runner } from './runner.ts';
import { setUp } from './setup.ts';

const NO_TASKS: Jobspec = { tasks: [], stages: [], requires: [], warnings: [] };
const POLL = 100;
/** NFS may hide the request from a driver on another host for a minute. */
const LONGEST_WAIT = 90_000;
const TELL_AFTER = 5000;

/** False if the run had ended already, and nothing of it was running. */
export async function cancelRun(
  dir: string,
  warn: (message: string) => void,
  choice: ExecutorChoice = {},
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
    await stopAttempts(folder, warn, choice);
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

/** An attempt that has ended meanwhile is recorded as it ended, so that a resume does not repeat it. */
async function stopAttempts(
  folder: RunFolder,
  warn: (message: string) => void,
  choice: ExecutorChoice,
): Promise<void> {
  const { past, dir } = folder;

  const setup = await setUp(NO_TASKS, past, { ...choice, dir, warn });
  const runner = new Runner(folder, setup, warn);
  // The run may have had a cluster of its own, which is not known here.
  const { topology } = setup.backends.main.cluster.settle();
  const stops = setup.plan.stale.map(async (open) => {
    const { name, tag, row, attempt, units } = open.start;
    const held = units.filter(({ path }) => topology.tryFind(path) !== undefined);
    const task = { id: attempt.taskId, name, tag };
    const { status, attempts } = await setup.host.run(
      task,
      (adopted, lease) => runner.adopt(open, adopted, lease),
      { ...adoptionOf(open, task), held, signal: AbortSignal.abort() },
    );
    for (const record of attempts) folder.append({ type: 'record', record });
    const reason = status === 'cancelled' ? 'the run was cancelled' : undefined;
    folder.append({ type: 'task', taskId: task.id, name, tag, row, status, reason });
  });
  await Promise.all(stops);
  await setup.host.close();
  await setup.backends.main.close();
}
