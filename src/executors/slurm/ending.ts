// How a job ended, from Slurm's state if it still has one, and from what the job left in its folder.
import { readdirSync } from 'node:fs';
import type { Cause, Outcome } from '../../model/outcome.ts';
import { defined } from '../../lib/plain.ts';
import { parseHostlist } from '../../model/hostlist.ts';
import { outputIn } from '../output.ts';
import { endOf, exitIn, lastWordsIn, readIn } from '../workdir.ts';
import type { Job } from './jobs.ts';
import { ENDS } from './states.ts';

/** A site that polls memory kills with no state of its own, and a step's kill does not end the job. */
const OUT_OF_MEMORY = /(slurmstepd|error:).*(Exceeded job memory limit|oom.kill event)/;

const NOTICES: Readonly<Record<string, Cause>> = {
  'TIME LIMIT': 'timeout',
  'NODE FAILURE': 'node-failure',
  PREEMPTION: 'preempted',
};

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
  const stated = job ? ENDS[job.state] : noticeIn(stderr, started?.id);
  const cause = OUT_OF_MEMORY.test(stderr) ? 'out-of-memory' : stated;
  if (!job && !exit && !cause) return undefined;

  const isUnseen = job?.state === 'FAILED' && job.nodes !== undefined && !started;
  // `sacct` may be 128 out, and the job's own file never is.
  const told = job && (job.exitCode - (exit?.code ?? NaN)) % 128 !== 0 ? job.exitCode : exit?.code;
  const code = cause === 'out-of-memory' ? 137 : started && told;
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
  const { scriptPeak, stepPeak = 0, cpuTime } = job?.accounted ?? {};
  return defined({
    exitCode: isFailure && code === 0 ? undefined : code,
    cause: cause ?? (isFailure && !code ? 'error' : undefined),
    message: (isFailure && said.filter(Boolean).join('\n')) || undefined,
    output: code && !cause ? outputIn(workdir) : undefined,
    start,
    complete,
    nativeId: id,
    hostname: nodes,
    nodes: nodes ? namesIn(nodes) : undefined,
    queue: nodes && job?.partition,
    workdir,
    acceleratorIds: started?.devices?.split(',').filter((device) => device !== 'NoDevFiles'),
    // Requests are per node, and nothing tells what each of several nodes used.
    usage: /[,[]/.test(nodes ?? '')
      ? undefined
      : defined({
          peakRss: Math.max(sampledIn(workdir) ?? scriptPeak ?? 0, stepPeak) || undefined,
          cpuTime: cpuTime === undefined ? exit?.cpuTime : Math.max(cpuTime, exit?.cpuTime ?? 0),
        }),
  });
}

/** The job's own measure of its peak so far. It does not see the steps that `srun` starts. */
export function sampledIn(workdir: string): number | undefined {
  return 1024 * Number(readIn(workdir, 'peak')?.text.split('\n').at(-1)) || undefined;
}

export function namesIn(hostlist: string): string[] {
  return parseHostlist(hostlist).names();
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
