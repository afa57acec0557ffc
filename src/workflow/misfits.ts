// Finds what can never fit before the run starts, not after hours of what it depends on.
import { createHost } from '../host/create.ts';
import type { Host } from '../host/host.ts';
import type { HostOptions } from '../host/options.ts';
import type { AllotError } from '../model/errors.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Task } from '../model/task.ts';
import type { TaskEnding } from './task-results.ts';
import type { LinkedStage } from './steps.ts';

/** How the first task of each such stage ends. Only a task's refusal is recorded: a group has no records. */
export async function findMisfits(
  stages: readonly LinkedStage[],
  host: Host,
  { cluster, fleet }: Pick<HostOptions, 'cluster' | 'fleet'>,
): Promise<Map<LinkedStage, TaskEnding>> {
  const misfits = new Map<LinkedStage, TaskEnding>();
  if (stages.length === 0) return misfits;
  const bare = await createHost({ cluster, fleet });
  let last: TraceRecord | undefined;
  host.hooks.onTrace.tap('misfits', (record) => (last = record));

  for (const linked of stages) {
    const { stage } = linked;
    const task = 'group' in stage ? stage.group : stage.tasks[0]!;
    const declared = await refusalOf(bare, task);
    // A plugin may still lower what a task declares, so only the host's own refusal counts.
    const error = 'group' in stage ? declared : declared && (await refusalOf(host, task));
    if (!error) continue;
    const attempts = 'group' in stage ? [] : [last!];
    misfits.set(linked, {
      status: attempts[0]?.errorAction === 'IGNORE' ? 'ignored' : 'failed',
      error,
      attempts,
    });
  }
  await bare.close();
  return misfits;
}

function refusalOf(host: Host, task: Task): Promise<AllotError | undefined> {
  return host.prepare(task).then(
    () => undefined,
    (error: AllotError) => error,
  );
}
