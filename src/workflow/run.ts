import type { WithPluginList } from '../plugin/define.ts';
import { toPlugins } from '../plugin/install.ts';
import { hostname } from 'node:os';
import { relative } from 'node:path';
import { rememberedIn } from '../history/remember.ts';
import { onAbort } from '../lib/abort.ts';
import type { RunStatus } from '../plugin/events.ts';
import { consoleWarn } from '../host/options.ts';
import type { AllotError } from '../model/errors.ts';
import { groupBy } from '../lib/group-by.ts';
import type { Jobspec } from '../model/jobspec.ts';
import { defined } from '../lib/plain.ts';
import { Driver } from './driver.ts';
import { JOURNAL_VERSION } from '../history/journal/entries.ts';
import { RunFolder } from './folder.ts';
import { bytesOf, findKeptFiles } from './kept-files.ts';
import { realPathOf } from '../load/paths.ts';
import type { WorkflowResult, WorkflowTask } from './result.ts';
import { Runner } from './runner.ts';
import {
  chooseFolder,
  type Setup,
  setUp,
  type SetupOptions,
  type WorkflowOptions,
} from './setup.ts';

/** Runs a jobspec's commands, through an executor, or goes on with a run that was begun. */
export async function runWorkflow(
  jobspec: Jobspec,
  options: WithPluginList<WorkflowOptions> = {},
): Promise<WorkflowResult> {
  return runWithPlugins(jobspec, { ...options, plugins: toPlugins(options.plugins) }, []);
}

export async function runWithPlugins(
  jobspec: Jobspec,
  options: WorkflowOptions,
  ownPlugins: SetupOptions['ownPlugins'],
): Promise<WorkflowResult> {
  const folder = await RunFolder.open(chooseFolder(options), options.resume ?? false);
  try {
    const setup = await setUp(jobspec, folder.past, { ...options, dir: folder.dir, ownPlugins });
    const signal = AbortSignal.any([folder.cancelled, options.signal ?? folder.cancelled]);
    return await drive(setup, folder, { ...options, signal }).finally(() =>
      setup.backends.main.close(),
    );
  } finally {
    folder.close();
  }
}

export async function drive(
  setup: Setup,
  folder: RunFolder,
  options: WorkflowOptions,
): Promise<WorkflowResult> {
  const { host, stages, steps } = setup;
  const { signal, keepGoing = false, onTaskEnd, warn = consoleWarn } = options;
  const runner = new Runner(folder, setup, warn);
  const driver = new Driver({
    ...setup,
    attempts: runner,
    keepGoing,
    onGroup: (entry) => folder.append(entry),
    onEnd(task) {
      const { id: taskId, name, tag, status, reason = task.error?.message } = task;
      // The row of a task that has completed is on its start.
      const row = status === 'completed' ? undefined : task.row;
      if (!task.cached) folder.append({ type: 'task', taskId, name, tag, row, status, reason });
      onTaskEnd?.(task);
    },
  });
  // What runs is left to end, and so to write its exit status for a resume to collect.
  folder.onError = ({ message }) => {
    warn(`nothing more will start. ${message}`);
    driver.root.stop('finish', 'the run folder could not be written');
  };
  journalFrom(setup, folder);

  const cancel = (): void => driver.root.stop('terminate', 'the run was cancelled');
  const stopListening = onAbort(signal, cancel);
  await driver.run(stages);
  stopListening();
  setup.claims.release();

  const tasks = steps.map((step) => driver.ends.get(step)!);
  let exportError: AllotError | undefined;
  const status = (): RunStatus =>
    (folder.error ?? exportError) ? 'failed' : statusOf(tasks, signal?.aborted ?? false);
  await host.close({ status: status() }).catch((thrown: AllotError) => (exportError = thrown));
  folder.end(status());
  const kept = findKeptFiles(setup.fingerprints.dir, [...setup.past.starts, ...runner.displacing]);
  const setAside = kept.length > 0 ? { files: kept.length, bytes: bytesOf(kept) } : undefined;
  return defined({
    status: status(),
    dir: folder.dir,
    tasks,
    setAside,
    error: folder.error ?? exportError,
  });
}

/** Journals the host's start and its records. */
function journalFrom(
  {
    host,
    backends: { main, source },
    steps,
    past,
    plan,
    policy,
    fingerprints,
    claims,
    hostOptions,
  }: Setup,
  folder: RunFolder,
): void {
  const tasks = [...groupBy(steps, ({ task }) => task.name)].map(([name, same]) => ({
    name,
    count: same.length,
    cached: same.filter((step) => plan.kept.get(step)?.ended).length,
  }));
  const afresh = [...plan.reasons]
    .filter(([{ task }]) => past.tasks.has(task.id!))
    .map(([{ task }, reason]) => ({ taskId: task.id!, reason }));
  const remembered = rememberedIn(hostOptions.plugins ?? []);
  host.hooks.onStart.tap('journal', ({ processes, ...run }) => {
    folder.append({
      type: 'run',
      version: JOURNAL_VERSION,
      ...run,
      executor: main.name,
      executorSource: source,
      hostname: hostname(),
      dir: folder.dir,
      remember: remembered && relative(folder.dir, remembered),
      tasks,
      plugins: policy,
      replaced: [...plan.replaced],
      afresh,
      removed: [...plan.removed],
      claims: claims.id,
      project: relative(realPathOf(folder.dir), realPathOf(fingerprints.dir)),
    });
  });

  host.onRecord((record, { action, failures }) => {
    const isRetried = record.status === 'FAILED' && action === 'retry';
    const retried = isRetried ? { ...failures.at(-1)!, message: undefined } : undefined;
    folder.append({ type: 'record', record, failure: retried });
  });
}

function statusOf(tasks: readonly WorkflowTask[], cancelled: boolean): RunStatus {
  const some = (...statuses: WorkflowTask['status'][]): boolean =>
    tasks.some(({ status }) => statuses.includes(status));
  if (cancelled && some('cancelled', 'skipped')) return 'cancelled';
  if (some('failed', 'cancelled')) return 'failed';
  if (some('ignored')) return 'incomplete';
  // With no failure to blame, a task was skipped because the run or its group was stopped.
  return some('skipped') ? 'failed' : 'completed';
}
