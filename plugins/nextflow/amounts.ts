// What the value of each directive means, as Nextflow reads it.
import { type Accelerator, type Action, MB, suggest } from 'allot';
import { cast } from './groovy/casts.ts';
import { Problem } from './groovy/problems.ts';
import { type Kind, Quantity } from './groovy/quantity.ts';
import {
  asNumber,
  entryOf,
  hasEntries,
  isTrue,
  kindOf,
  show,
  type Value,
} from './groovy/values.ts';

/** The directives that bear on resources. */
export const DIRECTIVES: readonly string[] = [
  'cpus',
  'memory',
  'disk',
  'time',
  'accelerator',
  'queue',
  'resourceLimits',
  'errorStrategy',
  'maxRetries',
  'maxErrors',
];

const MOST_CPUS = 2 ** 31 - 1;

function wholeOf(value: Value): number {
  return asNumber(cast(value, 'int'));
}

function amountOf(kind: Kind, value: Value): number | undefined {
  if (!isTrue(value)) return undefined;
  if (value instanceof Quantity && value.kind === kind) return value.amount;
  if (typeof value === 'object') throw new Problem(`this is ${kindOf(value)}, and not a ${kind}.`);
  if (kind === 'duration' && typeof value === 'number') return new Quantity(kind, value).amount;
  if (kind === 'memory' && Number(value) > 0 && Number(value) < MB)
    throw new Problem(`${value} would be ${value} bytes. Add a unit, as in ${value}.GB.`);
  return Quantity.parse(kind, show(value).trim()).amount;
}

/** The directives that `resourceLimits` can lower. Each gives undefined for what is unset. */
export const AMOUNTS = {
  cpus(value: Value): number {
    const cpus = isTrue(value) ? wholeOf(value) : 1;
    if (!(cpus >= 0)) throw new Problem(`cpus cannot be ${cpus}.`);
    return Math.min(cpus || 1, MOST_CPUS);
  },
  memory: (value: Value): number | undefined => amountOf('memory', value) || undefined,
  disk: (value: Value): number | undefined =>
    amountOf('memory', hasEntries(value) ? (entryOf(value, 'request') ?? null) : value) ||
    undefined,
  time: (value: Value): number | undefined => amountOf('duration', value) || undefined,
};

export type Amount = keyof typeof AMOUNTS;

export function acceleratorOf(value: Value): Accelerator | undefined {
  if (value === null) return undefined;
  const given = typeof value === 'number' ? new Map([['limit', value]]) : value;
  const [request, limit, type] = ['request', 'limit', 'type'].map(
    (key) => entryOf(given, key) ?? null,
  );
  const count = request ?? limit ?? null;
  if (count === null || !(wholeOf(count) >= 0))
    throw new Problem('an accelerator is a count, or a map with a request or a limit.');
  return {
    count: wholeOf(count),
    ...(limit && wholeOf(limit) > 0 && { limit: wholeOf(limit) }),
    ...(type && { type: show(type) }),
  };
}

export function queueOf(value: Value): string | undefined {
  return isTrue(value) ? show(value).trim() || undefined : undefined;
}

const ACTIONS: readonly Action[] = ['terminate', 'finish', 'ignore', 'retry'];

export function actionOf(value: Value): Action {
  const name = show(value ?? 'terminate');
  const action = ACTIONS.find((one) => one === name.toLowerCase());
  if (!action) throw new Problem(`"${name}" is no errorStrategy. ${suggest(name, ACTIONS)}`);
  return action;
}

/** The number 0 is false to Groovy, and so gets the default. The text '0' does not. */
export function maxRetriesOf(value: Value): number {
  return isTrue(value) ? wholeOf(value) : 1;
}

export function maxErrorsOf(value: Value): number {
  return isTrue(value) ? wholeOf(value) : 0;
}
