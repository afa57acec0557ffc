// The files of one attempt's folder, and the wrapper that writes `started` and `exit`.
import {
  closeSync,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { AllotError, messageOf } from '../model/errors.ts';
import type { Task } from '../model/task.ts';

/**
 * Shell text that creates `$allot_dir/started` with `$allot_who` in it, or ends the shell if the file is there.
 * A driver that resumes races for the same file, so a command that it finds unstarted stays so.
 */
export const CLAIM = 'set -C; echo "$allot_who" >"$allot_dir/started" || exit 125; set +C';

/**
 * Shell text that runs its arguments, records their status and cpu time in `$allot_dir/exit`,
 * and ends with that status.
 * They are `exec`ed, so the shell never interprets them.
 */
export const RUN =
  '(exec "$@"); allot_code=$?; { echo $allot_code; times; } >"$allot_dir/exit"; exit $allot_code';

const NEVER = 'never';
const TAIL_BYTES = 4096;

export function programOf(command: NonNullable<Task['command']>): readonly string[] {
  return typeof command === 'string' ? ['bash', '-e', '-o', 'pipefail', '-c', command] : command;
}

/** A file's text and when it was written, if it is there. */
export function readIn(workdir: string, name: string): { text: string; time: number } | undefined {
  const file = join(workdir, name);
  const stats = statSync(file, { throwIfNoEntry: false });
  return stats && { text: readFileSync(file, 'utf8').trim(), time: Math.round(stats.mtimeMs) };
}

/** Sees to it that a command which has not started never will. False if it has. */
export function preventStart(workdir: string): boolean {
  try {
    mkdirSync(workdir, { recursive: true });
    writeFileSync(join(workdir, 'started'), `${NEVER}\n`, { flag: 'wx' });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST')
      throw new AllotError('run-folder', `cannot be written: ${messageOf(error)}`, {
        file: workdir,
      });
  }
  return readIn(workdir, 'started')?.text === NEVER;
}

export interface Exit {
  readonly code: number;
  readonly cpuTime: number;
  readonly time: number;
}

/** What the wrapper wrote, if it lived to. `times` prints `0m1.25s` for each part. */
export function exitIn(workdir: string): Exit | undefined {
  const file = readIn(workdir, 'exit');
  if (!file || !/^\d/.test(file.text)) return undefined;
  const seconds = [...file.text.matchAll(/(\d+)m([\d.,]+)s/g)].map(
    ([, minutes, rest]) => Number(minutes) * 60 + Number(rest!.replace(',', '.')),
  );
  const cpuTime = Math.round(1000 * seconds.reduce((sum, part) => sum + part, 0));
  return { code: parseInt(file.text), cpuTime, time: file.time };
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
