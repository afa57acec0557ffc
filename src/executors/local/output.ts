// The files of one attempt's folder, and the wrapper that writes `exit`.
import { closeSync, existsSync, fstatSync, openSync, readFileSync, readSync } from 'node:fs';
import { join } from 'node:path';
import type { Task } from '../../model/task.ts';

/**
 * Waits for the command, and records its status and cpu time.
 * The command is passed as arguments and `exec`ed, so the shell never interprets it.
 */
const WRAPPER = 'to=$1; shift; (exec "$@"); code=$?; { echo $code; times; } >"$to"; exit $code';

const TAIL_BYTES = 4096;

/** The arguments for `/bin/sh`. */
export function wrapped(command: NonNullable<Task['command']>, workdir: string): string[] {
  const program =
    typeof command === 'string' ? ['bash', '-e', '-o', 'pipefail', '-c', command] : command;
  return ['-c', WRAPPER, 'allot', join(workdir, 'exit'), ...program];
}

/** Milliseconds, if the wrapper lived to write them. `times` prints `0m1.25s` for each part. */
export function reportedCpuTime(workdir: string): number | undefined {
  const file = join(workdir, 'exit');
  if (!existsSync(file)) return undefined;
  const parts = [...readFileSync(file, 'utf8').matchAll(/(\d+)m([\d.,]+)s/g)];
  const seconds = parts.map(
    ([, minutes, rest]) => Number(minutes) * 60 + Number(rest!.replace(',', '.')),
  );
  return Math.round(1000 * seconds.reduce((sum, part) => sum + part, 0));
}

export function endOfStderr(workdir: string): string {
  const file = join(workdir, 'stderr');
  if (!existsSync(file)) return '';
  const descriptor = openSync(file, 'r');
  const buffer = Buffer.alloc(TAIL_BYTES);
  const length = readSync(
    descriptor,
    buffer,
    0,
    TAIL_BYTES,
    Math.max(0, fstatSync(descriptor).size - TAIL_BYTES),
  );
  closeSync(descriptor);
  const tail = buffer.toString('utf8', 0, length).trimEnd();
  // A word that was cut may be the end of a secret, which masking would not know.
  return length === TAIL_BYTES ? tail.replace(/^\S*\s/, '') : tail;
}
