// Runs attempts through a backend, and journals each before it starts, so that none is lost in a crash.
import { existsSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { ConnectedExecutor, DriverContext } from '../executors/connect.ts';
import { withExecute } from '../executors/private-files.ts';
import { threadVariables } from '../executors/threads.ts';
import { lastWordsIn } from '../executors/workdir.ts';
import { onAbort } from '../lib/abort.ts';
import type { Lease } from '../host/lease.ts';
import type { Attempt } from '../model/attempt.ts';
import { invalid, messageOf } from '../model/errors.ts';
import type { Outcome } from '../model/outcome.ts';
import { hideSecrets, masked, secretsOf } from '../model/secrets.ts';
import { titleOf } from '../model/task.ts';
import { leftBy } from './abandoned.ts';
import { checkIsLost, withRealOptions, withWaysOut } from './adoption.ts';
import { SCRIPT, scriptOf } from './attempt-script.ts';
import { DependencyLists } from './dependency-lists.ts';
import { EmptyInputs } from './empty-inputs.ts';
import type { Entry } from '../history/journal/entries.ts';
import { type RunFolder, shortestPath, workdirFor } from './folder.ts';
import type { Inputs } from './inputs.ts';
import type { OpenAttempt, TaskHistory } from '../history/journal/state.ts';
import { KeptFolders } from './kept.ts';
import { awaitOutputs } from './output-files.ts';
import { outputsOf } from './output-paths.ts';
import { isPresent, pathFrom } from '../load/paths.ts';
import type { Setup } from './setup.ts';
import { type Step, stepsBefore } from './steps.ts';

/** How long the outputs of a job on another machine may take to show up here. */
const REMOTE_LATENCY = 5000;

export class Runner {
  /** The attempts of this driver that have set something aside. */
  readonly displacing: Set<Entry<'start'>> = new Set();
  readonly #folder: RunFolder;
  readonly #setup: Setup;
  readonly #warn: (message: string) => void;
  readonly #lists: DependencyLists;
  readonly #emptyInputs: EmptyInputs;
  readonly #kept: KeptFolders;
  /** The steps after whose failure another still runs, and could take what they left for results. */
  readonly #gathered: ReadonlySet<Step>;
  /** By a task's id, where what stood at its outputs is kept. */
  readonly #keptAside = new Map<string, string[]>();
  #starts: number;

  constructor(folder: RunFolder, setup: Setup, warn: (message: string) => void) {
    this.#folder = folder;
    this.#setup = setup;
    this.#warn = warn;
    this.#lists = new DependencyLists(setup.fingerprints.completedBy);
    this.#emptyInputs = new EmptyInputs(setup);
    this.#kept = new KeptFolders(setup.fingerprints.dir);
    this.#gathered = stepsBefore(setup.steps.filter(({ stage }) => stage.allowFailed));
    this.#starts = folder.past.lastWorkdir;
  }

  async start(step: Step, attempt: Attempt, lease: Lease): Promise<Outcome> {
    hideSecrets(secretsOf(attempt));
    const inputs = this.#setup.fingerprints.inputs.take(step);
    const start = this.#entryFor(step, attempt, lease, inputs);
    // A remote job survives a power cut here, so its entry must too.
    if (!this.#folder.append(start, this.#backendOf(start).files !== 'local'))
      return givenUp(lease, 'it could not be journalled.');
    const problem = this.#emptyInputs.check(step, start, inputs);
    if (problem) throw invalid(problem);
    const paths = this.#setup.outputs.claim(step, inputs);

    try {
      const env = this.#prepareWorkdir(step, attempt, lease, start.workdir);
      this.#setup.claims.note(attempt.id, paths);
      if (start.keptIn) this.#setAside(start, start.keptIn, paths);
      const outcome = await this.#following(start, lease, (backend, context) =>
        backend.start(attempt, lease, { ...context, env }),
      );
      return await this.#judge(step, start, outcome);
    } catch (error) {
      if (!this.#folder.failFor(error)) throw error;
      return givenUp(lease, 'its folder could not be written.');
    }
  }

  /** An attempt that left no result is cancelled, which spends no retry. */
  async adopt(open: OpenAttempt, attempt: Attempt, lease: Lease): Promise<Outcome> {
    const { start, nativeId, isStopping, hostname: ranOn } = open;
    if (isStopping) lease.cancel();
    const outcome = await this.#following(start, lease, async (backend, context) => {
      const real = await withRealOptions(attempt, this.#setup.host);
      hideSecrets(secretsOf(real));
      const found = await backend.adopt(real, lease, { ...context, nativeId });
      if (!found && backend.files === 'local') checkIsLost(open, this.#folder.dir);
      return found;
    });
    const step = this.#setup.plan.adopted.get(open);
    if (outcome) return step ? this.#judge(step, start, outcome) : outcome;
    if (this.#backendOf(start).files === 'local' && ranOn !== hostname())
      this.#warn(
        `${titleOf(start)} was started on ${ranOn}, and is taken as lost. If it still runs there, stop it.`,
      );
    return givenUp(lease, 'it was lost, or had not started, when its driver ended.');
  }

  abandon(task: TaskHistory): void {
    const { start } = task;
    const paths = leftBy(task, this.#setup);
    if (paths.length === 0) return;
    const leftIn = (start.leftIn ??= this.#kept.nextFor(start));
    if (!this.#folder.append({ type: 'abandoned', taskId: start.attempt.taskId, leftIn })) return;
    this.#setAside(start, leftIn, paths);
    this.#setup.fingerprints.inputs.forget();
  }

  #backendFor({ stage }: Step): ConnectedExecutor {
    return this.#setup.backends[stage.local ? 'local' : 'main'];
  }

  #backendOf({ executor }: Entry<'start'>): ConnectedExecutor {
    const { main, local } = this.#setup.backends;
    return executor === main.name ? main : local;
  }

  #entryFor(step: Step, attempt: Attempt, lease: Lease, inputs?: Inputs): Entry<'start'> {
    const { task, failures, env, alternatives, ...sizing } = attempt;
    const outputs = step.stage.outputs && outputsOf(step);
    const fingerprint = this.#setup.fingerprints.of(step, attempt.image, inputs);
    const paths = outputs?.map((output) => pathFrom(this.#setup.fingerprints.dir, output));
    return {
      type: 'start',
      name: task.name,
      tag: task.tag,
      row: step.row,
      outputs,
      labels: task.labels,
      keptIn: paths?.some(isPresent) ? this.#kept.nextFor(step) : undefined,
      leftIn: paths && this.#gathered.has(step) ? this.#kept.nextFor(step) : undefined,
      inputSize: task.inputSize,
      attempt: sizing,
      units: lease.allocation.units,
      fingerprint,
      inputs: this.#emptyInputs.digestsFor(step, fingerprint, inputs),
      executor: this.#backendFor(step).name,
      workdir: workdirFor(++this.#starts, masked(titleOf(task))),
      time: Date.now(),
    };
  }

  /** Gives what the command is told of the run. */
  #prepareWorkdir(
    step: Step,
    attempt: Attempt,
    lease: Lease,
    name: string,
  ): Record<string, string> {
    const workdir = this.#folder.makeWorkdir(name);
    const own = ownVariables(lease);
    const env = {
      ...(this.#backendFor(step).files !== 'none' && {
        ALLOT_RUN_DIR: this.#folder.dir,
        ...this.#lists.write(step, workdir),
      }),
      ...(step.stage.limitThreads && threadVariables(own.ALLOT_CPUS!)),
    };
    const script = scriptOf(attempt, { ...env, ...attempt.env, ...own });
    const file = join(workdir, SCRIPT);
    writeFileSync(file, script, { mode: withExecute(this.#folder.mode) });
    return env;
  }

  #setAside(start: Entry<'start'>, folder: string, paths: readonly string[]): void {
    const { taskId } = start.attempt;
    this.displacing.add(start);
    // A folder goes before an output within it, which then moves with it.
    for (const path of paths.toSorted()) {
      const kept = this.#kept.setAside(path, folder);
      if (!kept) continue;
      const [from, to] = [path, kept].map(shortestPath);
      const age = folder === start.leftIn ? 'unfinished' : 'earlier';
      const note = masked(`the ${age} ${from} is kept as ${to}`);
      this.#keptAside.set(taskId, [...(this.#keptAside.get(taskId) ?? []), `allot: ${note}`]);
      this.#warn(note);
    }
  }

  /** A command that exits 0 without its outputs has failed. */
  async #judge(step: Step, start: Entry<'start'>, outcome: Outcome): Promise<Outcome> {
    if (!step.stage.outputs) return outcome;
    const fail = (...lines: (string | undefined)[]): Outcome => {
      this.#clearAway(step, start);
      const kept = this.#keptAside.get(start.attempt.taskId) ?? [];
      return { ...outcome, message: [...lines, ...kept].filter(Boolean).join('\n') || undefined };
    };
    if (isFailure(outcome)) return fail(outcome.message);
    const { dir } = this.#setup.fingerprints;
    const latency = this.#backendOf(start).files === 'local' ? 0 : REMOTE_LATENCY;
    const missing = await awaitOutputs(outputsOf(step), dir, latency);
    // A project that was renamed has taken its outputs along. A resume looks for them there.
    if (missing.length === 0 || !existsSync(dir)) return outcome;
    const problem = `allot: it exited 0 without making ${missing.join(', ')}`;
    const said = outcome.workdir && lastWordsIn(outcome.workdir);
    return { ...fail(said, problem), cause: 'error' };
  }

  /** Once another driver has the run, what is at the outputs may be its work. */
  #clearAway(step: Step, start: Entry<'start'>): void {
    if (!start.leftIn || !this.#folder.isHeld) return;
    try {
      this.#setAside(start, start.leftIn, this.#setup.outputs.claim(step));
    } catch (error) {
      // The attempt's own failure is what the policy must hear of.
      this.#warn(messageOf(error));
    }
  }

  async #following<Result extends Outcome | undefined>(
    start: Entry<'start'>,
    lease: Lease,
    work: (backend: ConnectedExecutor, context: DriverContext) => Promise<Result>,
  ): Promise<Result> {
    const { id } = start.attempt;
    const folder = this.#folder;
    const stopListening = onAbort(lease.signal, () => folder.append({ type: 'stop', id }));
    try {
      return await work(this.#backendOf(start), {
        workdir: join(folder.dir, start.workdir),
        onSubmitted: (nativeId) =>
          folder.append({ type: 'submitted', id, nativeId: String(nativeId) }),
      });
    } catch (error) {
      throw withWaysOut(error, start);
    } finally {
      stopListening();
    }
  }
}

function isFailure({ exitCode, signal, cause }: Outcome): boolean {
  return Boolean(exitCode) || Boolean(signal) || cause !== undefined;
}

/** The devices are left out, since by hand they may be another task's. */
function ownVariables({ env }: Lease): Record<string, string> {
  const { CUDA_VISIBLE_DEVICES, ...rest } = env;
  return rest;
}

/** No time is counted against it, since none is known. */
function givenUp(lease: Lease, message: string): Outcome {
  lease.cancel();
  return { cause: 'cancelled', message };
}
