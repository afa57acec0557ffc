import { LOCAL } from '../../load/executors.ts';
import { formatResources } from '../../model/resources.ts';
import { fullTitleOf } from '../../model/row.ts';
import { formatDuration } from '../../model/units.ts';
import { type RunningAttempt, STATES } from '../../workflow/standings.ts';
import { type RunOverview, readOverview } from '../../workflow/status.ts';
import { aligned, printJson, printLines } from '../print.ts';
import { section, unfinishedLines } from '../text/summary.ts';

const MOST_LISTED = 20;

export default async function status(dir: string, flags: { json?: boolean }): Promise<number> {
  const overview = await readOverview(dir);
  if (flags.json) printJson(overview);
  else printLines(linesOf(overview));
  return 0;
}

function linesOf({
  status,
  name,
  executor = LOCAL,
  start = Date.now(),
  complete,
  counts,
  running,
  unfinished,
}: RunOverview): string[] {
  const since = (time: number, end = Date.now()): string =>
    formatDuration(Math.max(1, Math.round((end - time) / 1000)) * 1000);
  const title = `${name === undefined ? 'The run' : `Run ${name}`}${executor === LOCAL ? '' : `, on ${executor},`}`;
  const head =
    status === 'running'
      ? `${title} has been running for ${since(start)}.`
      : status === 'interrupted'
        ? `${title} was interrupted: its driver is gone. Run it again with --resume.`
        : `${title} ended as ${status}, after ${since(start, complete)}.`;

  const states = STATES.filter(
    (state) => state === 'completed' || counts.some((row) => row[state] > 0),
  );
  const table = [
    ['task', ...states],
    ...counts.map((row) => [row.name, ...states.map((state) => `${row[state]}`)]),
  ];
  const cellsOf = (one: RunningAttempt): string[] => [
    fullTitleOf(one),
    `attempt ${one.attempt}`,
    one.reason ? `${one.state} (${one.reason})` : one.state,
    formatResources(one.resources),
    `sent ${since(one.submit)} ago`,
    one.nativeId === undefined ? '' : `job ${one.nativeId}`,
  ];
  const more = running.length > MOST_LISTED ? [`and ${running.length - MOST_LISTED} more`] : [];
  return [
    head,
    '',
    ...aligned(table),
    ...section(running.some(({ state }) => state === 'queued') ? 'Running or queued' : 'Running', [
      ...aligned(running.slice(0, MOST_LISTED).map(cellsOf)),
      ...more,
    ]),
    ...unfinishedLines(unfinished),
  ];
}
