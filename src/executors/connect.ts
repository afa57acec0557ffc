// An executor that has been set up, as whoever drives a host needs it. It knows of no journal.
import type { ClusterState } from '../cluster/cluster.ts';
import { toClusterState } from '../formats/cluster.ts';
import { parseOutcome } from '../host/input.ts';
import type { Lease } from '../host/lease.ts';
import type { HostOptions } from '../host/options.ts';
import { randomId } from '../lib/random-id.ts';
import { BASH } from '../lib/shell.ts';
import { meantBy } from '../lib/suggest.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import { type Outcome, withFailureStated } from '../model/outcome.ts';
import { about, parse, within } from '../model/schema.ts';
import { maskSecrets } from '../model/secrets.ts';
import type { Task } from '../model/task.ts';
import type { Plugin } from '../plugin/define.ts';
import type { Patch } from '../plugin/patch.ts';
import type { AttemptContext, Backend, ExecutorContext, Feature, NamedExecutor } from './define.ts';
import { Features } from './features.ts';
import { withProof } from './output.ts';
import { watchJob } from './job-state.ts';

/** What a driver says of an attempt. Its `env` goes under the attempt's and the lease's. */
export type DriverContext = Pick<AttemptContext, 'workdir'> &
  Partial<Omit<AttemptContext, 'command' | 'options'>>;

const ignore = (): void => {};

interface ConnectOptions
  extends Pick<HostOptions, 'cluster'>, Pick<ExecutorContext, 'simulated' | 'warn'> {
  /** The default is a new one. */
  readonly runId?: string;
  /** False if no plugin of the user's will patch an attempt. */
  readonly hasPolicy?: boolean;
}

export async function connect(
  executor: NamedExecutor,
  { cluster = {}, runId = randomId(), hasPolicy = true, simulated, warn: tell }: ConnectOptions,
): Promise<ConnectedExecutor> {
  const { name } = executor;
  const said = new Set<string>();
  const warn = (message: string): void => {
    if (!said.has(message)) tell(message);
    said.add(message);
  };
  const described = toClusterState(cluster);
  const context = { runId, cluster: described, simulated, warn };
  let backend: Backend;
  try {
    backend = await executor.setup(context);
  } catch (error) {
    if (error instanceof AllotError) throw error;
    throw invalid(`the executor "${name}" could not be set up: ${messageOf(error)}`);
  }
  const missing = (['start', 'adopt'] as const).find((key) => typeof backend?.[key] !== 'function');
  if (missing)
    throw invalid(`the setup of the executor "${name}" must return a method ${missing}.`);
  if (described.hasTree && backend.cluster !== described)
    warn(`the executor "${name}" has nodes of its own, so only the cluster's meters count.`);
  return new ConnectedExecutor(executor, backend, context, hasPolicy);
}

export class ConnectedExecutor {
  readonly name: string;
  readonly runId: string;
  readonly files: NonNullable<Backend['files']>;
  /** For the host: the executor's nodes, if allot places on them, under the user's meters. */
  readonly cluster: ClusterState;
  readonly fleet: HostOptions['fleet'];
  readonly plugins: Plugin[];
  readonly #executor: NamedExecutor;
  readonly #backend: Backend;
  readonly #features: Features;

  constructor(
    executor: NamedExecutor,
    backend: Backend,
    { runId, cluster: described, warn }: ExecutorContext & { cluster: ClusterState },
    hasPolicy: boolean,
  ) {
    const { files = 'none', cluster = {}, fleet, maxJobs, plugins = [] } = backend;
    this.#executor = executor;
    this.#backend = backend;
    this.name = executor.name;
    this.runId = runId;
    this.files = files;
    this.fleet = fleet;
    this.plugins = [...plugins];

    this.cluster = toClusterState(cluster).under(described);
    this.#features = new Features(this.name, backend, this.cluster.hasTree, warn);
    const jobs = { type: this.name, id: 'jobs' };
    // The root is where a meter is booked, and where it is said to be full.
    if (maxJobs !== undefined)
      for (const one of [this.cluster, this.cluster.root])
        one.declare([{ ...jobs, capacity: maxJobs }]);
    const patch = maxJobs === undefined ? undefined : { consumes: [{ ...jobs, amount: 1 }] };
    const beforeSubmit = (attempt: Attempt): Patch | undefined => this.#refusalOf(attempt) ?? patch;
    // Most local runs have no plugin, and are the quicker for it.
    if (files !== 'local' || patch || hasPolicy || plugins.length > 0)
      this.plugins.push({ name: this.name, enforce: 'post', setup: () => ({ beforeSubmit }) });
  }

  /** Whether attempts go to another system's queue. */
  get isRemote(): boolean {
    return this.files !== 'local';
  }

  /** What it says that it obeys. */
  get supports(): readonly Feature[] {
    return this.#features.supported;
  }

  /** Those of a task's options for this executor that may bear on its result, as they were written. */
  bearingOptionsOf({ executorOptions }: Task): [key: string, value: unknown][] {
    const { neutralOptions = [] } = this.#backend;
    const options = Object.entries(executorOptions?.[this.name] ?? {});
    return options.filter(([key, value]) => value !== undefined && !neutralOptions.includes(key));
  }

  validate(task: Task): void {
    this.#optionsOf(task);
    this.#features.check(task);
    this.#backend.validate?.(task);
  }

  start(attempt: Attempt, lease: Lease, given: DriverContext): Promise<Outcome> {
    return this.#watching(lease, given, (context) => this.#start(attempt, lease, context));
  }

  /** Rejects with `outcome-unknown` if the executor cannot tell what became of the attempt. */
  adopt(attempt: Attempt, lease: Lease, given: DriverContext): Promise<Outcome | undefined> {
    return this.#watching(lease, given, (context) => this.#adopt(attempt, lease, context));
  }

  /** Keeps the lease told of where a remote job stands. */
  async #watching<Result extends Outcome | undefined>(
    lease: Lease,
    given: DriverContext,
    work: (context: DriverContext) => Promise<Result>,
  ): Promise<Result> {
    const watch = this.isRemote ? watchJob(this.name, lease, given.workdir) : undefined;
    const outcome = await work({ ...given, ...watch });
    // A short job may have ended between two of its executor's looks.
    if (outcome && !['cancelled', 'submit-error', 'invalid'].includes(outcome.cause!))
      watch?.onStarted();
    return withProof(lease.attempt, outcome);
  }

  /** If the executor throws once it has a job, that may still run, so it is asked to adopt it. */
  async #start(attempt: Attempt, lease: Lease, given: DriverContext): Promise<Outcome> {
    if (attempt.task.command === undefined)
      throw invalid(`task "${attempt.task.name}" has no command to run.`);
    let nativeId: string | undefined;
    const onSubmitted = (id: string): void => {
      nativeId = String(id);
      given.onSubmitted?.(id);
    };
    const context = this.#contextOf(attempt, lease, { ...given, onSubmitted });
    let outcome: Outcome | undefined;
    try {
      outcome = await this.#backend.start(attempt, lease, context);
    } catch (error) {
      if (nativeId === undefined) throw error;
      outcome = await this.#adopt(attempt, lease, { ...given, nativeId });
      if (!outcome) throw error;
    }
    if (!outcome)
      throw invalid(
        `the executor "${this.name}" gave ${String(outcome)} for an outcome, such as { exitCode: 0 }.`,
      );
    return withFailureStated(outcome);
  }

  async #adopt(attempt: Attempt, lease: Lease, given: DriverContext): Promise<Outcome | undefined> {
    const context = this.#contextOf(attempt, lease, given);
    try {
      const outcome = await this.#backend.adopt(attempt, lease, context);
      if (outcome instanceof Error) throw outcome;
      if (outcome === undefined || outcome === null) return undefined;
      parseOutcome(outcome);
      return withFailureStated(outcome);
    } catch (cause) {
      const said = maskSecrets(messageOf(cause), attempt.env).replace(/\.$/, '');
      const problem = `the executor "${this.name}" cannot tell whether its job still runs: ${said}.`;
      throw new AllotError('outcome-unknown', problem, {}, { cause });
    }
  }

  describe(attempt: Attempt, workdir: string): string | undefined {
    const options = this.#optionsOf(attempt);
    return this.#backend.describe?.(attempt, { command: commandOf(attempt), options, workdir });
  }

  async close(): Promise<void> {
    await this.#backend.close?.();
  }

  /** A task's own options have been validated, but not what plugins made of them. */
  #refusalOf(attempt: Attempt): Patch | undefined {
    try {
      if (attempt.executorOptions !== attempt.task.executorOptions) this.#optionsOf(attempt);
      const reject = this.#features.refusalOf(attempt);
      return reject ? { reject } : undefined;
    } catch (error) {
      return { reject: messageOf(error) };
    }
  }

  #optionsOf({ executorOptions }: Task | Attempt): unknown {
    // Any other key may be another executor's.
    for (const key in executorOptions)
      if (!(this.name in executorOptions) && meantBy(key, [this.name]))
        throw invalid(
          `executorOptions.${key} would not be used. Did you mean "${this.name}"? If it is another executor's, add ${this.name}: {} beside it.`,
        );
    const complain = within(about('executorOptions'), this.name);
    return parse(this.#executor.taskOptions, executorOptions?.[this.name] ?? {}, complain);
  }

  #contextOf(attempt: Attempt, lease: Lease, given: DriverContext): AttemptContext {
    return {
      onSubmitted: ignore,
      onQueued: ignore,
      onStarted: ignore,
      ...given,
      command: commandOf(attempt),
      env: { ...given.env, ...attempt.env, ...lease.env, ALLOT_ATTEMPT_ID: attempt.id },
      options: this.#optionsOf(attempt),
    };
  }
}

/** Empty for an attempt that is adopted only to be stopped, whose task is no longer known. */
function commandOf({ task: { command = [] } }: Attempt): readonly string[] {
  return typeof command === 'string' ? [...BASH, command] : command;
}
