// What a run and a dry run share: the options, and all that is settled before the first task.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { ClusterState } from '../cluster/cluster.ts';
import { createDriverHost, type DriverHost } from '../host/host.ts';
import { consoleWarn, type HostOptions } from '../host/options.ts';
import { quoted } from '../lib/shell.ts';
import { CONFIG_FILES } from '../load/define-config.ts';
import type { ExecutorChoice } from '../load/executors.ts';
import { invalid } from '../model/errors.ts';
import type { Jobspec } from '../model/jobspec.ts';
import type { Plugin } from '../plugin/define.ts';
import { refuseLostRows } from './abandoned.ts';
import { type Backends, connectExecutors } from './backends.ts';
import { Claims } from './claims.ts';
import { Fingerprints } from './fingerprints.ts';
import { lastFolder, newFolderName, RunFolder } from './folder.ts';
import { withHiddenIds } from './hidden-ids.ts';
import { hasJournal } from '../history/journal/read.ts';
import type { JournalState } from '../history/journal/state.ts';
import { findImages, onlySizing, sparingLocal } from './images.ts';
import { linkWithoutMadeRows } from './made-rows.ts';
import { OutputPaths, type Source } from './output-paths.ts';
import { type Plan, planResume } from './plan.ts';
import type { WorkflowTask } from './result.ts';
import type { LinkedStage, Step } from './steps.ts';
import { hideSecrets, secretsOf } from '../model/secrets.ts';

/** The options of `runWorkflow`: the host's, and these. */
export interface WorkflowOptions extends Omit<HostOptions, keyof ExecutorChoice>, ExecutorChoice {
  /** The run folder. The default is a new one under `allot-runs`. */
  dir?: string;
  /** Goes on from the journal in `dir`. Without it, a folder that has a journal is refused. */
  resume?: boolean;
  /** On resuming, runs these tasks and their dependents again. Each is a name or a tag, and may hold `*`. */
  rerun?: readonly string[];
  /** Runs all that does not depend on a failure, whatever the policy decides. */
  keepGoing?: boolean;
  /** The file that these options came from, which no output may be. The default is `allot.config.*`. */
  configFile?: string;
  /** Cancels the run: kills what runs and starts nothing more. */
  signal?: AbortSignal;
  /** Called as each task gets its final status. */
  onTaskEnd?: (task: WorkflowTask) => void;
}

export interface SetupOptions extends WorkflowOptions {
  dir: string;
  /** The command line's plugins, which run after the user's and are no part of the policy. */
  ownPlugins?: readonly Plugin[];
}

export interface Setup {
  readonly host: DriverHost;
  readonly hostOptions: HostOptions;
  readonly backends: Backends;
  /** The names of the user's plugins. */
  readonly policy: string[];
  readonly stages: readonly LinkedStage[];
  /** In the order of the jobspec's `tasks`. */
  readonly steps: readonly Step[];
  readonly past: JournalState;
  readonly plan: Plan;
  readonly fingerprints: Fingerprints;
  readonly outputs: OutputPaths;
  readonly claims: Claims;
}

/** The run folder that the options name, if it may be used. */
export function chooseFolder(options: WorkflowOptions): string {
  const { dir, resume = false, rerun = [], warn = consoleWarn } = options;
  if (rerun.length > 0 && !resume)
    throw invalid('--rerun is for a run that exists. Add --resume, and its --dir.');
  if (dir === undefined) {
    if (!resume) return newFolderName();
    const last = lastFolder();
    const hint = last ? ` For the last run here, that is --dir ${quoted(last)}` : '';
    throw invalid(`there is no run to resume. Name its folder with --dir.${hint}`);
  }
  RunFolder.check(dir, resume);
  if (!resume || hasJournal(dir)) return dir;
  if (rerun.length > 0) throw invalid(`--rerun is for a run that exists, and ${dir} holds none.`);
  warn(`${dir} holds no run to resume, so every task is new.`);
  return dir;
}

/** With `simulated`, it is for a dry run. */
export async function setUp(
  jobspec: Jobspec,
  past: JournalState,
  options: SetupOptions,
): Promise<Setup> {
  if (jobspec.refusal) throw invalid(jobspec.refusal);
  // One task may print another's secret, as a gather that reads `succeeded.tsv` does.
  for (const task of jobspec.tasks) hideSecrets(secretsOf(task));
  const backends = await connectExecutors(jobspec, past, options);
  return setUpWith(backends, jobspec, past, options).catch(async (error: unknown) => {
    await backends.main.close();
    throw error;
  });
}

async function setUpWith(
  backends: Backends,
  jobspec: Jobspec,
  past: JournalState,
  options: SetupOptions,
): Promise<Setup> {
  const { dir, resume, rerun = [], keepGoing, signal, ...rest } = options;
  const { onTaskEnd, configFile, ownPlugins = [], ...given } = rest;
  const { cluster, plugins = [], history = [], warn = consoleWarn } = given;
  const { main } = backends;
  // What is remembered holds a resumed run's own records too.
  const journalled = new Set(history.length > 0 ? past.records.map(({ id }) => id) : []);
  const hostOptions = {
    name: jobspec.name,
    processes: [...new Set(jobspec.tasks.map(({ name }) => name))],
    fleet: main.fleet,
    ...given,
    cluster: main.cluster,
    plugins: [...plugins, ...ownPlugins, ...main.plugins],
    history: [...history.filter(({ id }) => !journalled.has(id)), ...past.records],
    resumed: past.run !== undefined,
  };

  const fingerprints = new Fingerprints(dir, main, jobspec.dir);
  const written = withHiddenIds(jobspec.stages, past);
  const { stages, steps } = linkWithoutMadeRows(written, past, fingerprints.dir);
  const claims = new Claims(fingerprints.dir, dir, steps, past);
  const takesImages = main.supports.includes('image');
  const choosers = takesImages ? [...plugins, ...main.plugins.map(onlySizing)] : [];
  const images = await findImages(steps, past, { ...hostOptions, plugins: choosers }, main.name);
  const plan = planResume(steps, past, fingerprints, claims, rerun, images);
  const outputs = new OutputPaths(
    fingerprints.dir,
    dir,
    sourcesOf(jobspec, configFile),
    past.outputs,
  );
  outputs.checkAll(steps, (step) => !plan.kept.get(step)?.ended);
  // `allot cancel` has no steps.
  if (steps.length > 0) refuseLostRows(plan.abandoned, dir, { fingerprints, outputs, claims });
  const willWrite = steps.some((step) => step.stage.outputs && !plan.kept.get(step)?.ended);
  if (willWrite && !options.simulated) await claims.take(warn);
  if (plan.warning) warn(plan.warning);
  const policy = plugins.map(({ name }) => name);
  const dropped = past.run?.plugins?.filter((name) => !policy.includes(name)) ?? [];
  if (dropped.length > 0 && steps.length > 0)
    warn(`the run goes on without plugins that it had before: ${dropped.join(', ')}.`);
  const { drains, isElastic } = main.cluster;
  const host = await createDriverHost(
    {
      ...hostOptions,
      plugins: takesImages
        ? sparingLocal(hostOptions.plugins, main.plugins, steps)
        : hostOptions.plugins,
    },
    main.name,
    past.first ? undefined : main.runId,
  );
  // Whoever has the cluster, or has drained it, may yet make room, while the process has anything to do.
  const mayChange = (): boolean =>
    cluster instanceof ClusterState || isElastic || main.cluster.drains !== drains;
  host.failWhenStuck((callback) => (mayChange() ? beforeExit : afterPendingWork)(callback));
  return {
    host,
    hostOptions,
    backends,
    policy,
    stages,
    steps: stepsIn(stages),
    past,
    plan,
    fingerprints,
    outputs,
    claims,
  };
}

function sourcesOf({ file, dir = '', sheets = [] }: Jobspec, configFile?: string): Source[] {
  const configs = configFile === undefined ? CONFIG_FILES : [configFile];
  const sources: Source[] = [
    ...(file === undefined ? [] : [[file, 'the jobspec'] as const]),
    ...configs.map((config): Source => [resolve(config), `the config ${config}`]),
    ...sheets.map(({ path }): Source => [resolve(dir, path), `the sheet ${path}`]),
  ];
  // The path of a glob names no file.
  return sources.filter(([path]) => existsSync(path));
}

function beforeExit(callback: () => void): () => void {
  // The process goes on only if the listener gives it something more to wait for.
  const listener = (): void => void setImmediate(callback);
  process.once('beforeExit', listener);
  return () => void process.off('beforeExit', listener);
}

/** The second turn of the event loop comes after that in which ready groups are submitted. */
function afterPendingWork(callback: () => void): () => void {
  let turn = setImmediate(() => (turn = setImmediate(callback)));
  return () => clearImmediate(turn);
}

function stepsIn(stages: readonly LinkedStage[]): Step[] {
  return stages.flatMap(({ stage, steps, inner }) => ('group' in stage ? stepsIn(inner) : steps));
}
