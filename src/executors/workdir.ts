// The files of one attempt's folder, and the wrapper that writes `started` and `exit`.
import {
  closeSync,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  statfsSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { BASH, isShellName, quoted } from '../lib/shell.ts';
import { AllotError, messageOf } from '../model/errors.ts';
import type { Task } from '../model/task.ts';

/** The status of a wrapper that did not run its command. */
export const NOT_RUN = 125;

/**
 * Shell text that creates `$allot_dir/started` with `$allot_who` in it, or ends the shell if the file is there.
 * A driver that resumes races for the same file, so a command that it finds unstarted stays so.
 *
 * It then fills `exit` with spaces and holds it open. The status is written over those, which works
 * even if the disk has filled up or the folder has been renamed in the meantime.
 */
export const CLAIM = [
  `set -C; echo "$allot_who" >"$allot_dir/started" || exit ${NOT_RUN}; set +C`,
  `printf '%100s\\n' '' >"$allot_dir/exit" || exit ${NOT_RUN}; exec 9<>"$allot_dir/exit"`,
].join('; ');

/**
 * Shell text that runs its arguments, records their status and cpu time in `exit`, and ends with that
 * status. They are `exec`ed, so the shell never interprets them. The trap lets the wrapper outlive a
 * signal to its whole process group, as from a command's own `kill 0`.
 */
export const RUN =
  'trap : HUP INT TERM USR1 USR2; (exec "$@" 9>&-); allot_code=$?; ' +
  '{ echo $allot_code; times; } >&9; exit $allot_code';

const NEVER = 'never';
const TAIL_BYTES = 4096;
/** Linux refuses an argument of 128 kB. */
const LONGEST_ARGUMENT = 100_000;
/** A disk with less room than this has probably refused a write. */
const FULL = 64 * 1024;

/**
 * The shell for the wrapper. Debian's `sh` drops variables with unusual names, like those in which bash
 * exports `module` and other functions. With `-p`, bash passes them on, and is itself changed by none of them.
 */
export function wrapperShell(env: NodeJS.ProcessEnv): readonly [string, ...string[]] {
  const hasUnusualNames = !Object.keys(env).every(isShellName);
  return hasUnusualNames && existsSync('/bin/bash') ? ['/bin/bash', '-p'] : ['/bin/sh'];
}

/** A command as a program and its arguments. A script too long for an argument is saved in `workdir`. */
export function prepareProgram(
  command: NonNullable<Task['command']>,
  workdir: string,
): readonly string[] {
  if (typeof command !== 'string') return command;
  if (Buffer.byteLength(command) <= LONGEST_ARGUMENT) return [...BASH, command];
  const file = join(workdir, 'script');
  writeFileSync(file, command, { mode: 0o600 });
  return [...BASH, `. ${quoted(file)}`];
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

/** What the wrapper wrote, if it lived to. */
export function exitIn(workdir: string): Exit | undefined {
  const file = readIn(workdir, 'exit');
  if (!file || !/^\d/.test(file.text)) return undefined;
  return { code: parseInt(file.text), cpuTime: cpuTimeIn(file.text), time: file.time };
}

/** The milliseconds in what a shell's `times` printed: `0m1.25s` for each part. */
export function cpuTimeIn(text: string): number {
  const seconds = [...text.matchAll(/(\d+)m([\d.,]+)s/g)].map(
    ([, minutes, rest]) => Number(minutes) * 60 + Number(rest!.replace(',', '.')),
  );
  return Math.round(1000 * seconds.reduce((sum, part) => sum + part, 0));
}

/** The last bytes of `stdout` or `stderr`, and whether more came before them. */
export function endOf(
  workdir: string,
  name: 'stdout' | 'stderr',
  bytes = TAIL_BYTES,
): { text: string; isCut: boolean } {
  const file = join(workdir, name);
  if (!existsSync(file)) return { text: '', isCut: false };
  const descriptor = openSync(file, 'r');
  const buffer = Buffer.alloc(bytes);
  const from = Math.max(0, fstatSync(descriptor).size - bytes);
  const length = readSync(descriptor, buffer, 0, bytes, from);
  closeSync(descriptor);
  const tail = buffer.toString('utf8', 0, length).trimEnd();
  // A word that was cut may be the end of a secret, which masking would not know.
  return { text: from > 0 ? tail.replace(/^\S*\s/, '') : tail, isCut: from > 0 };
}

/** The last words of a command that failed. On a full disk it may have been unable to write any. */
export function lastWordsIn(workdir: string): string {
  const said = endOf(workdir, 'stderr').text || endOf(workdir, 'stdout').text;
  const full = isFull(workdir) && 'allot: there is no space left on the disk of the run folder.';
  return [said, full].filter(Boolean).join('\n');
}

export function isFull(dir: string): boolean {
  if (!existsSync(dir)) return false;
  const { blocks, bavail, bsize, files, ffree } = statfsSync(dir);
  // Some file systems count neither blocks nor files.
  return (blocks > 0 && bavail * bsize < FULL) || (files > 0 && ffree === 0);
}
