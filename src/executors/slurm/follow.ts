// Follows one job to its end.
import { onAbort } from '../../lib/abort.ts';
import type { Outcome } from '../../model/outcome.ts';
import { preventStart } from '../workdir.ts';
import { hasEnded, isHopeless, outcomeOf, startIn, unstarted } from './ending.ts';
import type { Job, Jobs } from './jobs.ts';

/** How long a job may be unlisted, with no exit status, before it is given up. NFS caches for a minute. */
const MISSING = 75_000;

export interface Followed {
  readonly name: string;
  readonly workdir: string;
  readonly id?: string;
  /** Whether it asks for more nodes than its partition allows. */
  readonly hasTooManyNodes: boolean;
}

/** Undefined if the job vanished. Give its `id` only if that cannot have been reused. */
export async function follow(
  jobs: Jobs,
  followed: Followed,
  signal: AbortSignal,
): Promise<Outcome | undefined> {
  const { name, workdir, id, hasTooManyNodes } = followed;
  const cancel = async (): Promise<unknown> => id && jobs.cancel(id);
  const stopListening = onAbort(signal, () => void cancel().then(() => jobs.hurry()));
  const since = Date.now();
  let missed: number | undefined;
  let refusal: string | undefined;
  let outcome: Outcome | undefined;

  while (!outcome) {
    const job = await jobs.poll(name, id);
    missed = job ? undefined : (missed ?? Date.now());
    if (!job || hasEnded(job)) outcome = await collect(jobs, followed, job);
    else if (isHopeless(job, Date.now() - since, hasTooManyNodes))
      refusal = `Slurm would never start job ${job.id}: ${job.reason}.`;
    if (missed && Date.now() - missed > MISSING) break;
    if (!outcome && (signal.aborted || refusal)) await cancel();
  }
  stopListening();
  // Should it live after all, it must not run beside its retry.
  if (!outcome && !preventStart(workdir)) await cancel();
  return refusal ? unstarted({ cause: 'error', message: refusal, nativeId: id }) : outcome;
}

/** Of a job that has ended or is not listed. The accounts have its peak, and outlast the controller's memory. */
export async function collect(
  jobs: Jobs,
  { name, workdir, id: known }: Followed,
  job?: Job,
): Promise<Outcome | undefined> {
  const id = job?.id ?? known ?? startIn(workdir)?.id;
  const account = id === undefined ? undefined : await jobs.account(id, name);
  const ended = job ?? (hasEnded(account) ? account : undefined);
  return outcomeOf(
    ended && { ...ended, peakRss: account?.peakRss, cpuTime: account?.cpuTime },
    workdir,
  );
}
