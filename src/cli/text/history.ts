// What was learnt and what was saved, as lines for a person.
import type { LearntProcess, PastRun, Range, Seen } from '../../analysis/learnt.ts';
import { differenceOf, roughly, type RunSaving, savingLines } from '../../analysis/saving.ts';
import { counted } from '../../lib/counted.ts';
import { formatResources } from '../../model/resources.ts';
import { formatDuration, formatSize } from '../../model/units.ts';
import { noteLines, reasonLines } from './attempts.ts';
import { type Column, table } from './table.ts';

export interface LearntFolder {
  readonly dir: string;
  readonly pipeline?: string;
  readonly profile?: string;
  /** The names of the plugins that size the next run. */
  readonly policy: readonly string[];
  readonly processes: readonly LearntProcess[];
}

const COLUMNS: readonly Column<RunSaving>[] = [
  ['', 'attempts', ({ attempts }) => attempts.toLocaleString('en')],
  ['', 'failed', ({ failures }) => failures.toLocaleString('en')],
  ['GB-hours', 'saved', ({ memory }) => roughly(memory.saved)],
  ['cpu-hours', 'saved', ({ cpu }) => roughly(cpu.saved)],
  ['', 'cost', ({ cost }) => roughly(cost.reserved)],
  ['money', 'saved', ({ cost }) => roughly(cost.saved)],
  ['', '', ({ cost }) => differenceOf(cost)],
];

export function folderLines({ dir, pipeline, profile, policy, processes }: LearntFolder): string[] {
  const of = [pipeline, profile && `profile ${profile}`].filter(Boolean).join(', ');
  return [
    of ? `${of} (${dir})` : dir,
    policy.length > 0
      ? `Policy: ${policy.join(', ')}`
      : 'Policy: none. To see what one would give, add --plugin learn.',
    '',
    ...(processes.length > 0 ? processes.flatMap(processLines) : ['Nothing is remembered.', '']),
  ];
}

function processLines({ process, seen, declared, next }: LearntProcess): string[] {
  const gets =
    'refusal' in next
      ? [`  next  refused: ${next.refusal}`]
      : [
          `  next  ${formatResources(next.resources)}${next.queue ? ` in queue ${next.queue}` : ''}`,
          ...[...reasonLines(next.reasons), ...noteLines(next.annotations)].map(
            (line) => `        ${line}`,
          ),
        ];
  const [counts, use] = seenLines(seen);
  return [
    process,
    `  seen  ${counts}`,
    ...(use ? [`        ${use}`] : []),
    `  asks  ${formatResources(declared) || 'nothing'}`,
    ...gets,
    '',
  ];
}

function seenLines(seen: Seen): string[] {
  const { completed, failed, outOfMemory, variants } = seen;
  const span = (title: string, range: Range | undefined, show: (one: number) => string): unknown =>
    range &&
    `${title} ${[...new Set([range.least, range.most].map((one) => show(one)))].join(' to ')}`;
  const counts = [
    `${counted(completed, 'task')} completed`,
    failed > 0 && `${counted(failed, 'attempt')} failed`,
    outOfMemory > 0 && `${outOfMemory} out of memory`,
    variants > 1 && `in ${variants} variants`,
  ];
  const use = [
    span('peak', seen.peak, formatSize),
    span('busy cpus', seen.busyCpus, (cpus) => (cpus < 0.05 ? '<0.1' : cpus.toFixed(1))),
    span('time', seen.runtime, formatDuration),
    span('input', seen.inputSize, formatSize),
  ];
  return [counts, use].map((parts) => parts.filter(Boolean).join(', '));
}

export function runLines(runs: readonly PastRun[], total: RunSaving): string[] {
  if (runs.length === 0) return [];
  const titleOf = ({ name, file, start }: PastRun): string =>
    file ? name : `${new Date(start).toISOString().replace(/[-:]|\..*/g, '')} *`;
  return [
    "Saved against the pipeline's own requests, with failed attempts charged:",
    ...table(COLUMNS, [...runs.map((run) => [titleOf(run), run] as const), ['in all', total]]),
    ...(runs.every(({ file }) => file) ? [] : ['* Only as much of it as is remembered.']),
    '',
    ...savingLines(total),
  ];
}
