// Puts a cluster's jobs through the real queue, each at the time that it arrived.
import type { ClusterState } from '../../cluster/cluster.ts';
import type { JobLog, RecordedAttempt } from '../../history/trace.ts';
import { backfillSchema } from '../../host/options.ts';
import { defined } from '../../lib/plain.ts';
import { busyCpusOf, peakOf, runtimeOf } from '../../model/measurements.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { Resources } from '../../model/resources.ts';
import { SECOND } from '../../model/units.ts';
import type { Plugin } from '../../plugin/define.ts';
import { drive, type Policy } from './drive.ts';
import { replayedOutcome, requestOf, whyLost } from './job.ts';
import { type JobRequest, requestsOn } from './job-shapes.ts';
import { arrivalOf, type Schedule, type Stay, stayOf } from './schedule.ts';

/** A schedule that was simulated, with the jobs that fared worse in it than in the record. */
export interface Simulated {
  readonly schedule: Schedule;
  /** Those that never started, or that had completed and now do not. */
  readonly lostTasks: number;
  readonly firstLoss?: string;
  /** How many had their cpus spread, since equal nodes could not hold them. */
  readonly spread: number;
}

/** The defaults of `bf_max_job_test` and `bf_interval` in slurm.conf. */
export const SLURM_BACKFILL = { depth: 500, interval: 30 * SECOND };
/**
 * How long a job's nodes stay idle after its end. An end only asks slurmctld to schedule, and the loop that
 * does so sleeps for a second at a time (`_slurmctld_background` in Slurm's controller.c).
 */
const SLURM_TURNAROUND = SECOND;
/** A plan costs the square of its depth or more, for each job, and starts that are far down the queue change little. */
const PLANNING = { leastDepth: 25, depthTimesJobs: 20_000 };

/** A short history is run several times, up to about so many jobs in all. In a long one, chance evens out. */
const REPEATS = { most: 10, jobs: 1000 };

/**
 * `jobs` are in order of arrival. The policy's own settings of the queue replace those of the log's scheduler.
 * A history does not say when backfill ran, so each run begins at another point of its interval.
 */
export async function simulateArrivals(
  jobs: readonly RecordedAttempt[],
  log: JobLog,
  cluster: ClusterState,
  given: Policy,
): Promise<Simulated> {
  const policy = { ...settingsOf(log, cluster, jobs.length), ...defined(given), cluster };
  const { interval } = backfillSchema.parse(policy.backfill ?? {});
  const runs = interval > 0 ? Math.min(REPEATS.most, Math.ceil(REPEATS.jobs / jobs.length)) : 1;
  const all: Simulated[] = [];
  for (let run = 0; run < runs; run++)
    all.push(await runOnce(jobs, log, policy, Math.round((interval * run) / runs)));
  return { ...all[0]!, schedule: all.flatMap(({ schedule }) => schedule) };
}

/** The host's clock is `offset` ahead of the record's. */
async function runOnce(
  jobs: readonly RecordedAttempt[],
  log: JobLog,
  { plugins = [], ...policy }: Policy & { cluster: ClusterState },
  offset: number,
): Promise<Simulated> {
  const requestFor = requestsOn(policy.cluster, log);
  const unfinished = new Map<string, Replayed>();
  const stays: Stay[] = [];
  let [lostTasks, spread] = [0, 0];
  let firstLoss: string | undefined;
  const options: Policy = {
    ...policy,
    plugins: plugins.length > 0 ? [...plugins, keepingUnknown(unfinished)] : [],
  };

  await drive(arrivalOf(jobs[0]!) + offset, options, async (host, clock, track) => {
    const now = (): number => clock.now() - offset;
    for (const [index, job] of jobs.entries()) {
      let queued = arrivalOf(job);
      await clock.sleep(Math.max(0, queued - now()));
      const [id, request] = [String(index), requestFor(job)];
      const replayed = { job, request };
      let hasStarted = false;
      unfinished.set(id, replayed);
      if (request.isSpread) spread++;
      const { process: name, tag, account = job.user } = job;
      const task = defined({ id, name, tag, account, ...request.task });
      const result = host.run(task, async ({ resources, preemptible }, lease) => {
        const outcome = outcomeOf(replayed, resources);
        const start = now();
        hasStarted = true;
        const signal = preemptible ? lease.signal : undefined;
        const hasEnded = await clock.sleep(outcome.usage!.realtime!, signal);
        const held = request.isSpread ? requestOf(job) : resources;
        stays.push(stayOf(index, job, held, { queued, start, end: now() }));
        if (log.scheduler === 'slurm') await clock.sleep(SLURM_TURNAROUND);
        queued = now();
        return hasEnded ? outcome : { signal: 'SIGTERM' };
      });
      track(
        result.then((ended) => {
          unfinished.delete(id);
          if (hasStarted && (ended.status === 'completed' || job.status !== 'COMPLETED')) return;
          lostTasks++;
          firstLoss ??= `${job.name}: ${whyLost(ended)}`;
        }),
      );
    }
  });
  return { schedule: [stays], lostTasks, firstLoss, spread };
}

/** Slurm's depth of backfill, or less for a long history. */
export function depthFor(jobs: number): number {
  const affordable = Math.max(PLANNING.leastDepth, Math.floor(PLANNING.depthTimesJobs / jobs));
  return affordable < jobs ? affordable : SLURM_BACKFILL.depth;
}

/** Slurm takes the node of the lowest weight, which is listed first, and among equals the tightest fit. */
function settingsOf({ scheduler }: JobLog, { topology }: ClusterState, jobs: number): Policy {
  if (scheduler === 'easy') return {};
  const hasWeights = (topology.values.get('slurm.weight')?.size ?? 0) > 1;
  return {
    backfill: { ...SLURM_BACKFILL, depth: depthFor(jobs) },
    strategy: hasWeights ? 'first' : 'pack',
  };
}

interface Replayed {
  readonly job: RecordedAttempt;
  readonly request: JobRequest;
}

/** Whether the record can tell what other amounts would have done to the job. */
function isResizable({ job, request }: Replayed): boolean {
  return job.status === 'COMPLETED' && !request.isSpread;
}

/** A job keeps each amount whose use the record does not show. One that failed there is not tried again. */
function keepingUnknown(unfinished: ReadonlyMap<string, Replayed>): Plugin {
  const reason = 'as recorded';
  return {
    name: 'arrivals',
    enforce: 'post',
    setup: () => ({
      beforeSubmit({ task, declared }) {
        const replayed = unfinished.get(task.id!)!;
        if (!isResizable(replayed)) return { resources: declared, reason };
        const memory = peakOf(replayed.job) === undefined ? declared.memory : undefined;
        const cpus = busyCpusOf(replayed.job) === undefined ? declared.cpus : undefined;
        return { resources: defined({ memory, cpus, accelerator: declared.accelerator }), reason };
      },
      onFailure: ({ attempt }) =>
        unfinished.get(attempt.task.id!)!.job.status === 'COMPLETED'
          ? undefined
          : { action: 'finish', reason },
    }),
  };
}

function outcomeOf(replayed: Replayed, resources: Resources): Outcome {
  const { job } = replayed;
  if (!isResizable(replayed)) {
    const usage = { realtime: runtimeOf(job) };
    return job.status === 'COMPLETED' ? { usage } : { cause: job.cause ?? 'error', usage };
  }
  // A site may let a job pass its limit. What was enough in the record is enough here.
  const time = resources.time! < (job.time ?? Infinity) ? resources.time : undefined;
  return replayedOutcome(job, { ...resources, time }, 'least');
}
