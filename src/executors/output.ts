// What a command printed, for the host to search for the cause.
import { closeSync, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Attempt } from '../model/attempt.ts';
import type { Outcome } from '../model/outcome.ts';
import { lowers } from '../model/reductions.ts';
import { MB } from '../model/units.ts';

/** So much is read from each end of a file. A tool's first error may be followed by any number of others. */
const END_BYTES = MB / 2;

/** The two ends of `stdout` and of `stderr` in an attempt's folder. */
export function outputIn(workdir: string): string {
  return ['stdout', 'stderr'].flatMap((name) => endsOf(join(workdir, name))).join('\n');
}

/** An attempt with less, or with more cpus to share its memory, must prove its success. So what it printed is searched though it exited 0. */
export function withProof<Given extends Outcome | undefined>(
  attempt: Attempt,
  outcome: Given,
): Given {
  if (!outcome?.workdir || outcome.output !== undefined) return outcome;
  const isSuccess = !outcome.exitCode && !outcome.signal && !outcome.cause;
  if (!isSuccess || !attempt.reasons.some((one) => lowers(one) || one.field === 'cpus'))
    return outcome;
  return { ...outcome, output: outputIn(outcome.workdir) };
}

function endsOf(file: string): string[] {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return [];
  const descriptor = openSync(file, 'r');
  const read = (start: number, length: number): string => {
    const buffer = Buffer.allocUnsafe(length);
    return buffer.toString('utf8', 0, readSync(descriptor, buffer, 0, length, start));
  };
  try {
    const { size } = fstatSync(descriptor);
    if (size <= 2 * END_BYTES) return [read(0, size)];
    const [head, tail] = [read(0, END_BYTES), read(size - END_BYTES, END_BYTES)];
    // A line that was cut may hold part of a secret, which masking would not know.
    return [head.slice(0, head.lastIndexOf('\n') + 1), tail.replace(/^.*/, '')];
  } finally {
    closeSync(descriptor);
  }
}
