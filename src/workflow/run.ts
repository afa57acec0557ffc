import { localCluster, localLimits } from '../executors/local/cluster.ts';
import { runCommand } from '../executors/local/run-command.ts';
import { onAbort } from '../host/abort.ts';
import { systemClock } from '../host/clock.ts';
import { createHost } from '../host/create.ts';
import type { RunStatus } from '../host/events.ts';
import { consoleWarn, type HostOptions } from '../host/options.ts';
import type { Executor } from '../host/run.ts';
import { AllotError, messageOf } from '../model/errors.ts';
import type { Jobspec } from '../model/jobspec.ts';
import { defined } from '../model/plain.ts';
import type { Task } from '../model/task.ts';
import { Driver } from './driver.ts';
import { JOURNAL_VERSION, type JournalEntry, newFolderName, RunFolder } from './folder.ts';
import type { WorkflowResult, WorkflowTask } from './result.ts';

export interface WorkflowOptions extends HostOptions {
  /** The run folder, which must not hold a run yet. The default is a new one under `allot-runs`. */
  dir?: string;
  /** Cancels the run: kills what runs and starts nothing more. */
  signal?: AbortSignal;
  /** Called as each task gets its final status. */
  onTaskEnd?: (task: WorkflowTask) => void;
}

/** Runs a jobspec's commands on this machine, which is also the cluster unless one is given. */
export async function runWorkflow(
  jobspec: Jobspec,
  options: WorkflowOptions = {},
): Promise<WorkflowResult> {
  const { dir = newFolderName(), signal, onTaskEnd, ...settings } = options;
  const { clock = systemClock, warn = consoleWarn } = settings;
  RunFolder.refuseUsed(dir);
  const cluster = localCluster(settings.cluster);
  for (const limit of localLimits(cluster)) warn(limit);
  const host = await createHost({ name: jobspec.name, ...settings, cluster });
  const folder = new RunFolder(dir);

  let error: AllotError | undefined;
  const note = (entry: JournalEntry): void => {
    try {
      folder.append(entry);
    } catch (thrown) {
      error ??= new AllotError('run-folder', `cannot be written: ${messageOf(thrown)}`, {
        file: dir,
      });
      driver.root.stop('terminate', 'the run folder could not be written');
    }
  };
  const env = { ...process.env, ALLOT_RUN_DIR: folder.dir };
  const execute: Executor = (attempt, lease) => {
    const { id, taskId } = attempt;
    const workdir = folder.newWorkdir(attempt);
    const onStart = (pid: number): void =>
      note({ type: 'start', id, taskId, workdir, pid, time: clock.now() });
    return runCommand(attempt, lease, { workdir, env, onStart });
  };
  const ended = new Map<string, WorkflowTask>();
  const onEnd = (task: WorkflowTask): void => {
    ended.set(task.id, task);
    note({
      type: 'task',
      taskId: task.id,
      status: task.status,
      reason: task.reason ?? task.error?.message,
    });
    onTaskEnd?.(task);
  };
  const bare = await createHost({ cluster, fleet: settings.fleet });
  const misfitOf = (task: Task): Promise<AllotError | undefined> =>
    bare.prepare(task).then(
      () => undefined,
      (misfit: AllotError) => misfit,
    );
  const driver = new Driver({ host, misfitOf, execute, clock, onEnd });
  host.hooks.onStart.tap('journal', (run) =>
    note({ type: 'run', version: JOURNAL_VERSION, ...run }),
  );
  host.hooks.onTrace.tap('journal', (record) => note({ type: 'record', record }));

  const cancel = (): void => driver.root.stop('terminate', 'the run was cancelled');
  if (signal?.aborted) cancel();
  const stopListening = onAbort(signal, cancel);
  await driver.run(jobspec.stages);
  stopListening();
  await bare.close();

  const tasks = jobspec.tasks.map(({ id }) => ended.get(id!)!);
  const status = (): RunStatus => (error ? 'failed' : statusOf(tasks, signal?.aborted ?? false));
  await host.close({ status: status() }).catch((thrown: AllotError) => (error ??= thrown));
  note({ type: 'end', status: status(), time: clock.now() });
  folder.close();
  return defined({ status: status(), dir: folder.dir, tasks, error });
}

function statusOf(tasks: readonly WorkflowTask[], cancelled: boolean): RunStatus {
  const some = (...statuses: WorkflowTask['status'][]): boolean =>
    tasks.some(({ status }) => statuses.includes(status));
  if (cancelled && some('cancelled', 'skipped')) return 'cancelled';
  if (some('failed', 'cancelled')) return 'failed';
  return some('ignored', 'skipped') ? 'incomplete' : 'completed';
}
