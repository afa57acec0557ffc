// How the report puts amounts and failures.
import type { Measure } from '../analysis/replay/account.ts';
import type { Gauge } from './usage.ts';
import type { Cause } from '../model/outcome.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Row } from '../model/row.ts';
import { formatDuration, formatSize, GB, MB } from '../model/units.ts';
import { requestOf } from '../model/words.ts';
import { figure } from '../analysis/replay/words.ts';

const CAUSES: Partial<Record<Cause, string>> = {
  'out-of-memory': 'ran out of memory',
  'out-of-gpu-memory': 'ran out of GPU memory',
  timeout: 'ran out of time',
  'out-of-disk': 'ran out of disk',
  preempted: 'was preempted',
  'node-failure': 'lost its node',
  'submit-error': 'could not be submitted',
  invalid: 'cannot run as it is written',
  cancelled: 'was cancelled',
  error: 'failed',
};

/** `ran out of memory (exit 137)`. */
export function fareOf({ status, cause, exit, signal }: TraceRecord): string {
  if (status === 'COMPLETED') return 'completed';
  const words = cause ? (CAUSES[cause] ?? `ended as ${spelledOut(cause)}`) : 'was aborted';
  const how = exit ? `exit ${exit}` : signal;
  return status === 'FAILED' && how ? `${words} (${how})` : words;
}

const FIELDS: Record<string, string> = {
  time: 'Time limit',
  accelerator: 'GPUs',
  consumes: 'Uses of shared limits',
  preemptible: 'May be preempted',
  requires: 'Nodes required',
  prefers: 'Nodes preferred',
  avoids: 'Nodes avoided',
  strategy: 'Placement',
};

/** The title of a field that a plugin set: `Expected time`, `Variable TMPDIR`. */
export function titleOfField(field: string): string {
  const [, kind, rest = ''] = /^(env|executorOptions|annotations)\.(.+)/s.exec(field) ?? [];
  if (kind === 'env') return `Variable ${rest}`;
  if (kind === 'annotations') return `Annotation ${rest}`;
  if (kind) return capitalized(rest.replace('.', ' option '));
  return FIELDS[field] ?? capitalized(spelledOut(field));
}

/** `expected time`, from `expectedTime` or `expected-time`. */
function spelledOut(identifier: string): string {
  return identifier.replace(/(?<=[a-z])(?=[A-Z])|[-_.]/g, ' ').toLowerCase();
}

/** For an amount that a reader may copy, and that must therefore not be rounded. */
export function exactSize(bytes: number): string {
  const inGB = bytes / GB;
  // A config's `1.1.GB` is a whole number of bytes.
  if (inGB >= 1 && Math.abs(inGB - Number(inGB.toFixed(2))) * GB < 1)
    return `${+inGB.toFixed(2)} GB`;
  return `${Math.ceil(bytes / MB)} MB`;
}

/** `4 cpus, 1075 MB, 2h`. */
export function exactRequestOf(record: TraceRecord): string {
  const { memory } = record;
  const request = requestOf(record);
  return memory ? request.replace(formatSize(memory), exactSize(memory)) : request;
}

const ACTIONS: Record<string, string> = {
  FINISH: 'give up',
  TERMINATE: 'stop the run',
};

/** `ignore, decided by retry: no retry is left of 2`. */
export function decisionOf({
  errorAction,
  errorPlugin,
  errorReason,
}: TraceRecord): string | undefined {
  if (!errorAction) return undefined;
  const by = errorPlugin ? `, decided by ${errorPlugin}` : '';
  return `${ACTIONS[errorAction] ?? errorAction.toLowerCase()}${by}${errorReason ? `: ${errorReason}` : ''}`;
}

/** With a capital, to begin a sentence or a heading. */
export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** `sample: S1 · region: chr2`. */
export function rowText(row: Row): string {
  return Object.entries(row)
    .map(([column, value]) => `${column}: ${value}`)
    .join(' · ');
}

export const FORMATS: Record<Gauge, (amount: number) => string> = {
  memory: (bytes) => formatSize(bytes).replace(/\d{3,}\.\d/, (amount) => Number(amount).toFixed(0)),
  cpus: (cpus) => String(Number(cpus.toFixed(cpus < 1 ? 2 : 1))),
  // Seconds are noise beside hours.
  time: (time) => formatDuration(time < 3_600_000 ? time : Math.round(time / 60_000) * 60_000),
};

export interface Scale {
  readonly unit: string;
  readonly show: (hours?: number) => string;
}

/** Hours, as `replay` prints them, unless a run was too short for them to show anything. */
export function scaleOf(measure: Measure, totalHours: number): Scale {
  const [per, time] = totalHours > 0 && totalHours < 0.5 ? [3600, 'seconds'] : [1, 'hours'];
  return {
    unit: `${{ memory: 'GB', cpu: 'cpu', gpu: 'GPU' }[measure]}-${time}`,
    show: (hours) => figure(hours && hours * per),
  };
}

/** `1,200 tasks`, `1 process`. */
export function counted(count: number, noun: string): string {
  const plural = noun.endsWith('s') ? 'es' : 's';
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : plural}`;
}

export function percent(share: number): string {
  if (share >= 0.995 && share < 1) return '>99%';
  return share > 0 && share < 0.005 ? '<1%' : `${Math.round(100 * share)}%`;
}
