// Runs each attempt as one Slurm job, or as one element of a job array.
import type { Cluster } from '../../cluster/api.ts';
import type { Lease } from '../../host/lease.ts';
import { quoted } from '../../lib/shell.ts';
import { resize, SHARED_NODE } from '../../model/amounts.ts';
import type { Attempt } from '../../model/attempt.ts';
import { invalid } from '../../model/errors.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { Task } from '../../model/task.ts';
import { asList } from '../../model/terms.ts';
import type { Plugin } from '../../plugin/define.ts';
import type { AttemptContext, Backend, ExecutorContext } from '../define.ts';
import { markedWith } from '../local/processes.ts';
import { preventStart } from '../workdir.ts';
import { Avoidance } from './avoidance.ts';
import { constraintsOf } from './constraints.ts';
import { unstarted } from './ending.ts';
import { flagsFor } from './flags.ts';
import { collect, follow, type Followed } from './follow.ts';
import { type Job, Jobs } from './jobs.ts';
import { layoutOf } from './layout.ts';
import { jobOf, namingFlags } from './naming.ts';
import { type JobOptions, mergeOptions, type SlurmSettings } from './options.ts';
import { sizingPlugin } from './plugin.ts';
import { refuseSbatchLines } from './sbatch-lines.ts';
import { partFor } from './script.ts';
import type { SlurmSite } from './site.ts';
import { hasEnded } from './states.ts';
import { Submitter, SUBMITTING } from './submitter.ts';

type Context = AttemptContext<JobOptions>;

/** The default of `maxJobs`: so many jobs, or so many full arrays if that is more. */
const MOST = { jobs: 100, arrays: 10 };

export class SlurmBackend implements Backend<JobOptions> {
  readonly files = 'shared';
  readonly supports = ['requires', 'queue'] as const;
  readonly neutralOptions = [
    'account',
    'qos',
    'memoryFlag',
    'partitionChoice',
    'ignoreSbatchLines',
  ];
  readonly maxJobs: number;
  readonly fleet?: Cluster;
  readonly plugins: readonly Plugin[];
  readonly #settings: SlurmSettings;
  readonly #site?: SlurmSite;
  /** Is told of a requirement that Slurm cannot be asked for. */
  readonly #onUnmet: (problem: string) => void;
  readonly #jobs: Jobs;
  readonly #submitter: Submitter;

  constructor(
    settings: SlurmSettings,
    site: SlurmSite | undefined,
    { warn, simulated }: Pick<ExecutorContext, 'warn' | 'simulated'>,
  ) {
    this.#settings = settings;
    this.#site = site;
    // A dry run may be made where the site cannot be read, though the real run will read it.
    this.#onUnmet = simulated && settings.fit ? warn : refuse;
    this.#jobs = new Jobs(settings.pollInterval, warn);
    this.#submitter = new Submitter(settings, this.#jobs, warn);
    this.maxJobs = settings.maxJobs ?? Math.max(MOST.jobs, MOST.arrays * settings.arraySize);
    this.fleet = site?.fleet;
    this.plugins = [sizingPlugin(settings, site)];
  }

  validate(task: Task): void {
    const { shape = SHARED_NODE, resources = {}, requires, executorOptions } = task;
    for (const one of asList(shape))
      constraintsOf({ shape: resize(one, resources, requires) }, [], this.#site, this.#onUnmet);
    if (!(executorOptions?.slurm?.ignoreSbatchLines ?? this.#settings.ignoreSbatchLines))
      refuseSbatchLines(task);
  }

  describe(attempt: Attempt, { options, workdir }: Pick<Context, 'options' | 'workdir'>): string {
    const flags = this.#flagsFor(attempt, options);
    return ['sbatch', ...flags, ...namingFlags({ id: attempt.id, workdir })].map(quoted).join(' ');
  }

  async start(attempt: Attempt, lease: Lease, context: Context): Promise<Outcome> {
    const { workdir, onQueued } = context;
    const options = mergeOptions(this.#settings, context.options);
    // The script may differ from row to row, or have been made by an earlier task.
    if (!options.ignoreSbatchLines) refuseSbatchLines(attempt.task);
    const avoidance = this.#avoidanceOf(attempt, context);
    const flags = avoidance
      ? await avoidance.flagsToSubmit()
      : this.#flagsFor(attempt, context.options);
    const id = await this.#submitter.submit({
      ...partFor(attempt, context, options.before),
      id: attempt.id,
      flags,
      scope: flags.filter((flag) => /^(--(account|qos|partition)=|-[Aq])/.test(flag)).join(' '),
      signal: lease.signal,
      onQueued,
    });
    if (typeof id === 'object') return unstarted(id);

    if (id !== undefined) context.onSubmitted(id);
    const followed = { ...this.#followed(attempt, context, id), avoidance };
    const outcome = await follow(this.#jobs, followed, lease);
    const message = 'the job left no exit status, and Slurm has forgotten it.';
    return outcome ?? { cause: 'node-failure', message, nativeId: id, workdir };
  }

  async adopt(attempt: Attempt, lease: Lease, context: Context): Promise<Outcome | undefined> {
    const { workdir, nativeId } = context;
    const followed = this.#followed(attempt, context, nativeId);
    const mark = followed.key === followed.name ? attempt.id : followed.name;
    let job: Job | undefined;
    for (let isSubmitting = true; isSubmitting && !job;) {
      isSubmitting = nativeId === undefined && markedWith(SUBMITTING, mark).length > 0;
      job = await this.#jobs.poll(followed.key);
    }
    // Slurm lists a job that it refused, as for a limit on submitted jobs, among those that have failed.
    const wasRefused = nativeId === undefined && hasEnded(job);
    if ((!job || wasRefused) && preventStart(workdir)) return undefined;
    const wasLive = job !== undefined && !hasEnded(job);
    const avoidance = this.#avoidanceOf(attempt, context);
    const outcome =
      (wasLive ? undefined : await collect(this.#jobs, followed, job)) ??
      (await follow(this.#jobs, { ...followed, id: job?.id, avoidance }, lease));
    // Whoever cancels the jobs of a dead run means to have them run again on resuming.
    if (!outcome || (!wasLive && outcome.cause === 'cancelled')) return undefined;
    return { ...outcome, nativeId: nativeId ?? outcome.nativeId };
  }

  #flagsFor(attempt: Attempt, options: JobOptions): string[] {
    return flagsFor(attempt, mergeOptions(this.#settings, options), this.#site, this.#onUnmet);
  }

  #avoidanceOf(attempt: Attempt, { options }: Context): Avoidance | undefined {
    return attempt.avoids && new Avoidance(attempt.avoids, this.#flagsFor(attempt, options));
  }

  #followed(attempt: Attempt, { workdir, onQueued, onStarted }: Context, id?: string): Followed {
    const [nodes = 1] = layoutOf(attempt.shape).nodes ?? [];
    const hasTooManyNodes = (partition = ''): boolean =>
      nodes > (this.#site?.partitions.get(partition)?.maxNodes ?? Infinity);
    const named = jobOf({ id: attempt.id, workdir });
    return { ...named, id, workdir, onQueued, onStarted, hasTooManyNodes };
  }
}

function refuse(problem: string): never {
  throw invalid(`${problem} Give it as a feature, or let allot read the site, with slurm.fit.`);
}
