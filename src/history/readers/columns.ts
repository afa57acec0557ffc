// The columns that a trace may have, and how the text of each becomes a field of a record.
import { keyed } from '../../lib/keyed.ts';
import { DIMENSIONS, FLAT_FIELDS } from '../../model/dimensions.ts';
import { ACTIONS, type Reason } from '../../model/attempt.ts';
import { CAUSES } from '../../model/outcome.ts';
import { parsedJson } from '../../lib/plain.ts';
import { BoundedCache } from '../../lib/cache.ts';
import type { RecordedAttempt } from '../trace.ts';
import { isMap } from '../../model/schema.ts';
import type { Annotations } from '../../model/task.ts';
import { readDuration, readSize } from '../../model/units.ts';

/** What one row states. */
export type TraceRow = { -readonly [Field in keyof RecordedAttempt]?: RecordedAttempt[Field] };

export interface Kind<Value> {
  /** What a cell should be, for a complaint. */
  readonly wanted: string;
  /** Undefined if the text is no such thing. */
  readonly read: (text: string) => Value | undefined;
}

export interface Column extends Kind<unknown> {
  readonly field: keyof TraceRow;
  /** Whether its cells are users' words, whose spaces count. */
  readonly isText: boolean;
}

/** Nextflow's exit code for a job that was killed before it could leave one. */
export const NO_EXIT = 2 ** 31 - 1;

const NUMBER = /^\d+(\.\d+)?(e[+-]?\d+)?$/i;
const DATE = /^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?$/;
const ESCAPED: Record<string, string> = { t: '\t', n: '\n', r: '\r' };

/** A comma before exactly three digits may mark thousands, so it stays, and the cell is refused. */
function withPoints(text: string): string {
  return text.includes(',') ? text.replace(/,(?=(\d\d?|\d{4,})(?!\d))/g, '.') : text;
}

function amount(wanted: string, readHuman?: (text: string) => number | undefined): Kind<number> {
  return {
    wanted,
    read(given) {
      const text = withPoints(given);
      const value = NUMBER.test(text) ? Number(text) : readHuman?.(text);
      return value !== undefined && value <= Number.MAX_SAFE_INTEGER ? value : undefined;
    },
  };
}

/** One of these words, in any letter case, or of some others that mean the same. */
function oneOf<Word extends string>(
  words: readonly Word[],
  others: Record<string, NoInfer<Word>> = {},
): Kind<Word> {
  const byCapitals = new Map(Object.entries(others));
  for (const word of words) byCapitals.set(word.toUpperCase(), word);
  return {
    wanted: `one of ${[...words, ...Object.keys(others)].join(', ')}`,
    read: (text) => byCapitals.get(text.toUpperCase()),
  };
}

function unescaped(text: string): string {
  if (text.includes('\\'))
    return text.replace(/\\([tnr]|\W)/g, (_, char: string) => ESCAPED[char] ?? char);
  // A slice would keep the whole chunk of the file alive, and this makes a copy.
  return ` ${text}`.slice(1);
}

const text: Kind<string> = { wanted: 'text', read: unescaped };
const seen = new BoundedCache<string>(10_000);
/** Text that many rows repeat, of which they can share one copy. */
const common: Kind<string> = { ...text, read: (cell) => seen.get(cell, () => unescaped(cell)) };
const list: Kind<string[]> = {
  wanted: 'a list',
  read: (items) => items.match(/(?:\\.|[^,])+/g)?.map(unescaped),
};
const size = amount('a size such as 1.5 GB, or plain bytes', readSize);
const duration = amount('a duration such as 1m 30s, or plain milliseconds', readDuration);
/** The clocks of two machines can differ by more than a short task takes. */
const elapsed = amount(duration.wanted, (given) => {
  const time = readDuration(given.replace(/^-/, ''));
  return time && given.startsWith('-') ? -time : time;
});
const percent = amount('a percentage', (given) => {
  const number = given.replace(/\s*%$/, '');
  return NUMBER.test(number) ? Number(number) : undefined;
});
const integer: Kind<number> = {
  wanted: 'a whole number',
  read: (given) => (/^-?\d{1,10}(\.0+)?$/.test(given) ? Number(given) : undefined),
};
/** Not `1.7E+12`, nor `1/2/24 9:30`: what a spreadsheet leaves of a date cannot order tasks. */
const date: Kind<number> = {
  wanted: 'a date such as 2024-02-22 14:19:59.939, or milliseconds since 1970',
  read(given) {
    if (/^\d{1,15}(\.\d+)?$/.test(given)) return Number(given);
    const iso = given.replace(',', '.').replaceAll('/', '-');
    return (DATE.test(iso) && Date.parse(iso.replace(' ', 'T'))) || undefined;
  },
};
const status = oneOf(['COMPLETED', 'FAILED', 'ABORTED'], {
  CACHED: 'COMPLETED',
  NEW: 'ABORTED',
  SUBMITTED: 'ABORTED',
  RUNNING: 'ABORTED',
});
const reasons: Kind<Reason[]> = {
  wanted: 'a JSON list',
  read(given) {
    const value = parsedJson(unescaped(given));
    return Array.isArray(value) && value.every(isMap) ? (value as unknown as Reason[]) : undefined;
  },
};
const signed: Kind<number> = {
  wanted: 'a number',
  read: (given) => (NUMBER.test(given.replace(/^-/, '')) ? Number(given) : undefined),
};
const flag: Kind<boolean> = {
  wanted: 'true or false',
  read: (given) => (/^(true|false)$/i.test(given) ? /^t/i.test(given) : undefined),
};
const map: Kind<Annotations> = {
  wanted: 'a JSON map',
  read(given) {
    const value = parsedJson(unescaped(given));
    return isMap(value) ? value : undefined;
  },
};

const BY_UNIT = { count: amount('a number'), bytes: size, milliseconds: duration };

// prettier-ignore
const KINDS: { [Field in keyof TraceRow]-?: Kind<TraceRow[Field]> } = {
  id: text, taskId: text, nativeId: text, process: common, tag: common, name: text, labels: list,
  status, attempt: integer, exit: integer, signal: text, cause: oneOf(CAUSES),
  message: text, errorReason: text, errorPlugin: text, reasons, stopped: flag,
  errorAction: oneOf(ACTIONS.map((action) => action.toUpperCase() as Uppercase<typeof action>)),
  submit: date, eligible: date, start: date, complete: date, duration: elapsed, realtime: elapsed,
  ...keyed(FLAT_FIELDS, (field) => BY_UNIT[DIMENSIONS[field].unit]), queue: common, inputSize: size,
  accelerator: amount('a number'), acceleratorType: text, acceleratorMemory: size,
  pcpu: percent, cpuTime: duration, peakRss: size, peakVmem: size,
  rchar: size, wchar: size, readBytes: size, writeBytes: size,
  nodes: list, acceleratorIds: list, hostname: common, workdir: text, readsCpus: flag,
  priority: signed, annotations: map, declared: map, image: common, variant: common,
  user: common, account: common, billed: amount('a number'), nodeCount: integer, ranks: integer,
  busyGpus: amount('a number'), peakGpuMemory: size, arrayJobId: text, arrayTaskId: integer,
};

/**
 * It has the common fields, which are over half of all. V8 turns an object that gains more fields than
 * it was made with into a dictionary, which takes thrice the memory.
 */
export function blankRow(): TraceRow {
  // prettier-ignore
  return {
    id: undefined, taskId: undefined, nativeId: undefined, process: undefined,
    tag: undefined, name: undefined, labels: undefined, status: undefined,
    attempt: undefined, exit: undefined, cause: undefined, reasons: undefined,
    submit: undefined, start: undefined, complete: undefined, duration: undefined,
    realtime: undefined, cpus: undefined, memory: undefined, time: undefined,
    pcpu: undefined, peakRss: undefined, peakVmem: undefined, rchar: undefined,
    wchar: undefined, nodes: undefined, acceleratorIds: undefined,
  };
}

/** A heading without what people vary: `Peak RSS`, `peak_rss` and `peakRss` are one. */
export function keyOf(heading: string): string {
  return heading.toLowerCase().replace(/[\s_#]/g, '');
}

const COLUMNS = new Map<string, Column>(
  Object.entries(KINDS).map(([field, kind]) => [
    keyOf(field),
    {
      ...kind,
      field: field as keyof TraceRow,
      isText: [text, common, list].some((one) => one === kind),
    },
  ]),
);
const like = (field: string): Column => COLUMNS.get(keyOf(field))!;
COLUMNS.set('%cpu', like('pcpu'))
  .set('acceleratorrequest', like('accelerator'))
  .set('container', like('image'))
  .set('task', like('taskId'))
  .set('hash', { ...like('id'), read: (hash) => unescaped(hash.replace('/', '')) })
  .set('rss', like('peakRss'))
  .set('vmem', like('peakVmem'));

/** What each of these stands in for, where a trace lacks that. Old ones have no `peak_rss`. */
const STAND_INS = new Map(Object.entries({ hash: 'id', rss: 'peakrss', vmem: 'peakvmem' }));

/** The column under each heading; undefined for one that records have no field for. */
export function columnsOf(headings: readonly string[]): (Column | undefined)[] {
  const keys = headings.map(keyOf);
  return keys.map((key, i) => {
    // Nextflow's `task_id` counts attempts, unlike the `taskId` of a record in JSON.
    const isIgnored =
      key === 'taskid' ? headings[i] !== 'taskId' : keys.includes(STAND_INS.get(key)!);
    return isIgnored ? undefined : COLUMNS.get(key);
  });
}
