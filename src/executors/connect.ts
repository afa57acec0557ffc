// An executor that has been set up, as whoever drives a host needs it. It knows of no journal.
import type { ClusterState } from '../cluster/cluster.ts';
import { toClusterState } from '../formats/cluster.ts';
import type { Lease } from '../host/lease.ts';
import type { HostOptions } from '../host/options.ts';
import { BASH } from '../lib/shell.ts';
import { meantBy } from '../lib/suggest.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import type { Outcome } from '../model/outcome.ts';
import { about, parse, within } from '../model/schema.ts';
import type { Task } from '../model/task.ts';
import type { Plugin } from '../plugin/define.ts';
import type { Patch } from '../plugin/patch.ts';
import type { AttemptContext, Backend, ExecutorContext, NamedExecutor } from './define.ts';

/** What a driver says of an attempt. Its `env` goes under the attempt's and the lease's. */
export type DriverContext = Pick<AttemptContext, 'workdir'> &
  Partial<Omit<AttemptContext, 'command' | 'options'>>;

const ignore = (): void => {};

export async function connect(
  executor: NamedExecutor,
  {
    cluster = {},
    simulated,
    warn: tell,
  }: Pick<HostOptions, 'cluster'> & Omit<ExecutorContext, 'cluster'>,
): Promise<Connection> {
  const { name } = executor;
  const said = new Set<string>();
  const warn = (message: string): void => {
    if (!said.has(message)) tell(message);
    said.add(message);
  };
  const described = toClusterState(cluster);
  let backend: Backend;
  try {
    backend = await executor.setup({ cluster: described, simulated, warn });
  } catch (error) {
    if (error instanceof AllotError) throw error;
    throw invalid(`the executor "${name}" could not be set up: ${messageOf(error)}`);
  }
  const missing = (['start', 'adopt'] as const).find((key) => typeof backend?.[key] !== 'function');
  if (missing)
    throw invalid(`the setup of the executor "${name}" must return a method ${missing}.`);
  if (described.hasTree && backend.cluster !== described)
    warn(`the executor "${name}" has nodes of its own, so only the cluster's meters count.`);
  return new Connection(executor, backend, described, warn);
}

export class Connection {
  readonly name: string;
  readonly files: NonNullable<Backend['files']>;
  /** For the host: the executor's nodes, if allot places on them, under the user's meters. */
  readonly cluster: ClusterState;
  readonly fleet: HostOptions['fleet'];
  readonly plugins: Plugin[];
  readonly #executor: NamedExecutor;
  readonly #backend: Backend;
  readonly #warn: (message: string) => void;

  constructor(
    executor: NamedExecutor,
    backend: Backend,
    described: ClusterState,
    warn: (message: string) => void,
  ) {
    const { files = 'none', cluster = {}, fleet, maxJobs, plugins = [] } = backend;
    this.#executor = executor;
    this.#backend = backend;
    this.#warn = warn;
    this.name = executor.name;
    this.files = files;
    this.fleet = fleet;
    this.plugins = [...plugins];

    this.cluster = toClusterState(cluster).under(described);
    const jobs = { type: this.name, id: 'jobs' };
    // The root is where a meter is booked, and where it is said to be full.
    if (maxJobs !== undefined)
      for (const one of [this.cluster, this.cluster.root])
        one.declare([{ ...jobs, capacity: maxJobs }]);
    const patch = maxJobs === undefined ? undefined : { consumes: [{ ...jobs, amount: 1 }] };
    const beforeSubmit = (attempt: Attempt): Patch | undefined => this.#refusalOf(attempt) ?? patch;
    // Most local runs have no plugin, and are the quicker for it.
    if (files !== 'local' || patch)
      this.plugins.push({ name: this.name, enforce: 'post', setup: () => ({ beforeSubmit }) });
  }

  validate(task: Task): void {
    this.#optionsOf(task);
    this.#backend.validate?.(task);
  }

  start(attempt: Attempt, lease: Lease, given: DriverContext): Promise<Outcome> {
    if (attempt.task.command === undefined)
      throw invalid(`task "${attempt.task.name}" has no command to run.`);
    return this.#backend.start(attempt, lease, this.#contextOf(attempt, lease, given));
  }

  adopt(attempt: Attempt, lease: Lease, given: DriverContext): Promise<Outcome | undefined> {
    return this.#backend.adopt(attempt, lease, this.#contextOf(attempt, lease, given));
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
      return undefined;
    } catch (error) {
      return { reject: messageOf(error) };
    }
  }

  #optionsOf({ executorOptions }: Task | Attempt): unknown {
    // Any other key may be another executor's.
    for (const key in executorOptions)
      if (key !== this.name && meantBy(key, [this.name]))
        this.#warn(`executorOptions.${key} is not used. Did you mean "${this.name}"?`);
    const complain = within(about('executorOptions'), this.name);
    return parse(this.#executor.taskOptions, executorOptions?.[this.name] ?? {}, complain);
  }

  #contextOf(attempt: Attempt, lease: Lease, given: DriverContext): AttemptContext {
    return {
      onSubmitted: ignore,
      onQueued: ignore,
      onStarted: ignore,
      onAllEnded: ignore,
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
