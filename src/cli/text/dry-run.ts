import { counted } from '../../lib/counted.ts';
import type { Jobspec } from '../../model/jobspec.ts';
import { formatResources } from '../../model/resources.ts';
import { titleOf } from '../../model/task.ts';
import { dryRun, type PlannedTask } from '../../workflow/dry-run.ts';
import type { WorkflowOptions } from '../../workflow/setup.ts';
import { printJson, printLines, printWarning } from '../print.ts';

const TALLIES: Readonly<Record<PlannedTask['action'], string>> = {
  run: 'to run',
  adopt: 'to adopt',
  keep: 'done already',
  refuse: 'refused',
  skip: 'skipped',
};

export async function printDryRun(
  jobspec: Jobspec,
  options: WorkflowOptions,
  json?: boolean,
): Promise<number> {
  const tasks = await dryRun(jobspec, { ...options, warn: printWarning });
  const tallies = Object.entries(TALLIES).flatMap(([wanted, words]) => {
    const count = tasks.filter(({ action }) => action === wanted).length;
    return count > 0 ? `${count} ${words}` : [];
  });
  if (json) printJson({ tasks });
  else
    printLines([
      ...tasks.flatMap((task) => linesOf(task, options.resume)),
      `Dry run: ${counted(tasks.length, 'task')}, ${tallies.join(', ')}.`,
    ]);
  return tasks.some(({ action }) => action === 'refuse') ? 1 : 0;
}

function linesOf(task: PlannedTask, isResumed?: boolean): string[] {
  const { action, why, resources = {}, queue, submission } = task;
  if (action === 'keep') return [];
  const request = [formatResources(resources), queue && `in queue ${queue}`]
    .filter(Boolean)
    .join(' ');
  const detail = action !== 'run' ? why : isResumed ? `${request}, because ${why}` : request;
  return [
    `${action.padEnd(6)} ${titleOf(task)}: ${detail}`,
    ...(submission ? submission.split('\n').map((line) => `       ${line}`) : []),
  ];
}
