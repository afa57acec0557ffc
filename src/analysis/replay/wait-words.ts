// A replay's waits in words, as both the terminal and the report give them.
import { counted } from '../../lib/counted.ts';
import { DAY, formatDuration, HOUR, MINUTE, SECOND } from '../../model/units.ts';
import type { Change, Waiting } from './waits.ts';
import type { WhatIf } from './what-if.ts';

export interface WaitRow extends Partial<Waiting> {
  readonly name: string;
}

export const STATISTIC_TITLES = { mean: 'mean', median: 'median', p95: '95%' } as const;

/** Past this error in the mean, the site's own rules matter enough to doubt the size of a change. */
const FAR = 0.25;

/** The record, the simulated present and the other scenarios. None unless the history is a cluster's jobs. */
export function waitRowsOf({ recorded, present, policies }: WhatIf): WaitRow[] {
  const record = recorded.waits ? [{ ...recorded, name: 'recorded' }] : [];
  return present ? [...record, present, ...policies.filter(({ isPresent }) => !isPresent)] : record;
}

/** In two units at most: `1h 5m`. */
export function formatWait(wait: number): string {
  const unit = wait >= DAY ? HOUR : wait >= HOUR ? MINUTE : SECOND;
  return wait < SECOND / 2 ? '0s' : formatDuration(Math.round(wait / unit) * unit);
}

/** `-68%`. It is empty where there is no share. */
export function formatChange(share?: number): string {
  if (share === undefined) return '';
  const percent = Math.round(100 * share);
  return percent === 0 ? '0%' : `${percent > 0 ? '+' : ''}${percent.toLocaleString('en')}%`;
}

/** How far the present is from the record, and then each scenario as a change from the present. */
export function verdictsOnWaits({ recorded, present, policies }: WhatIf): string[] {
  if (!present) return [];
  const { error } = present;
  const isFar = error && !(Math.abs(error.mean ?? Infinity) <= FAR);
  const scenarios = policies.filter(({ isPresent }) => !isPresent);
  const excess = (['cpu', 'gpu', 'memory'] as const).find(
    (measure) => Math.round(100 * (recorded.utilisation?.[measure] ?? 0)) > 100,
  );
  const losses = [present, ...scenarios].flatMap(({ name, finish, firstLossInQueue }) =>
    firstLossInQueue
      ? `${name}: ${counted(finish!.lostTasks, 'job')} would not complete, which may shorten the waits of the rest. The first is ${firstLossInQueue}`
      : [],
  );
  return [
    error &&
      `The present is the jobs as requested, ${present.name}. Against the record, ${inWords(error)}.`,
    !error &&
      present.waits &&
      `The present is the jobs as requested, ${present.name}. The history has no starts to check it against.`,
    excess &&
      `The recorded jobs held more ${excess === 'memory' ? excess : `${excess}s`} than that cluster has. Give the cluster that they ran on as the first --cluster.`,
    excess === 'memory' && 'If your Slurm does not book memory, put RealMemory=1 on every node.',
    isFar &&
      scenarios.length > 0 &&
      'That is far off, so trust the direction of a change more than its size.',
    ...scenarios.map(
      ({ name, change }) => change && `${name}: against the simulated present, ${inWords(change)}.`,
    ),
    ...losses,
  ].filter((line) => typeof line === 'string');
}

function inWords({ mean, p95 }: Change): string {
  const how = (share?: number): string => {
    if (share === undefined) return 'up from none';
    const size = formatChange(share).replace(/^[+-]/, '');
    return size === '0%' ? 'the same' : `${size} ${share > 0 ? 'longer' : 'shorter'}`;
  };
  return `the mean wait is ${how(mean)}, and the 95th percentile is ${how(p95)}`;
}
