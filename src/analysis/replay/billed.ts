// What a recorded run was billed. A bill covers whole machines and their idle time, which a price
// for each cpu and GB does not, so the two are never shown together.
import type { RecordedAttempt, RecordedTask } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import type { Accounts } from './account.ts';
import type { GroupOf } from './groups.ts';
import { figure } from './words.ts';

/** The same accounts, with `billed` on each that has a task with a billed cost. */
export function withBilled(
  accounts: Accounts,
  tasks: readonly RecordedTask[],
  groupOf: GroupOf,
): Accounts {
  const sums = new Map<string, number>();
  for (const task of tasks.filter(isBilled))
    sums.set(groupOf(task), (sums.get(groupOf(task)) ?? 0) + sumOf(task));
  if (sums.size === 0) return accounts;
  return {
    total: { ...accounts.total, billed: [...sums.values()].reduce((a, b) => a + b) },
    processes: accounts.processes.map((one) => ({ ...one, billed: sums.get(one.process) })),
  };
}

/** Says what the bill leaves out, and what of it went on attempts that did not complete. */
export function billedNotes(tasks: readonly RecordedTask[]): string[] {
  const billed = tasks.filter(isBilled);
  if (billed.length === 0) return [];
  const failed = billed.flat().filter(({ status }) => status !== 'COMPLETED');
  const parts = Object.entries({
    'work lost with a spot machine': failed.filter(({ cause }) => cause === 'preempted'),
    'other work that did not complete': failed.filter(({ cause }) => cause !== 'preempted'),
  }).flatMap(([what, all]) =>
    all.length > 0
      ? `${figure(sumOf(all))} went on ${what} (${counted(all.length, 'attempt')})`
      : [],
  );
  const unbilled = tasks.length - billed.length;
  const sentences = [
    "Billed is Seqera's figure for the recorded run.",
    parts.length > 0 && `Of that, ${parts.join(', and ')}.`,
    unbilled > 0 && `It leaves out ${counted(unbilled, 'task')} with no cost.`,
    'To compare the cost of policies, give --price.',
  ];
  return [sentences.filter(Boolean).join(' ')];
}

function isBilled(task: RecordedTask): boolean {
  return task.some(({ billed }) => billed !== undefined);
}

function sumOf(attempts: readonly RecordedAttempt[]): number {
  return attempts.reduce((sum, { billed = 0 }) => sum + billed, 0);
}
