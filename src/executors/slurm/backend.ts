// Runs each attempt as one Slurm job.
import { basename, join } from 'node:path';
import type { Cluster } from '../../cluster/api.ts';
import { quoted } from '../../lib/shell.ts';
import type { Lease } from '../../host/lease.ts';
import type { Plugin } from '../../plugin/define.ts';
import type { SlurmSettings } from './options.ts';
import type { Task } from '../../model/task.ts';
import { asList } from '../../model/terms.ts';
import { resize, SHARED_NODE, withoutShares } from '../../model/amounts.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { Backend, AttemptContext } from '../define.ts';
import { markedWith } from '../local/processes.ts';
import { preventStart } from '../workdir.ts';
import { type Answer, call, isUnreachable } from './commands.ts';
import { hasEnded, startIn, unstarted } from './ending.ts';
import { flagsFor, written } from './flags.ts';
import { collect, follow, type Followed } from './follow.ts';
import { type Job, Jobs } from './jobs.ts';
import { layoutOf } from './layout.ts';
import { scriptFor } from './script.ts';
import type { SlurmSite } from './site.ts';

/** Marks an `sbatch` process, which may outlive the driver that started it. */
const SUBMITTING = 'ALLOT_SUBMITTING';

const TRANSIENT =
  /timed out|temporar|try again|retry|Zero Bytes|connection|message (receive|send)|Unexpected message|authentication|(Max|Grp)Submit|are busy|not available (now|\((down|inactive))/i;

const ROUNDED = 'rounded up to a whole one';

export class SlurmBackend implements Backend {
  readonly files = 'shared';
  readonly maxJobs: number;
  readonly fleet?: Cluster;
  readonly plugins: readonly Plugin[];
  readonly #settings: SlurmSettings;
  readonly #site?: SlurmSite;
  readonly #jobs: Jobs;
  /** Jobs are submitted one at a time, to spare the controller. */
  #submissions: Promise<Answer | undefined> = Promise.resolve(undefined);

  constructor(
    settings: SlurmSettings,
    site: SlurmSite | undefined,
    warn: (message: string) => void,
  ) {
    this.#settings = settings;
    this.#site = site;
    this.#jobs = new Jobs(settings.pollInterval, warn);
    this.fleet = site?.fleet;
    this.maxJobs = settings.maxJobs;
    const setup: Plugin['setup'] = (context) => ({
      beforeSubmit({ queue = site?.partition ?? settings.partition, resources }) {
        const patch = { queue };
        const whole = withoutShares(resources);
        if (whole === resources) return patch;
        context.warn('Slurm gives out whole cpus and GPUs, so shares of them are rounded up.');
        const { cpus, accelerator } = whole;
        return {
          ...patch,
          resources: { cpus, accelerator },
          reason: { cpus: ROUNDED, accelerator: ROUNDED },
        };
      },
    });
    this.plugins = [{ name: 'slurm', enforce: 'post', setup }];
  }

  validate({ shape = SHARED_NODE, resources = {} }: Task): void {
    for (const one of asList(shape)) layoutOf(resize(one, resources));
  }

  describe(attempt: Attempt, { workdir }: Pick<AttemptContext, 'workdir'>): string {
    return ['sbatch', ...this.#argsFor(attempt, workdir)].map(quoted).join(' ');
  }

  async start(attempt: Attempt, lease: Lease, context: AttemptContext): Promise<Outcome> {
    const { workdir, env } = context;
    const script = scriptFor(attempt, workdir, env, layoutOf(attempt.shape).exclusive);
    const id = await this.#submit(attempt, script, workdir, lease.signal);
    if (typeof id === 'object') return unstarted(id);

    if (id !== undefined) context.onSubmitted(id);
    const outcome = await follow(this.#jobs, this.#followed(attempt, workdir, id), lease.signal);
    if (outcome && outcome.cause !== 'node-failure') context.onAllEnded();
    const message = 'the job left no exit status, and Slurm has forgotten it.';
    return outcome ?? { cause: 'node-failure', message, nativeId: id, workdir };
  }

  /** The job's id, if that is known; or why there is no job. */
  async #submit(
    attempt: Attempt,
    script: string,
    workdir: string,
    signal: AbortSignal,
  ): Promise<string | undefined | Outcome> {
    const args = this.#argsFor(attempt, workdir);
    const submit = async (): Promise<Answer | undefined> =>
      signal.aborted ? undefined : call('sbatch', args, script, { [SUBMITTING]: attempt.id });
    for (;;) {
      const answer = await (this.#submissions = this.#submissions.then(submit));
      if (!answer) return { cause: 'cancelled' };
      const { code, stdout, stderr: message } = answer;
      const [, id] = (code === 0 && /^(?:Submitted batch job )?(\d+)/m.exec(stdout)) || [];
      if (id) return id;

      // Slurm may have taken the job, though its answer was lost. It also lists some that it refused.
      const job = await this.#jobs.poll(nameOf(attempt, workdir));
      if (job && !hasEnded(job)) return job.id;
      if (isUnreachable(answer) && !startIn(workdir)) continue;
      if (!preventStart(workdir)) return startIn(workdir)?.id;
      const cause = TRANSIENT.test(message) ? 'submit-error' : 'error';
      return { cause, exitCode: code || undefined, message };
    }
  }

  async adopt(
    attempt: Attempt,
    { signal }: Lease,
    { workdir, nativeId }: AttemptContext,
  ): Promise<Outcome | undefined> {
    const followed = this.#followed(attempt, workdir, nativeId);
    let job: Job | undefined;
    for (let isSubmitting = true; isSubmitting && !job;) {
      isSubmitting = nativeId === undefined && markedWith(SUBMITTING, attempt.id).length > 0;
      job = await this.#jobs.poll(followed.name);
    }
    if (!job && preventStart(workdir)) return undefined;
    const wasLive = job !== undefined && !hasEnded(job);
    const outcome =
      (wasLive ? undefined : await collect(this.#jobs, followed, job)) ??
      (await follow(this.#jobs, { ...followed, id: job?.id }, signal));
    // Whoever cancels the jobs of a dead run means to have them run again on resuming.
    return !wasLive && outcome?.cause === 'cancelled' ? undefined : outcome;
  }

  #followed(attempt: Attempt, workdir: string, id?: string): Followed {
    const [nodes = 1] = layoutOf(attempt.shape).nodes ?? [];
    const hasTooManyNodes = nodes > (this.#site?.mostNodesIn(attempt.queue) ?? Infinity);
    return { name: nameOf(attempt, workdir), workdir, id, hasTooManyNodes };
  }

  /** Of two flags of one name the later counts, so the user's cannot undo those that allot relies on. */
  #argsFor(attempt: Attempt, workdir: string): string[] {
    const { account, args } = this.#settings;
    // In a file's name, Slurm expands `%`, unless the name has a backslash.
    const folder = workdir.includes('\\')
      ? workdir.replaceAll('\\', '\\\\')
      : workdir.replaceAll('%', '%%');
    return [
      ...args,
      ...written({ account }),
      ...flagsFor(attempt, this.#site),
      ...written({
        'job-name': nameOf(attempt, workdir),
        output: join(folder, 'stdout'),
        error: join(folder, 'stderr'),
        export: 'ALL',
        'no-requeue': true,
        parsable: true,
      }),
    ];
  }
}

function nameOf({ id }: Attempt, workdir: string): string {
  return `${basename(workdir).replace(/^\d+-/, '')}.${id}`;
}
