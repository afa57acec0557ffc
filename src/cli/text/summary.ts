// What a run did, for the person who started it.
import { counted } from '../../lib/counted.ts';
import { groupBy } from '../../lib/group-by.ts';
import { quoted } from '../../lib/shell.ts';
import { formatSize } from '../../model/units.ts';
import { KEPT } from '../../load/paths.ts';
import { fullTitleOf } from '../../model/row.ts';
import { shortestPath } from '../../workflow/folder.ts';
import type { TaskStatus } from '../../history/journal/entries.ts';
import type { WorkflowResult, WorkflowTask } from '../../workflow/result.ts';
import { endingOf, requestOf } from '../../model/words.ts';

const STATUSES: readonly TaskStatus[] = ['completed', 'ignored', 'failed', 'cancelled', 'skipped'];
const STDERR_LINES = 10;
const MOST_TAGS = 8;
/** Past so many retried or failed tasks, the rest are only counted or named. */
const MOST_DETAILED = 20;

export function summarize({ status, dir, tasks, setAside, error }: WorkflowResult): string[] {
  const retried = having(tasks, 'completed').filter(
    ({ attempts, cached }) => attempts.length > 1 && !cached,
  );
  const cached = tasks.filter((task) => task.cached).length;
  const counts = STATUSES.filter((one) => having(tasks, one).length > 0).map(
    (one) =>
      `${having(tasks, one).length} ${one}${one === 'completed' && cached > 0 ? ` (${cached} before)` : ''}`,
  );
  return [
    ...section('Retried', detailed(retried, attemptLines)),
    ...unfinishedLines(tasks),
    '',
    ...(error ? [`error: ${error.message}`] : []),
    `Run ${status}: ${counted(tasks.length, 'task')}, ${counts.join(', ')}.`,
    ...(setAside
      ? [
          `Set aside in ${KEPT}: ${counted(setAside.files, 'file')} (${formatSize(setAside.bytes)}). To make room: allot clean ${quoted(shortestPath(dir))}`,
        ]
      : []),
    `Trace and output: ${shortestPath(dir)}`,
    ...(status === 'completed'
      ? []
      : ['To go on from here, add --resume and that --dir to the same command.']),
  ];
}

export function unfinishedLines(tasks: readonly WorkflowTask[]): string[] {
  return [
    ...section('Ignored', detailed(having(tasks, 'ignored'), failureLines)),
    ...section('Failed', detailed(having(tasks, 'failed'), failureLines)),
    ...section('Cancelled', byReason(having(tasks, 'cancelled'))),
    ...section('Skipped', byReason(having(tasks, 'skipped'))),
  ];
}

function having(tasks: readonly WorkflowTask[], wanted: TaskStatus): WorkflowTask[] {
  return tasks.filter(({ status }) => status === wanted);
}

export function section(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? ['', `${title}:`, ...indented(lines)] : [];
}

function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

function detailed(
  tasks: readonly WorkflowTask[],
  linesOf: (task: WorkflowTask) => string[],
): string[] {
  const rest = tasks.slice(MOST_DETAILED);
  return [
    ...tasks
      .slice(0, MOST_DETAILED)
      .flatMap((task) => [fullTitleOf(task), ...indented(linesOf(task))]),
    ...(rest.length > 0 ? [`and ${rest.length} more: ${namesOf(rest)}`] : []),
  ];
}

function attemptLines({ attempts }: WorkflowTask): string[] {
  return attempts.map((record) => {
    const { attempt, errorAction, errorReason } = record;
    const reason = errorReason && errorAction !== 'RETRY' ? `: ${errorReason}` : '';
    const decision =
      errorAction && errorAction !== 'RETRY' ? ` → ${errorAction.toLowerCase()}${reason}` : '';
    return `attempt ${attempt}${requestOf(record) && `, ${requestOf(record)}`}: ${endingOf(record)}${decision}`;
  });
}

function failureLines(task: WorkflowTask): string[] {
  const { message, workdir, errorReason } = task.attempts.at(-1) ?? {};
  const error = task.error?.message ?? task.reason;
  const said =
    message === undefined || message === error ? [] : message.split('\n').slice(-STDERR_LINES);
  return [
    ...attemptLines(task),
    ...(error && error !== errorReason ? [error] : []),
    ...said.map((line) => `| ${line.replaceAll('\t', '    ')}`),
    ...(workdir ? [`output: ${shortestPath(workdir)}`] : []),
  ];
}

function byReason(tasks: readonly WorkflowTask[]): string[] {
  return [...groupBy(tasks, ({ reason }) => reason)].map(
    ([reason, same]) => `because ${reason}: ${namesOf(same)}`,
  );
}

/** Every name, but many replicas only by their count. */
function namesOf(tasks: readonly WorkflowTask[]): string {
  const named = [...groupBy(tasks, ({ name }) => name)];
  return named
    .flatMap(([name, same]) =>
      same.length > MOST_TAGS ? `${name} (${same.length} tasks)` : same.map(fullTitleOf),
    )
    .join(', ');
}
