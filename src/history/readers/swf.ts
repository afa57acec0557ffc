// Reads the Standard Workload Format, in which the Parallel Workloads Archive keeps clusters' job logs.
import { counted } from '../../lib/counted.ts';
import { SECOND } from '../../model/units.ts';
import { Fault, type FileSource } from '../source.ts';
import { blankRow, type TraceRow } from './columns.ts';
import { eachLine, MOST_LINES_ABOVE_HEADER } from './text.ts';

// prettier-ignore
const FIELDS = [
  'id', 'submit', 'wait', 'runtime', 'processors', 'cpuTime', 'memory', 'requestedProcessors', 'requestedTime',
  'requestedMemory', 'status', 'user', 'group', 'application', 'queue', 'partition', 'precedingJob', 'thinkTime',
] as const;

/** Times are seconds. Cpu time and kilobytes of memory are for each processor. What the log gives as -1 is left out. */
type Job = Partial<Record<(typeof FIELDS)[number], number>>;

const NUMBER = /^-?\d{1,12}(\.\d*)?(e[+-]?\d)?$/i;
const HEADER = /^\s*;\s*(UnixStartTime|MaxProcs|MaxNodes|MaxJobs)\s*:\s*(\d{1,12})(?![\d,.])/i;
const KILOBYTE = 1024;
const STATUS = { failed: 0, cancelled: 5, ofParts: [2, 3, 4] };

export const swf: FileSource = {
  unit: 'line',
  adviceFormat: 'slurm',
  areJobs: true,
  toMeasure:
    'This log gives no used memory. To replay its waits, add --cluster, or a line such as "; MaxProcs: 128".',

  recognizes: (start) =>
    start
      .split(/[\r\n]+/, MOST_LINES_ABOVE_HEADER)
      .some((line) => HEADER.test(line) || !(jobIn(line) instanceof Fault)),

  async read(chunks, sink) {
    const header = new Map<string, number>();
    const leftOut = new Map<string, number>();
    let jobs = 0;
    await eachLine(chunks, sink.file, (line, number) => {
      const [, key, value] = HEADER.exec(line) ?? [];
      if (key) header.set(key.toLowerCase(), Number(value));
      if (/^\s*(;|$)/.test(line)) return;
      const job = jobIn(line);
      if (job instanceof Fault) return sink.add(job, number);
      const why = whyLeftOut(job);
      if (why) return void leftOut.set(why, (leftOut.get(why) ?? 0) + 1);
      jobs++;
      sink.add(rowOf(job, header.get('unixstarttime') ?? 0), number);
    });
    const processors = header.get('maxprocs') || header.get('maxnodes') || undefined;
    sink.describe({ scheduler: 'easy', unit: 'processor', processors });
    const others = Array.from(leftOut, ([why, lines]) => `${counted(lines, 'line')} ${why}`);
    sink.note(
      `Read ${counted(jobs, 'job')} in the Standard Workload Format.` +
        (others.length > 0 ? ` Left out: ${others.join(', ')}.` : ''),
    );
  },
};

function jobIn(line: string): Job | Fault {
  const cells = line.trim().split(/\s+/, FIELDS.length + 1);
  if (cells.length !== FIELDS.length)
    return new Fault(`it is not ${FIELDS.length} numbers between spaces`, line.trim());
  const job: Job = {};
  for (const [index, cell] of cells.entries()) {
    if (!NUMBER.test(cell)) return new Fault(`field ${index + 1} is not a number`, cell);
    job[FIELDS[index]!] = Number(cell) < 0 ? undefined : Number(cell);
  }
  return job;
}

function whyLeftOut(job: Job): string | undefined {
  const { submit, runtime, status = -1 } = job;
  // A job that ran in parts has a line for the whole too.
  if (STATUS.ofParts.includes(status)) return 'for a part of a job';
  if (status === STATUS.cancelled && !runtime) return 'for a job that never started';
  const isWhole = submit !== undefined && runtime !== undefined && processorsOf(job) > 0;
  return isWhole ? undefined : 'with no submit time, runtime or processors';
}

function processorsOf({ processors, requestedProcessors }: Job): number {
  return Math.ceil(processors || requestedProcessors || 0);
}

/** Each processor is given as a node of one cpu, since the log's amounts are for each. */
function rowOf(job: Job, origin: number): TraceRow {
  const { id = '?', wait, runtime = 0, cpuTime, status } = job;
  const named = (field: keyof Job): string | undefined =>
    job[field] === undefined ? undefined : `${field} ${job[field]}`;
  const inMilliseconds = (seconds: number): number => Math.round(seconds * SECOND);
  const inBytes = (kilobytes = 0): number | undefined =>
    Math.round(kilobytes * KILOBYTE) || undefined;

  const row = blankRow();
  row.id = row.nativeId = row.tag = String(id);
  row.user = named('user');
  row.account = named('group');
  row.queue = (job.partition ?? job.queue)?.toString();
  row.process = named('application') ?? (row.user ? `jobs of ${row.user}` : 'job');
  row.submit = inMilliseconds(origin + job.submit!);
  row.start = wait === undefined ? undefined : row.submit + inMilliseconds(wait);
  row.realtime = inMilliseconds(runtime);
  row.time = inMilliseconds(job.requestedTime ?? 0) || undefined;
  row.nodeCount = processorsOf(job) > 1 ? processorsOf(job) : undefined;
  row.cpus = 1;
  row.memory = inBytes(job.requestedMemory);
  row.peakRss = inBytes(job.memory);
  if (cpuTime !== undefined && runtime > 0) row.pcpu = (100 * cpuTime) / runtime;
  row.status =
    status === STATUS.cancelled ? 'ABORTED' : status === STATUS.failed ? 'FAILED' : 'COMPLETED';
  if (status === STATUS.cancelled) row.cause = 'cancelled';
  return row;
}
