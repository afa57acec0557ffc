import { invalid } from './errors.ts';

/** 1024² bytes. */
export const MB: number = 1024 ** 2;
/** 1024³ bytes. */
export const GB: number = 1024 ** 3;

const SIZE_UNITS = ['B', 'KB', 'MB', 'GB', 'TB', 'PB', 'EB'] as const;
const SIZE = /^(\d+(?:\.\d+)?|\.\d+)\s*\.?([a-z]*)$/i;
const BYTES_PER = new Map<string, number>(
  SIZE_UNITS.flatMap(([letter = ''], power) =>
    (power === 0 ? [''] : ['', 'b', 'i', 'ib']).map(
      (end) => [letter.toLowerCase() + end, 1024 ** power] as const,
    ),
  ),
);

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const TIME_UNITS = new Map<string, number>(
  Object.entries({
    'ms milli millis': 1,
    's sec secs second seconds': SECOND,
    'm min mins minute minutes': MINUTE,
    'h hr hrs hour hours': HOUR,
    'd day days': DAY,
  }).flatMap(([names, length]) => names.split(' ').map((name) => [name, length] as const)),
);
const NUMBER = /^\d+(\.\d+)?$/;
const CLOCK = /^(?:(\d+)-)?(\d+):(\d\d?):(\d\d?)$/;
const TIME_PART = /(\d+(?:\.\d+)?)\s*\.?([a-z]+)\s*/gy;

/** The bytes in one `GB`, `Gi`, `g` and so on; undefined for any other unit. */
export function bytesPer(unit: string): number | undefined {
  return BYTES_PER.get(unit.toLowerCase());
}

/** Bytes, or undefined if the text is not a size. */
export function readSize(text: string): number | undefined {
  const [, amount, unit] = SIZE.exec(text.trim()) ?? [];
  const scale = unit === undefined ? undefined : bytesPer(unit || 'B');
  return scale && Math.round(Number(amount) * scale);
}

/** Milliseconds, or undefined if the text is not a duration. */
export function readDuration(text: string): number | undefined {
  const trimmed = text.trim().toLowerCase();
  if (NUMBER.test(trimmed)) return Math.round(Number(trimmed));

  const clock = CLOCK.exec(trimmed);
  if (clock) {
    const lengths = [DAY, HOUR, MINUTE, SECOND];
    return lengths.reduce((sum, length, i) => sum + length * Number(clock[i + 1] ?? 0), 0);
  }

  let total = 0;
  let read = 0;
  for (const [part, amount, unit] of trimmed.matchAll(TIME_PART)) {
    total += Number(amount) * (TIME_UNITS.get(unit!) ?? NaN);
    read += part.length;
  }
  return read > 0 && read === trimmed.length && total >= 0 ? Math.round(total) : undefined;
}

/** Reads `'4 GB'`, `'4Gi'`, `'4000M'` or a number of bytes. A GB is 1024³ bytes. */
export function parseSize(size: string | number): number {
  const bytes = typeof size === 'number' ? Math.round(size) : readSize(size);
  if (bytes !== undefined && bytes >= 0 && Number.isFinite(bytes)) return bytes;
  throw invalid(`"${size}" is not a size. Write one such as "4 GB" or "1.5 TB".`);
}

/** Reads `'2h 30m'`, `'01:30:00'`, Slurm's `'2-12:00:00'` or a number of milliseconds. */
export function parseDuration(duration: string | number): number {
  const time = typeof duration === 'number' ? Math.round(duration) : readDuration(duration);
  if (time !== undefined && time >= 0 && Number.isFinite(time)) return time;
  throw invalid(`"${duration}" is not a duration. Write one such as "2h 30m" or "01:30:00".`);
}

/** Prints bytes as Nextflow does: `1.5 KB`, `4 GB`. */
export function formatSize(bytes: number): string {
  if (bytes === 0) return '0';
  let power = 0;
  while (bytes >= 1024 ** (power + 1) && power < SIZE_UNITS.length - 1) power++;
  const tenths = (bytes / 1024 ** power) * 10;
  const tie = tenths % 1 === 0.5;
  const rounded = tie ? 2 * Math.round(tenths / 2) : Math.round(tenths);
  return `${rounded / 10} ${SIZE_UNITS[power]}`;
}

/** Prints milliseconds as Nextflow does: `100ms`, `32.3s`, `1d 1h 1s`. */
export function formatDuration(time: number): string {
  if (time < SECOND) return `${Math.round(time)}ms`;
  if (time < MINUTE) return `${Math.round(time / 100) / 10}s`;
  let rest = Math.round(time / SECOND) * SECOND;
  const parts: string[] = [];
  for (const [unit, length] of Object.entries({ d: DAY, h: HOUR, m: MINUTE, s: SECOND })) {
    if (rest >= length) parts.push(`${Math.floor(rest / length)}${unit}`);
    rest %= length;
  }
  return parts.join(' ');
}
