// Amounts as `sbatch` takes them.
import { DAY, GB, HOUR, MB, MINUTE } from '../../model/units.ts';
import type { Amounts } from './findings.ts';

/** `--mem=13G`. */
export function sbatchFlag(field: keyof Amounts, amount: number): string {
  if (field === 'cpus') return `--cpus-per-task=${amount}`;
  if (field === 'time') return `--time=${timeText(amount)}`;
  return `--mem=${amount % GB === 0 ? `${amount / GB}G` : `${Math.ceil(amount / MB)}M`}`;
}

/** `1-02:30:00`, or `02:30:00`. Slurm counts whole minutes. */
function timeText(given: number): string {
  const time = Math.ceil(given / MINUTE) * MINUTE;
  const clock = [(time % DAY) / HOUR, (time % HOUR) / MINUTE, 0]
    .map((part) => String(Math.floor(part)).padStart(2, '0'))
    .join(':');
  return time >= DAY ? `${Math.floor(time / DAY)}-${clock}` : clock;
}

/** `4,7-9`, as `--array` takes it. */
export function indexList(indexes: readonly number[]): string {
  const ranges: [first: number, last: number][] = [];
  for (const index of indexes.toSorted((a, b) => a - b)) {
    const range = ranges.at(-1);
    if (range && index <= range[1] + 1) range[1] = index;
    else ranges.push([index, index]);
  }
  return ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(',');
}
