// Runs each attempt as one Slurm job, or as one element of a job array.
import type { Cluster } from '../../cluster/api.ts';
import type { Lease } from '../../host/lease.ts';
import { quoted } from '../../lib/shell.ts';
import { resize, SHARED_NODE } from '../../model/amounts.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { Task } from '../../model/task.ts';
import { asList } from '../../model/terms.ts';
import type { Plugin } from '../../plugin/define.ts';
import type { AttemptContext, Backend } from '../define.ts';
import { markedWith } from '../local/processes.ts';
import { preventStart } from '../workdir.ts';
import { unstarted } from './ending.ts';
import { flagsFor } from './flags.ts';
import { collect, follow, type Followed } from './follow.ts';
import { type Job, Jobs } from './jobs.ts';
import { layoutOf } from './layout.ts';
import { jobOf, namingFlags } from './naming.ts';
import { type JobOptions, mergeOptions, type SlurmSettings } from './options.ts';
import { sizingPlugin } from './plugin.ts';
import { partFor } from './script.ts';
import type { SlurmSite } from './site.ts';
import { hasEnded } from './states.ts';
import { Submitter, SUBMITTING } from './submitter.ts';

type Context = AttemptContext<JobOptions>;

/** The default of `maxJobs`: so many jobs, or so many full arrays if that is more. */
const MOST = { jobs: 100, arrays: 10 };

export class SlurmBackend implements Backend<JobOptions> {
  readonly files = 'shared';
  readonly maxJobs: number;
  readonly fleet?: Cluster;
  readonly plugins: readonly Plugin[];
  readonly #settings: SlurmSettings;
  readonly #site?: SlurmSite;
  readonly #warn: (message: string) => void;
  readonly #jobs: Jobs;
  readonly #submitter: Submitter;

  constructor(
    settings: SlurmSettings,
    site: SlurmSite | undefined,
    warn: (message: string) => void,
  ) {
    this.#settings = settings;
    this.#site = site;
    this.#warn = warn;
    this.#jobs = new Jobs(settings.pollInterval, warn);
    this.#submitter = new Submitter(settings, this.#jobs, warn);
    this.maxJobs = settings.maxJobs ?? Math.max(MOST.jobs, MOST.arrays * settings.arraySize);
    this.fleet = site?.fleet;
    this.plugins = [sizingPlugin(settings, site)];
  }

  validate({ shape = SHARED_NODE, resources = {} }: Task): void {
    for (const one of asList(shape)) layoutOf(resize(one, resources));
  }

  describe(attempt: Attempt, { options, workdir }: Pick<Context, 'options' | 'workdir'>): string {
    const flags = flagsFor(attempt, mergeOptions(this.#settings, options), this.#site, this.#warn);
    return ['sbatch', ...flags, ...namingFlags({ id: attempt.id, workdir })].map(quoted).join(' ');
  }

  async start(attempt: Attempt, lease: Lease, context: Context): Promise<Outcome> {
    const { workdir, onQueued } = context;
    const options = mergeOptions(this.#settings, context.options);
    const flags = flagsFor(attempt, options, this.#site, this.#warn);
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
    const outcome = await follow(this.#jobs, this.#followed(attempt, context, id), lease);
    if (outcome && outcome.cause !== 'node-failure') context.onAllEnded();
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
    const outcome =
      (wasLive ? undefined : await collect(this.#jobs, followed, job)) ??
      (await follow(this.#jobs, { ...followed, id: job?.id }, lease));
    // Whoever cancels the jobs of a dead run means to have them run again on resuming.
    if (!outcome || (!wasLive && outcome.cause === 'cancelled')) return undefined;
    return { ...outcome, nativeId: nativeId ?? outcome.nativeId };
  }

  #followed(attempt: Attempt, { workdir, onQueued, onStarted }: Context, id?: string): Followed {
    const [nodes = 1] = layoutOf(attempt.shape).nodes ?? [];
    const hasTooManyNodes = (partition = ''): boolean =>
      nodes > (this.#site?.partitions.get(partition)?.maxNodes ?? Infinity);
    const named = jobOf({ id: attempt.id, workdir });
    return { ...named, id, workdir, onQueued, onStarted, hasTooManyNodes };
  }
}
