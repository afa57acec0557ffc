// Gathers the rows of `sacct` into jobs, and accounts for every row.
import { counted } from '../../../lib/counted.ts';
import { AT_REQUEST } from '../../../model/measurements.ts';
import { Fault, type Sink } from '../../source.ts';
import type { SacctRow, State } from './columns.ts';
import { elapsedOf, rowOfJob } from './job.ts';
import { Steps } from './steps.ts';

/** One row of a job, with its steps. A job that was requeued has several. */
interface Run {
  /** Undefined while only steps have been seen, as in a file that was sorted. */
  job?: SacctRow;
  line: number;
  steps: Steps;
}

const LEFT_OUT: Partial<Record<State, string>> = {
  PENDING: 'pending',
  RUNNING: 'running',
  CONFIGURING: 'running',
  COMPLETING: 'running',
  SUSPENDED: 'suspended',
  RESIZING: 'from before a resize',
  REVOKED: 'started by another cluster',
};
const UNFINISHED = new Set(['pending', 'running', 'suspended']);

export class Jobs {
  /** The run of each job that was seen last comes last, and takes the steps that follow. */
  readonly #runs = new Map<string, Run[]>();
  #rows = 0;
  #repeats = 0;

  add(row: SacctRow, line: number): void {
    const dot = row.id!.indexOf('.');
    const key = (row.cluster ?? '') + (dot < 0 ? row.id! : row.id!.slice(0, dot));
    let runs = this.#runs.get(key);
    if (!runs) this.#runs.set(key, (runs = [{ line, steps: new Steps() }]));
    const last = runs.at(-1)!;
    this.#rows++;
    if (dot >= 0) return last.steps.add(row);
    if (!last.job) return void Object.assign(last, { job: row, line });

    // Outputs whose dates overlap repeat a job, and the later one knows more.
    const same = runs.findLastIndex(({ job }) => isSameRun(job!, row));
    if (same >= 0) this.#repeats += 1 + runs.splice(same, 1)[0]!.steps.count;
    runs.push({ job: row, line, steps: new Steps() });
  }

  /** Gives the sink each run that ended, and says what became of the other rows. */
  finish(sink: Sink, has: ReadonlySet<keyof SacctRow>): void {
    const leftOut = new Map<string, number>();
    const sums = { jobs: 0, steps: 0, stepsLeftOut: 0, atRequest: 0, understated: 0 };
    for (const [key, runs] of this.#runs) {
      this.#runs.delete(key);
      const whys = runs.map(({ job }) => job && whyLeftOut(job, has));
      const goesOn = whys.some((why) => UNFINISHED.has(why!));
      for (const [i, { job, line, steps }] of runs.entries()) {
        const why = whys[i] ?? (goesOn ? 'requeued and not yet ended' : undefined);
        if (!job) {
          for (let n = 0; n < steps.count; n++)
            sink.add(new Fault('it is a step, and the row of its job is missing'), line);
          this.#rows -= steps.count;
        } else if (why) {
          leftOut.set(why, (leftOut.get(why) ?? 0) + 1);
          sums.stepsLeftOut += steps.count;
          if (goesOn && elapsedOf(job)) sink.addRunning(rowOfJob(job, steps), line);
        } else {
          const row = rowOfJob(job, steps);
          const { status, peakRss = 0, memory = Infinity, cpus = 2, nodeCount } = row;
          sums.jobs++;
          sums.steps += steps.count;
          if (status === 'COMPLETED' && peakRss >= AT_REQUEST * memory) sums.atRequest++;
          if (steps.mayUnderstate && (cpus > 1 || nodeCount)) sums.understated++;
          sink.add(row, line);
        }
      }
    }
    if (this.#rows === 0) return;

    const others = [
      ...Array.from(leftOut, ([why, jobs]) => `${counted(jobs, 'job')} ${why}`),
      sums.stepsLeftOut > 0 && `${counted(sums.stepsLeftOut, 'step')} of those`,
      this.#repeats > 0 && counted(this.#repeats, 'repeated row'),
    ].filter(Boolean);
    sink.note(
      `Read ${counted(this.#rows, 'row')} of sacct: ${counted(sums.jobs, 'job')} that ended, with ${counted(sums.steps, 'step')}.` +
        (others.length > 0 ? ` Left out: ${others.join(', ')}.` : ''),
    );
    if (sums.atRequest > 0)
      sink.note(
        `${counted(sums.atRequest, 'job')} completed with a peak at the request. MaxRSS may include the page cache, which fills whatever is free, so less might do.`,
      );
    if (sums.understated > 0)
      sink.warn(
        `${counted(sums.understated, 'job')} used srun, and MaxRSS is the peak of only one task of a step. If a step had several, the job needs more than is shown. Add NTasks to sacct's columns.`,
      );
  }
}

/** A requeue keeps a job's id and resets its time of submission. */
function isSameRun(earlier: SacctRow, later: SacctRow): boolean {
  if (later.submit !== undefined) return earlier.submit === later.submit;
  if (later.start !== undefined) return (earlier.start ?? later.start) === later.start;
  if (UNFINISHED.has(LEFT_OUT[earlier.state!]!)) return true;
  return earlier.state === later.state && earlier.elapsed === later.elapsed;
}

function whyLeftOut(job: SacctRow, has: ReadonlySet<keyof SacctRow>): string | undefined {
  const { state, start, end, id } = job;
  const lacksStart = has.has('start') && start === undefined;
  if (state && LEFT_OUT[state]) return LEFT_OUT[state];
  if (!state && (id!.includes('[') || (lacksStart && end === undefined))) return 'pending';
  if (!state && has.has('end') && end === undefined) return 'running';
  // Before Slurm 22.05, a job that was cancelled as it waited has its end for a start.
  const neverRan = lacksStart || (state === 'CANCELLED' && elapsedOf(job) === 0);
  return neverRan ? 'cancelled before a start' : undefined;
}
