// How a job ended, from Slurm's state if it still has one, and from what the job left in its folder.
import { readdirSync } from 'node:fs';
import type { Cause, Outcome } from '../../model/outcome.ts';
import { defined } from '../../lib/plain.ts';
import { outputIn } from '../output.ts';
import { endOf, exitIn, lastWordsIn, readIn } from '../workdir.ts';
import type { Job } from './jobs.ts';

/** Every state in which a job has ended, with the cause if the state tells it. */
const ENDS: Readonly<Record<string, Cause | undefined>> = {
  COMPLETED: undefined,
  FAILED: undefined,
  OUT_OF_MEMORY: 'out-of-memory',
  TIMEOUT: 'timeout',
  DEADLINE: 'timeout',
  NODE_FAIL: 'node-failure',
  BOOT_FAIL: 'node-failure',
  PREEMPTED: 'preempted',
  CANCELLED: 'cancelled',
};

/** A site that polls memory kills with no state of its own, and a step's kill does not end the job. */
const OUT_OF_MEMORY = /(slurmstepd|error:).*(Exceeded job memory limit|oom.kill event)/;

const NOTICES: Readonly<Record<string, Cause>> = {
  'TIME LIMIT': 'timeout',
  'NODE FAILURE': 'node-failure',
  PREEMPTION: 'preempted',
};

/** Why a job would wait for ever. A site that does not enforce its limits at once accepts such jobs. */
const HOPELESS = /^(PartitionTimeLimit|BadConstraints|QOSMin|(QOS|Assoc)Max\w+Per(Job|Node))/;

const SCHEDULER_PASSES = 5 * 60_000;

export function hasEnded(job?: Job): boolean {
  return job !== undefined && job.state in ENDS;
}

/** `age` is how long the job has been watched. */
export function isHopeless(
  { state, reason = '' }: Job,
  age: number,
  hasTooManyNodes: boolean,
): boolean {
  if (state !== 'PENDING') return false;
  // Until the scheduler has looked at it, a job has this reason for any trouble with its partition.
  if (reason === 'PartitionConfig') return age > SCHEDULER_PASSES;
  // This may also mean that nodes are down.
  if (reason === 'PartitionNodeLimit') return hasTooManyNodes;
  return HOPELESS.test(reason);
}

/** What a job wrote of itself as it began. */
export function startIn(
  workdir: string,
): { id: string; nodes?: string; devices?: string; time: number } | undefined {
  // On NFS, listing a folder drops what is cached of the files that it lacked.
  const started = readdirSync(workdir).includes('started') ? readIn(workdir, 'started') : undefined;
  const [id = '', nodes, devices] = started?.text.split(' ') ?? [];
  return /^\d/.test(id) ? { id, nodes, devices, time: started!.time } : undefined;
}

/** `job` has ended, or is undefined if Slurm has forgotten it. Undefined if nothing tells how it ended. */
export function outcomeOf(job: Job | undefined, workdir: string): Outcome | undefined {
  const started = startIn(workdir);
  const exit = exitIn(workdir);
  const stderr = endOf(workdir, 'stderr').text;
  const id = job?.id ?? started?.id;
  const stated = job ? ENDS[job.state] : noticeIn(stderr, id);
  const cause = OUT_OF_MEMORY.test(stderr) ? 'out-of-memory' : stated;
  if (!job && !exit && !cause) return undefined;

  const isUnseen = job?.state === 'FAILED' && job.nodes !== undefined && !started;
  const code = cause === 'out-of-memory' ? 137 : started && (job?.exitCode ?? exit?.code);
  const isFailure = cause !== undefined || Boolean(code) || job?.state === 'FAILED';
  const said = [
    isFailure && lastWordsIn(workdir),
    job &&
      (stated ?? !exit) &&
      `Slurm ended job ${id} as ${job.state}${job.reason && job.reason !== 'None' ? ` (${job.reason})` : ''}.`,
    isUnseen &&
      `${job.nodes} could not write to ${workdir}. Put the run folder, with --dir, where every node can see it.`,
  ];
  const complete = exit?.time ?? job?.complete ?? readIn(workdir, 'peak')?.time ?? Date.now();
  const start = Math.min(started?.time ?? job?.start ?? complete, complete);
  const nodes = started?.nodes ?? job?.nodes;
  const sampled = 1024 * Number(readIn(workdir, 'peak')?.text.split('\n').at(-1) ?? 0);
  return defined({
    exitCode: isFailure && code === 0 ? undefined : code,
    cause: cause ?? (isFailure && !code ? 'error' : undefined),
    message: (isFailure && said.filter(Boolean).join('\n')) || undefined,
    output: code && !cause ? outputIn(workdir) : undefined,
    start,
    complete,
    nativeId: id,
    hostname: nodes,
    workdir,
    acceleratorIds: started?.devices?.split(',').filter((device) => device !== 'NoDevFiles'),
    // Requests are per node, and nothing tells what each of several nodes used.
    usage: /[,[]/.test(nodes ?? '')
      ? undefined
      : defined({
          peakRss: Math.max(sampled || 0, job?.peakRss ?? 0) || undefined,
          cpuTime:
            job?.cpuTime === undefined ? exit?.cpuTime : Math.max(job.cpuTime, exit?.cpuTime ?? 0),
        }),
  });
}

/** Slurm writes to a job's stderr why it stops it. */
function noticeIn(stderr: string, id?: string): Cause | undefined {
  const notice = new RegExp(
    `\\*\\*\\* JOB ${id} ON \\S+ CANCELLED AT \\S+( DUE to ([A-Z ]*[A-Z]))?`,
    'i',
  ).exec(stderr);
  return notice ? (NOTICES[notice[2] ?? ''] ?? 'cancelled') : undefined;
}

/** The outcome of a job that never ran, and so took no time. */
export function unstarted(outcome: Outcome): Outcome {
  const now = Date.now();
  return { ...outcome, start: now, complete: now };
}
