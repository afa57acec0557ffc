// Single jobs, and each person's changes, for a terminal.
import type { Change } from '../../analysis/advise/changes.ts';
import type { JobUse } from '../../analysis/job-use.ts';
import { formatDuration, formatSize } from '../../model/units.ts';
import { aligned } from '../print.ts';

type Column = readonly [heading: string, cell: (job: JobUse) => string | undefined];

/** `12% of 16 GB`. */
function useOf(
  share: number | undefined,
  had: number | undefined,
  format: (had: number) => string,
): string {
  if (!had) return '-';
  return `${(share === undefined ? '?' : `${(100 * share).toFixed(1)}%`).padStart(6)} of ${format(had)}`;
}

const count = (amount: number): string => `${+amount.toFixed(2)}`;

const COLUMNS: readonly Column[] = [
  ['job', ({ name }) => name],
  ['user', ({ user }) => user],
  [
    'ended',
    ({ cause, exit, status }) =>
      cause === 'error' && exit ? `exit ${exit}` : (cause ?? status.toLowerCase()),
  ],
  ['nodes', ({ nodes }) => (nodes > 1 ? `${nodes}` : undefined)],
  ['cpus', ({ efficiency, cpus }) => useOf(efficiency.cpu, cpus, count)],
  ['memory', ({ efficiency, memory }) => useOf(efficiency.memory, memory, formatSize)],
  ['time limit', ({ efficiency, time }) => useOf(efficiency.time, time, formatDuration)],
  ['GPUs', ({ efficiency, gpus }) => (gpus ? useOf(efficiency.gpu, gpus, count) : undefined)],
  ['GPU memory', ({ peakGpuMemory }) => (peakGpuMemory ? formatSize(peakGpuMemory) : undefined)],
];

/** A column that no job fills is left out. */
export function jobLines(jobs: readonly JobUse[]): string[] {
  const columns = COLUMNS.filter(([, cell]) => jobs.some((job) => cell(job) !== undefined));
  const rows = jobs.map((job) => columns.map(([, cell]) => cell(job) ?? ''));
  return aligned([columns.map(([heading]) => heading), ...rows]);
}

export function changeLines(user: string, changes: readonly Change[]): string[] {
  if (changes.length === 0) return [`${user}: no advice.`];
  const lines = changes.flatMap(({ process, action, why, line }, at) => [
    `  ${at + 1}. ${JSON.stringify(process)}: ${action}.`,
    ...[why, line].flatMap((text) => (text ? `     ${text}` : [])),
  ]);
  return [`${user}:`, ...lines];
}
