// Finds what can never fit before the run starts, not after hours of what it depends on.
import type { DriverHost } from '../host/host.ts';
import type { LinkedStage } from './steps.ts';
import type { TaskEnding } from './task-results.ts';

/** How the first task of each such stage ends. Only a task's refusal is recorded: a group has no records. */
export async function findMisfits(
  stages: readonly LinkedStage[],
  host: DriverHost,
): Promise<Map<LinkedStage, TaskEnding>> {
  const misfits = new Map<LinkedStage, TaskEnding>();
  for (const linked of stages) {
    const { stage } = linked;
    const { error } = host.asDeclared('group' in stage ? stage.group : stage.tasks[0]!);
    if (!error) continue;
    if ('group' in stage) {
      misfits.set(linked, { status: 'failed', error, attempts: [] });
      continue;
    }
    // A plugin may still lower what a task declares, so only the host's own refusal counts.
    const refusal = await host.refuseEarly(stage.tasks[0]!);
    if (!refusal) continue;
    const { verdict, record } = refusal;
    const status = verdict.action === 'ignore' ? 'ignored' : 'failed';
    misfits.set(linked, { status, error: verdict.error, attempts: [record] });
  }
  return misfits;
}
