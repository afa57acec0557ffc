// Chooses a run's executor, and refuses what that cannot run before anything starts.
import { connect, type ConnectedExecutor } from '../executors/connect.ts';
import { isExecutor } from '../executors/define.ts';
import { consoleWarn, type HostOptions } from '../host/options.ts';
import { counted } from '../lib/counted.ts';
import {
  type ExecutorChoice,
  type ExecutorSource,
  isBundled,
  loadExecutor,
  LOCAL,
  sourceOf,
} from '../load/executors.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import type { Jobspec, Stage } from '../model/jobspec.ts';
import { isSecretName } from '../model/secret-rules.ts';
import { maskSecrets } from '../model/secrets.ts';
import type { Task } from '../model/task.ts';
import type { JournalState } from '../history/journal/state.ts';

/** The executor of a run, and this machine, where `local` tasks run under any executor. */
export interface Backends {
  readonly main: ConnectedExecutor;
  readonly local: ConnectedExecutor;
  /** How a later driver can load `main`, unless that would put a secret in the journal. */
  readonly source?: ExecutorSource;
}

type Options = ExecutorChoice & Pick<HostOptions, 'cluster' | 'plugins' | 'simulated' | 'warn'>;

/** A run that is resumed keeps its executor, unless another is named. */
export async function connectExecutors(
  jobspec: Jobspec,
  past: JournalState,
  options: Options,
): Promise<Backends> {
  const { executor: chosen = executorOf(past), cluster, simulated = false } = options;
  const { warn = consoleWarn } = options;
  const executor = await loadExecutor({ ...options, executor: chosen });
  const source = isExecutor(chosen) ? undefined : sourceOf(chosen);
  const isLocal = source?.name === LOCAL;
  if (executor.name === LOCAL && !isLocal)
    throw invalid(`"${LOCAL}" is the name of allot's own executor. Give yours another.`);

  const others = [...past.open.values()]
    .map(({ start }) => start.executor)
    .filter((name) => name !== LOCAL && name !== executor.name);
  if (others.length > 0)
    throw invalid(
      `this run may still have ${counted(others.length, 'job')} on the executor "${others[0]}". Resume it with that one.`,
    );

  const hasPolicy = Boolean(options.plugins?.length);
  const main = await connect(executor, {
    runId: past.first?.id,
    hasPolicy,
    cluster,
    simulated,
    warn,
  });
  try {
    for (const stage of jobspec.stages) checkStage(stage, main, jobspec.dir);
  } catch (error) {
    await main.close();
    throw error;
  }
  // A `local` task books nothing, so this machine need not be looked at.
  const unbooked = { cluster: { resources: { type: 'core' } }, simulated, warn };
  const local = isLocal ? main : await connect(await loadExecutor({}), unbooked);
  return { main, local, source: source && holdsNoSecret(source) ? source : undefined };
}

function executorOf({ run }: JournalState): string | ExecutorSource {
  const { executor = LOCAL, executorSource } = run ?? {};
  if (executorSource ?? isBundled(executor)) return executorSource ?? executor;
  throw invalid(
    `this run's executor is "${executor}", which was given in code or with a secret. Name it again, with --executor or in a config.`,
  );
}

function holdsNoSecret(source: ExecutorSource): boolean {
  const text = JSON.stringify(source);
  const hasSecretKey = [...text.matchAll(/"([^"]+)":/g)].some(([, key]) => isSecretName(key!));
  return !hasSecretKey && maskSecrets(source) === source;
}

function checkStage(stage: Stage, main: ConnectedExecutor, dir?: string): void {
  if ('group' in stage) {
    if (main.cluster.hasTree) return stage.stages.forEach((inner) => checkStage(inner, main, dir));
    throw invalid(
      `group "${stage.name}": the executor "${main.name}" cannot hold one allocation for several tasks. Give each of them resources of its own.`,
    );
  }
  try {
    if (stage.local) return checkLocal(stage.tasks[0]!);
    const field = (['inputs', 'outputs'] as const).find((one) => stage[one]?.length);
    if (field && main.files === 'none')
      throw invalid(
        `its ${field} cannot be used, since jobs on the executor "${main.name}" do not see this machine's files. Have the command fetch and store them.`,
      );
    // The tasks of a stage differ only in their rows.
    const task = stage.tasks[0]!;
    if (task.cwd !== undefined && task.cwd !== dir && main.files === 'none')
      throw invalid(
        `its cwd would be ignored, since it is a folder of this machine, which jobs on the executor "${main.name}" do not see. Have the command change its folder.`,
      );
    main.validate(task);
  } catch (error) {
    const code = error instanceof AllotError ? error.code : 'invalid-input';
    throw new AllotError(code, `task "${stage.name}": ${messageOf(error)}`);
  }
}

function checkLocal({ image, requires }: Task): void {
  const field = image === undefined ? requires?.length && 'requires' : 'image';
  if (field)
    throw invalid(
      `its ${field} would be ignored, since a local task runs on this machine as it is. Remove ${field}, or local.`,
    );
}
