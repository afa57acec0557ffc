// When each job of a cluster waited and ran, as recorded or as simulated.
import type { RecordedAttempt } from '../../history/trace.ts';
import { runtimeOf } from '../../model/measurements.ts';
import type { Resources } from '../../model/resources.ts';
import type { Measure } from './account.ts';
import { requestOf } from './job.ts';

/** Among fewer, the first job to end may do so late by chance. */
const LEAST_JOBS_TO_TRIM = 100;

interface Times {
  readonly queued: number;
  readonly start: number;
  readonly end: number;
}

/** One attempt's time in the queue and on its nodes, and the cpus, bytes and GPUs that it held on them all. */
export interface Stay extends Times, Readonly<Record<Measure, number>> {
  /** The job's place in the order of arrival. */
  readonly job: number;
}

/** One run of the queue, or several that differ by chance. Its figures are those of all the runs together. */
export type Schedule = readonly (readonly Stay[])[];

/** Slurm may rewrite the time of eligibility, and it then lies after the start. */
export function arrivalOf({ eligible, submit, start = Infinity }: RecordedAttempt): number {
  return Math.min(eligible ?? submit, start);
}

export function stayOf(
  job: number,
  { nodeCount = 1 }: RecordedAttempt,
  { cpus = 1, memory = 0, accelerator }: Resources,
  { queued, start, end }: Times,
): Stay {
  const [cpu, gpu] = [cpus * nodeCount, (accelerator?.count ?? 0) * nodeCount];
  return { job, queued, start, end, cpu, memory: memory * nodeCount, gpu };
}

/** Of the jobs whose start is recorded. */
export function recordedSchedule(jobs: readonly RecordedAttempt[]): Schedule {
  const stays = jobs.flatMap((job, index) => {
    const { start } = job;
    if (start === undefined) return [];
    const times = { queued: arrivalOf(job), start, end: start + runtimeOf(job) };
    return stayOf(index, job, requestOf(job), times);
  });
  return [stays];
}

/**
 * From when a history has all the cluster's jobs. `sacct -S` leaves out those that ended before its date, but
 * has long ones that arrived weeks earlier. The first job to end did so at about that date.
 */
export function wholeFrom(jobs: readonly RecordedAttempt[]): number {
  if (jobs.length < LEAST_JOBS_TO_TRIM) return arrivalOf(jobs[0]!);
  return arrivalOf(jobs.reduce((first, job) => (job.complete < first.complete ? job : first)));
}

/** When the last job of a run ended. */
export function endOf(stays: readonly Stay[]): number {
  return stays.reduce((last, { end }) => Math.max(last, end), -Infinity);
}

/** From the first arrival to the last end, as the mean of the runs. */
export function lengthOf(schedule: Schedule): number {
  const lengths = schedule.map((stays) => {
    const from = stays.reduce((first, { queued }) => Math.min(first, queued), Infinity);
    return Math.max(0, endOf(stays) - from);
  });
  return lengths.reduce((sum, length) => sum + length) / schedule.length;
}
