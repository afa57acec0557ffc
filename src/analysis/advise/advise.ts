// Requests for each process, from what its tasks used.
import type { RecordedTask } from '../../formats/trace-reader/records.ts';
import { groupBy } from '../../model/group-by.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { Resources } from '../../model/resources.ts';
import { counted } from '../../model/shape.ts';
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

export const RETRIES = 3;
/** How tasks end on the usual executors when they run out of memory or time. */
export const SHORTAGE_EXITS: readonly number[] = [104, 130, 134, 137, 139, 140, 143, 247];

export function advise(tasks: readonly RecordedTask[]): Advice[] {
  const declaredBy = declarations(tasks);
  return Array.from(
    groupBy(tasks, ([first]) => first!.process),
    ([process, own]): Advice => {
      const requests = own.map(declaredBy);
      const declared = {
        cpus: largest(requests, ({ cpus }) => cpus),
        memory: largest(requests, ({ memory }) => memory),
        time: largest(requests, ({ time }) => time),
      };
      const completed = own.map((task) => task.at(-1)!).filter((one) => one.status === 'COMPLETED');
      const short = own.filter((task) => task.some((record) => ranOut(record, task, declared)));
      const findings = { tasks: own, completed, declared, ranOut: short.length > 0 };

      const cpus = cpusFor(findings);
      const memory = memoryFor(findings);
      const time = timeFor(findings, cpus.amount);
      const records = own.flat();
      const warning = `; ${short.length} ran out of memory or time, so nothing is lowered`;
      return {
        process,
        cpus: cpus.amount,
        memory: ladder(
          memory,
          largest(records, (one) => one.memory),
          roundSize,
        ),
        time: ladder(
          time,
          largest(records, (one) => one.time),
          roundTime,
        ),
        otherwise: records.some(({ errorAction }) => errorAction === 'IGNORE')
          ? 'ignore'
          : 'finish',
        evidence: [
          `${completed.length} of ${counted(own.length, 'task')} completed${findings.ranOut ? warning : ''}`,
          `cpus: ${cpus.why}`,
          `memory: ${memory.why}`,
          `time: ${time.why}`,
        ],
      };
    },
  );
}

/** A trace may lack the failure itself, and show only a retry that was given more. */
function ranOut(record: TraceRecord, [first]: RecordedTask, declared: Resources): boolean {
  const { status, cause, exit = 0, attempt, memory = 0, time = 0 } = record;
  if (status === 'FAILED')
    return cause === 'out-of-memory' || cause === 'timeout' || SHORTAGE_EXITS.includes(exit);
  const isLoneRetry = attempt > 1 && record === first;
  return isLoneRetry && (memory > (declared.memory ?? 0) || time > (declared.time ?? 0));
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
