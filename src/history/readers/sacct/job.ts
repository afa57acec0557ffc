// From one run of a job, with its steps, to a row of a trace.
import { BoundedCache } from '../../../lib/cache.ts';
import { isJustShort } from '../../../model/causes.ts';
import type { Cause } from '../../../model/outcome.ts';
import { blankRow, type TraceRow } from '../columns.ts';
import type { SacctRow, State } from './columns.ts';
import { cpuTimeOf, type Steps } from './steps.ts';

const CAUSE_BY_STATE: Partial<Record<State, Cause>> = {
  OUT_OF_MEMORY: 'out-of-memory',
  TIMEOUT: 'timeout',
  DEADLINE: 'timeout',
  PREEMPTED: 'preempted',
  REQUEUED: 'preempted',
  NODE_FAIL: 'node-failure',
  BOOT_FAIL: 'node-failure',
  CANCELLED: 'cancelled',
};
/** A shell adds this to the signal that ended a command. */
const SIGNALLED = 128;
/** Slurm gives this in place of a signal when a job ran out of memory. */
const OOM_SIGNAL = 125;

const SIGNALS = { kill: 9, usr2: 12, term: 15 };
/** The type of a slice of an NVIDIA GPU, such as `1g.10gb`. Slurm cannot measure one. */
const MIG = /\dg\.\d+gb/;

const texts = new BoundedCache<string>(10_000);

/** Many jobs share one copy. A slice of a line would keep that whole chunk of the file alive. */
function shared(text: string | undefined): string | undefined {
  return text && texts.get(text, () => ` ${text}`.slice(1));
}

/** Names that differ only in a number are one process. Nextflow's jobs are `nf-PROCESS_(tag)`. */
export function processOf(jobName: string): string {
  return /^(nf-.+?)_\(/.exec(jobName)?.[1] ?? jobName.replace(/\d+(\.\d+)*/g, '#');
}

/** How long the job ran, without the time for which it was suspended. */
export function elapsedOf({
  elapsed,
  start,
  end,
  reservedCpuTime,
  cpus,
}: SacctRow): number | undefined {
  if (elapsed !== undefined) return elapsed;
  if (start !== undefined && end !== undefined) return Math.max(0, end - start);
  return reservedCpuTime !== undefined && cpus ? reservedCpuTime / cpus : undefined;
}

/** Its amounts are those of one node. What was allocated is what the job kept from others. */
export function rowOfJob(job: SacctRow, steps: Steps): TraceRow {
  const { id, allocated, requested } = job;
  // Any user of the cluster chooses a name, and it is printed on an admin's terminal.
  const name = job.name?.replace(/\p{Cc}/gu, ' ') ?? 'unnamed';
  const nodes = allocated?.nodes || job.nodes || requested?.nodes || 1;
  const cpus = allocated?.cpus || job.cpus || requested?.cpus;
  const gpus = [allocated, job.gres, requested].find((tres) => tres?.gpus);
  const memory = allocated?.memory || requestedMemory(job, nodes, cpus) || requested?.memory;
  // Without steps, as under `sacct -X`, a job's cpu time is printed as 0.
  const cpuTime = cpuTimeOf(job) || steps.cpuTime;

  const row = blankRow();
  row.id = row.taskId = job.cluster ? `${job.cluster}/${id}` : id;
  row.nativeId = row.tag = id;
  row.process = shared(processOf(name));
  row.name = `${name} (${id})`;
  row.user = shared(job.user);
  row.account = shared(job.account);
  row.queue = shared(job.partition);
  row.submit = job.submit ?? job.eligible;
  if (job.eligible! > row.submit!) row.eligible = job.eligible;
  row.start = job.start;
  row.complete = job.end;
  row.realtime = elapsedOf(job);
  row.time = job.timeLimit || undefined;
  row.nodeCount = nodes > 1 ? nodes : undefined;
  row.ranks = steps.mostTasks > 1 ? steps.mostTasks : undefined;
  row.cpus = cpus ? cpus / nodes : undefined;
  row.memory = memory ? Math.round(memory / nodes) : undefined;
  row.accelerator = gpus && gpus.gpus! / nodes;
  row.acceleratorType = shared(gpus?.gpuType);
  row.peakRss = Math.round(steps.peakOn(nodes, row.memory) || (job.maxRss ?? 0)) || undefined;
  // A site that gathers no usage prints 0 for the cpu time too.
  if (cpuTime || (cpuTime === 0 && row.peakRss)) {
    row.cpuTime = cpuTime / nodes;
    // A load of 0 counts as not measured, so that of an idle job is not rounded to it.
    const load = row.realtime ? (100 * row.cpuTime) / row.realtime : undefined;
    row.pcpu = load && (Math.round(10 * load) / 10 || load);
  }
  const busyGpus = gpus && !MIG.test(gpus.gpuType ?? '') ? steps.peakOfGpus('busyGpus') : undefined;
  if (busyGpus !== undefined) {
    row.busyGpus = Math.min(busyGpus / nodes, row.accelerator!);
    row.peakGpuMemory = Math.round(steps.peakOfGpus('gpuMemory')! / nodes) || undefined;
  }
  const [, array, index] = /^(\d+)_(\d+)$/.exec(id!) ?? [];
  if (array) [row.arrayJobId, row.arrayTaskId] = [array, Number(index)];
  setEnding(row, job, steps);
  return row;
}

/** The sum over all nodes. It is 0 for `--mem=0`, which takes whatever a node has. */
function requestedMemory({ memory }: SacctRow, nodes: number, cpus = 0): number | undefined {
  return memory && memory.bytes * { job: 1, node: nodes, cpu: cpus }[memory.per];
}

function setEnding(row: TraceRow, job: SacctRow, steps: Steps): void {
  const { code = 0, signal = 0 } = job.exit ?? {};
  const state = job.state ?? (code || signal ? 'FAILED' : 'COMPLETED');
  if (state === 'COMPLETED') {
    row.status = state;
    row.exit = job.exit?.code;
    return;
  }
  // Without cgroups, Slurm kills a step that it finds above its memory, and does not say why.
  const wasOver = steps.hadSigkill && (row.peakRss ?? 0) > (row.memory ?? Infinity);
  const ranOut =
    state === 'FAILED' ? steps.hadOomKill || wasOver : state === 'CANCELLED' && wasOver;
  row.cause = ranOut ? 'out-of-memory' : CAUSE_BY_STATE[state];
  row.status = row.cause === 'cancelled' ? 'ABORTED' : 'FAILED';
  row.exit = code
    ? wholeCode(code, row)
    : (signal && signal !== OOM_SIGNAL && SIGNALLED + signal) || undefined;
}

/**
 * Before Slurm 25.11, `sacct` takes 128 off an exit code, so that of a killed command is 9. Programs do
 * exit with 12 and 15 themselves, so those count as a warning of the time limit only near that limit.
 */
function wholeCode(code: number, { realtime = 0, time = Infinity }: TraceRow): number {
  const isWarning = (code === SIGNALS.usr2 || code === SIGNALS.term) && isJustShort(realtime, time);
  return code === SIGNALS.kill || isWarning ? SIGNALLED + code : code;
}
