// Runs each attempt as one Slurm job.
import { mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Books } from '../../cluster/books.ts';
import { booksOf } from '../../formats/cluster.ts';
import { onAbort } from '../../host/abort.ts';
import type { Lease } from '../../host/lease.ts';
import type { Plugin } from '../../host/plugin.ts';
import type { SlurmSettings } from '../../kit/config.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Meter } from '../../model/meters.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { Backend, Berth } from '../backend.ts';
import { markedWith } from '../local/proc.ts';
import { MARK } from '../local/tree.ts';
import { forestall } from '../workdir.ts';
import { type Answer, call, isUnreachable } from './commands.ts';
import { hasEnded, isHopeless, outcomeOf, startIn } from './ending.ts';
import { flagsFor, written } from './flags.ts';
import { type Job, Jobs } from './jobs.ts';
import { layoutOf } from './layout.ts';
import { quoted, scriptFor } from './script.ts';
import type { SlurmSite } from './site.ts';

/** Marks an `sbatch` process, which may outlive the driver that started it. */
const SUBMITTING = 'ALLOT_SUBMITTING';

const TRANSIENT =
  /timed out|temporar|try again|Zero Bytes|Connection re|(Max|Grp)Submit|are busy|not available (now|\((down|inactive))/i;

const JOB_METER = { type: 'slurm', id: 'jobs' } as const;

export class SlurmBackend implements Backend {
  readonly cluster: Books;
  readonly fleet?: Books;
  readonly plugins: readonly Plugin[];
  readonly #settings: SlurmSettings;
  readonly #site?: SlurmSite;
  readonly #jobs: Jobs;
  /** Jobs are submitted one at a time, to spare the controller. */
  #submissions: Promise<Answer | undefined> = Promise.resolve(undefined);

  constructor(
    settings: SlurmSettings,
    site: SlurmSite | undefined,
    meters: readonly Meter[],
    warn: (message: string) => void,
  ) {
    this.#settings = settings;
    this.#site = site;
    this.#jobs = new Jobs(settings.pollInterval, warn);
    this.fleet = site?.fleet;
    this.cluster = new Books(booksOf({}).topology, [
      ...meters,
      { ...JOB_METER, capacity: settings.maxJobs },
    ]);
    const beforeSubmit = ({ queue = site?.partition ?? settings.partition }: Attempt): object => ({
      queue,
      consumes: [{ ...JOB_METER, amount: 1 }],
    });
    this.plugins = [{ name: 'slurm', enforce: 'post', setup: () => ({ beforeSubmit }) }];
  }

  describe(attempt: Attempt, workdir: string): string {
    return ['sbatch', ...this.#argsFor(attempt, workdir)].map(quoted).join(' ');
  }

  async start(attempt: Attempt, lease: Lease, berth: Berth): Promise<Outcome> {
    const { workdir } = berth;
    const env = { ...berth.env, ...attempt.env, ...lease.env, [MARK]: attempt.id };
    const script = scriptFor(attempt, workdir, env, layoutOf(attempt.shape).exclusive);
    const args = this.#argsFor(attempt, workdir);
    mkdirSync(workdir, { recursive: true });

    for (;;) {
      const submit = async (): Promise<Answer | undefined> =>
        lease.signal.aborted
          ? undefined
          : call('sbatch', args, script, { [SUBMITTING]: attempt.id });
      const answer = await (this.#submissions = this.#submissions.then(submit));
      if (!answer) return unstarted({ cause: 'cancelled' });
      const { code, stdout, stderr: message } = answer;
      let nativeId = code === 0 ? /^(?:Submitted batch job )?(\d+)/m.exec(stdout)?.[1] : undefined;
      if (code !== 0 && !isUnreachable(answer) && !TRANSIENT.test(message))
        return unstarted({ cause: 'error', exitCode: code, message });

      // Slurm may have taken the job, though its answer was lost.
      nativeId ??= (await this.#jobs.poll(nameOf(attempt, workdir)))?.id;
      if (nativeId === undefined && isUnreachable(answer) && !startIn(workdir)) continue;
      if (nativeId === undefined && forestall(workdir))
        return unstarted({ cause: 'submit-error', exitCode: code || undefined, message });
      if (nativeId !== undefined) berth.onSubmitted(nativeId);
      const outcome = await this.#follow(attempt, lease, { ...berth, nativeId });
      return (
        outcome ?? {
          cause: 'node-failure',
          message: 'the job left no exit status, and Slurm has forgotten it.',
          nativeId,
          workdir,
        }
      );
    }
  }

  async adopt(attempt: Attempt, lease: Lease, berth: Berth): Promise<Outcome | undefined> {
    const name = nameOf(attempt, berth.workdir);
    let job: Job | undefined;
    for (let isSubmitting = true; isSubmitting && !job;) {
      isSubmitting = berth.nativeId === undefined && markedWith(SUBMITTING, attempt.id).length > 0;
      job = await this.#jobs.poll(name);
    }
    if (job && !hasEnded(job)) return this.#follow(attempt, lease, { ...berth, nativeId: job.id });
    if (!job && forestall(berth.workdir)) return undefined;
    const outcome = await this.#collect(job, name, berth);
    // Whoever cancels the jobs of a dead run means to have them run again on resuming.
    return outcome?.cause === 'cancelled' ? undefined : outcome;
  }

  async #follow(attempt: Attempt, { signal }: Lease, berth: Berth): Promise<Outcome | undefined> {
    const name = nameOf(attempt, berth.workdir);
    const hasTooManyNodes =
      (layoutOf(attempt.shape).nodes?.[0] ?? 1) >
      (this.#site?.mostNodesIn(attempt.queue) ?? Infinity);
    const stopListening = onAbort(signal, () => this.#jobs.hurry());
    const since = Date.now();
    let refusal: string | undefined;
    let job: Job | undefined;
    while ((job = await this.#jobs.poll(name)) && !hasEnded(job)) {
      if (isHopeless(job, Date.now() - since, hasTooManyNodes))
        refusal = `Slurm would never start job ${job.id}: ${job.reason}.`;
      if (signal.aborted || refusal) await this.#jobs.cancel(job.id);
    }
    stopListening();
    if (refusal) return unstarted({ cause: 'error', message: refusal, nativeId: berth.nativeId });
    return this.#collect(job, name, berth);
  }

  /** The accounts have a job's peak, and outlast the controller's memory of it. */
  async #collect(
    job: Job | undefined,
    name: string,
    { workdir, nativeId }: Berth,
  ): Promise<Outcome | undefined> {
    const id = job?.id ?? nativeId ?? startIn(workdir)?.id;
    const account = id === undefined ? undefined : await this.#jobs.account(id, name);
    const known = job ?? (hasEnded(account) ? account : undefined);
    return outcomeOf(known && { ...known, peakRss: account?.peakRss }, workdir);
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

function unstarted(outcome: Outcome): Outcome {
  const now = Date.now();
  return { ...outcome, start: now, complete: now };
}
