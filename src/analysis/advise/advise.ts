// Requests for each process, from what its tasks used.
import type { RecordedTask } from '../../formats/trace-reader/records.ts';
import { counted } from '../../lib/counted.ts';
import { groupBy } from '../../lib/group-by.ts';
import type { Resources } from '../../model/resources.ts';
import { declarations } from '../replay/job.ts';
import {
  cpusFor,
  largest,
  memoryFor,
  roundSize,
  roundTime,
  type Sizing,
  timeFor,
} from './sizing.ts';

/** What is left out stays as the pipeline has it. */
export interface Advice {
  readonly process: string;
  readonly cpus?: number;
  /** The first request, then that of each retry. The last is the cap. */
  readonly memory?: readonly number[];
  readonly time?: readonly number[];
  /** What follows a failure that is not retried: `ignore` where the recorded run did so. */
  readonly otherwise: 'finish' | 'ignore';
  readonly evidence: readonly string[];
}

const RETRIES = 3;
/** How tasks end on the usual executors when they run out of memory or time. */
export const SHORTAGE_EXITS: readonly number[] = [104, 130, 134, 137, 139, 140, 143, 247];

export function advise(tasks: readonly RecordedTask[]): Advice[] {
  const declaredBy = declarations(tasks);
  const processes = groupBy(tasks, ([first]) => first!.process);
  const qualified = [...processes.keys()].filter((name) => name.includes(':'));
  const byLastPart = new Map(qualified.map((name) => [name.split(':').at(-1), name]));
  return Array.from(processes, ([process, own]) => {
    if (!byLastPart.has(process)) return adviceOn(process, own, own.map(declaredBy));
    const why = `a selector of this name would also match ${JSON.stringify(byLastPart.get(process))}`;
    return { process, otherwise: 'finish', evidence: [why] };
  });
}

/** A retry past the end of both lists would get no more than the last. */
export function retriesOf({ memory, time }: Advice): number {
  return memory || time ? Math.max(memory?.length ?? 0, time?.length ?? 0) - 1 : RETRIES;
}

function adviceOn(
  process: string,
  tasks: readonly RecordedTask[],
  requests: readonly Resources[],
): Advice {
  const records = tasks.flat();
  const declared = largestOf(requests);
  const given = largestOf(records);
  const usual = largestOf(records.filter(({ attempt }) => attempt === 1));
  const completed = records.filter(({ status }) => status === 'COMPLETED');
  const short = tasks.filter((task) => ranOut(task, usual)).length;
  const findings = { tasks, completed, declared, ranOut: short > 0 };

  const cpus = cpusFor(findings);
  const memory = memoryFor(findings);
  const time = timeFor(findings, cpus.amount);
  const warning = short > 0 ? `; ${short} ran out of memory or time, so nothing is lowered` : '';
  return {
    process,
    cpus: cpus.amount,
    memory: ladder(memory, given.memory, roundSize),
    time: ladder(time, given.time, roundTime),
    otherwise: records.some(({ errorAction }) => errorAction === 'IGNORE') ? 'ignore' : 'finish',
    evidence: [
      `${completed.length} of ${counted(tasks.length, 'task')} completed${warning}`,
      `cpus: ${cpus.why}`,
      `memory: ${memory.why}`,
      `time: ${time.why}`,
    ],
  };
}

function largestOf(requests: readonly Pick<Resources, 'cpus' | 'memory' | 'time'>[]): Resources {
  return {
    cpus: largest(requests, ({ cpus }) => cpus),
    memory: largest(requests, ({ memory }) => memory),
    time: largest(requests, ({ time }) => time),
  };
}

/** A trace may lack the failure and show only the retry. That counts, unless it had no more than usual. */
function ranOut(task: RecordedTask, usual: Resources): boolean {
  const { attempt, memory = Infinity, time = 0 } = task[0]!;
  if (attempt > 1 && (memory > (usual.memory ?? 0) || time > (usual.time ?? 0))) return true;
  return task.some(
    ({ status, cause, exit = 0 }) =>
      status === 'FAILED' &&
      (cause === 'out-of-memory' || cause === 'timeout' || SHORTAGE_EXITS.includes(exit)),
  );
}

/** Each retry at least doubles, and the last gets all that the recorded run ever gave. */
function ladder(
  { amount, reach = 0 }: Sizing,
  recorded: number | undefined,
  round: (amount: number) => number,
): number[] | undefined {
  if (amount === undefined) return undefined;
  const cap = Math.max(round(4 * amount), reach, recorded ?? 0);
  const factor = Math.max(2, (cap / amount) ** (1 / RETRIES));
  const retries = Array.from({ length: RETRIES }, (_, i) => round(amount * factor ** (i + 1)));
  return [...new Set([amount, ...retries.map((rung) => Math.min(rung, cap))])];
}
