// A replay's figures in words, as both the terminal and the report give them.
import { wasResized } from '../../history/own-requests.ts';
import type { Trace } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import { formatDuration } from '../../model/units.ts';
import type { Measure } from './account.ts';
import type { Finish } from './drive.ts';
import type { PolicyReplay, Saving } from './api.ts';

export const UNITS = {
  memory: 'GB-hours',
  cpu: 'cpu-hours',
  gpu: 'GPU-hours',
  cost: 'cost',
} as const;

/** `saves 1,200 GB-hours (41%) and 3 cpu-hours (2%)`; undefined if no request is known. */
export function savingsOf({ saving }: PolicyReplay): string | undefined {
  const parts = Object.entries<Saving>(saving).map(([key, { of, saved }]) => {
    const share = Math.round((100 * saved) / of);
    const unit = key === 'cost' ? 'in cost' : UNITS[key as Measure];
    const amount = `${figure(Math.abs(saved))} ${unit} (${Math.abs(share)}%)`;
    return Math.abs(saved) > of * 1e-9 && `${saved > 0 ? 'saves' : 'adds'} ${amount}`;
  });
  if (parts.length === 0) return undefined;
  return parts.filter(Boolean).join(', ') || 'reserves the same';
}

/** What the saving of advice is measured against, where that is not what the run reserved. */
export function againstIn(trace: Trace): string {
  return wasResized(trace) ? " against the pipeline's own requests" : '';
}

export function verdictOn(policy: PolicyReplay): string[] {
  const { name, total, firstLoss } = policy;
  const savings = savingsOf(policy);
  const lost = `${name} loses ${counted(total.lostTasks, 'task')}, left out of any saving.`;
  return [
    ...(savings ? [`${name} ${savings}.`] : []),
    ...(firstLoss ? [lost, `  The first is ${firstLoss}`] : []),
  ];
}

export function finishOf({ time, lostTasks }: Finish): string {
  const lost = lostTasks > 0 ? `, without ${counted(lostTasks, 'task')} that it loses there` : '';
  return formatDuration(time) + lost;
}

/** By the number of decimals. A format takes far longer to make than to use. */
const formats: Intl.NumberFormat[] = [];

/** Whole numbers from 100, and three figures below that. */
export function figure(amount?: number): string {
  if (amount === undefined) return '?';
  if (amount > 0 && amount < 0.01) return '<0.01';
  const digits = amount >= 100 ? 0 : amount >= 10 ? 1 : 2;
  return (formats[digits] ??= new Intl.NumberFormat('en', {
    maximumFractionDigits: digits,
  })).format(amount);
}
