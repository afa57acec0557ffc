// Runs attempts through a backend, and journals each before it starts, so that none is lost in a crash.
import { writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { Backend, AttemptContext } from '../executors/backend.ts';
import { onAbort } from '../lib/abort.ts';
import type { Lease } from '../host/lease.ts';
import type { Attempt } from '../model/attempt.ts';
import { invalid } from '../model/errors.ts';
import type { Outcome } from '../model/outcome.ts';
import { createSecretFinder, masked } from '../model/secrets.ts';
import { titleOf } from '../model/task.ts';
import { SCRIPT, scriptOf } from './attempt-script.ts';
import type { Backends } from './backends.ts';
import { DependencyLists } from './dependency-lists.ts';
import type { Entry } from './entries.ts';
import type { Fingerprints } from './fingerprints.ts';
import { type RunFolder, workdirFor } from './folder.ts';
import { measureInputs } from './inputs.ts';
import type { OpenAttempt } from './journal-state.ts';
import type { Step } from './steps.ts';

export class Runner {
  readonly #folder: RunFolder;
  readonly #backends: Backends;
  readonly #fingerprints: Fingerprints;
  readonly #warn: (message: string) => void;
  readonly #secretsOf = createSecretFinder();
  readonly #lists: DependencyLists;
  #starts: number;

  constructor(
    folder: RunFolder,
    backends: Backends,
    fingerprints: Fingerprints,
    warn: (message: string) => void,
  ) {
    this.#folder = folder;
    this.#backends = backends;
    this.#fingerprints = fingerprints;
    this.#warn = warn;
    this.#lists = new DependencyLists(fingerprints.completedBy);
    this.#starts = folder.past.starts;
  }

  async start(step: Step, attempt: Attempt, lease: Lease): Promise<Outcome> {
    const inputs = measureInputs(step, this.#fingerprints.dir);
    const { task, failures, env, alternatives, ...sizing } = attempt;
    const secrets = this.#secretsOf(attempt);
    const { name, tag, row, reasons } = masked(
      { name: task.name, tag: task.tag, row: step.row, reasons: sizing.reasons },
      secrets,
    );
    const executor = step.stage.local ? 'local' : this.#backends.executor;
    const start: Entry<'start'> = {
      type: 'start',
      name,
      tag,
      row,
      attempt: { ...sizing, reasons },
      units: lease.allocation.units,
      fingerprint: this.#fingerprints.of(step, inputs),
      executor,
      workdir: workdirFor(++this.#starts, titleOf({ name, tag })),
      time: Date.now(),
    };
    // A job outlives this machine, and a command here does not.
    if (!this.#folder.append(start, executor !== 'local'))
      return givenUp(lease, 'it could not be journalled.');
    if (inputs?.problem) throw invalid(inputs.problem);
    try {
      const workdir = this.#folder.makeWorkdir(start.workdir);
      const told = { ALLOT_RUN_DIR: this.#folder.dir, ...this.#lists.write(step, workdir) };
      const script = scriptOf(attempt, { ...told, ...env, ...ownVariables(lease) }, secrets);
      writeFileSync(join(workdir, SCRIPT), script, { mode: 0o700 });
      return await this.#following(start, lease, (backend, context) =>
        backend.start(attempt, lease, { ...context, env: told }),
      );
    } catch (error) {
      if (!this.#folder.failFor(error)) throw error;
      return givenUp(lease, 'its folder could not be written.');
    }
  }

  /** An attempt that left no result is cancelled, which spends no retry. */
  async adopt(
    { start, nativeId, isStopping, hostname: ranOn }: OpenAttempt,
    attempt: Attempt,
    lease: Lease,
  ): Promise<Outcome> {
    if (isStopping) lease.cancel();
    const outcome = await this.#following(start, lease, (backend, context) =>
      backend.adopt(attempt, lease, { ...context, nativeId }),
    );
    if (outcome) return outcome;
    if (start.executor === 'local' && ranOn !== hostname())
      this.#warn(
        `${titleOf(start)} was started on ${ranOn}, and is taken as lost. If it still runs there, stop it.`,
      );
    return givenUp(lease, 'it was lost, or had not started, when its driver ended.');
  }

  async #following<Result>(
    start: Entry<'start'>,
    { signal }: Lease,
    work: (backend: Backend, context: AttemptContext) => Promise<Result>,
  ): Promise<Result> {
    const { id } = start.attempt;
    const folder = this.#folder;
    const stop = (): void => void folder.append({ type: 'stop', id });
    if (signal.aborted) stop();
    const stopListening = onAbort(signal, stop);
    try {
      return await work(start.executor === 'local' ? this.#backends.local : this.#backends.main, {
        workdir: join(folder.dir, start.workdir),
        env: {},
        onSubmitted: (nativeId) => folder.append({ type: 'submitted', id, nativeId }),
        onAllEnded: () => {},
      });
    } finally {
      stopListening();
    }
  }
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
