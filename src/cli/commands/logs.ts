import { join } from 'node:path';
import { endOf, readIn } from '../../executors/workdir.ts';
import { fullTitleOf } from '../../model/row.ts';
import { masked } from '../../model/secrets.ts';
import { endingOf, requestOf } from '../../model/words.ts';
import { commandIn, SCRIPT } from '../../workflow/attempt-script.ts';
import { readLogs, type TaskLog } from '../../workflow/logs.ts';
import { aligned, printLines } from '../print.ts';
import { section } from '../text/summary.ts';

type AttemptLog = TaskLog['attempts'][number];

const SHOWN_BYTES = 32 * 1024;

export default async function logs(
  dir: string,
  pattern: string | undefined,
  flags: { all?: boolean },
): Promise<number> {
  const tasks = await readLogs(dir, pattern);
  const shown = ({ attempts }: TaskLog): readonly AttemptLog[] =>
    attempts.slice(flags.all ? 0 : -1);
  if (pattern === undefined) {
    const rows = tasks.flatMap((task) =>
      task.attempts.length === 0
        ? [[fullTitleOf(task), 'not started']]
        : shown(task).map((attempt) => [fullTitleOf(task), headOf(attempt), attempt.workdir]),
    );
    printLines([...aligned(rows), '', "To see a task's command and output, add its name or tag."]);
    return 0;
  }
  for (const task of tasks) {
    const title = fullTitleOf(task);
    if (task.attempts.length === 0) printLines([`${title} did not start: ${task.reason}`, '']);
    for (const attempt of shown(task))
      printLines([`${title}, ${headOf(attempt)}`, ...detailsOf(attempt), '']);
  }
  return 0;
}

function headOf({ number, record }: AttemptLog): string {
  const request = record && requestOf(record);
  return `attempt ${number}${request ? `, ${request}` : ''}: ${record ? endingOf(record) : 'not ended'}`;
}

function detailsOf({ image, workdir, record }: AttemptLog): string[] {
  const linesOf = (text = ''): string[] =>
    text
      ? masked(text)
          .replaceAll('\t', '    ')
          .split(/\r*\n|\r/)
      : [];
  const script = readIn(workdir, SCRIPT)?.text;
  const streams = (['stdout', 'stderr'] as const).flatMap((name) => {
    const { text, isCut } = endOf(workdir, name, SHOWN_BYTES);
    return section(`${isCut ? 'The end of ' : ''}${join(workdir, name)}`, linesOf(text));
  });
  // The rest of a message repeats the output, unless the command never started.
  const notes = linesOf(record?.message).filter(
    (line) => streams.length === 0 || line.startsWith('allot: '),
  );
  return [
    ...section(
      `Command (${join(workdir, SCRIPT)} runs it again${image ? ` here, without its image ${image}` : ''})`,
      linesOf(script && commandIn(script)),
    ),
    ...streams,
    ...section('Notes', notes),
  ];
}
