// Calls Slurm's own programs.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { invalid, messageOf } from '../../model/errors.ts';
import { inheritedBy } from './environment.ts';

export interface Answer {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

const UNREACHABLE = /Unable to contact slurm controller|backup controller in standby/i;
const COMMAND_TIMEOUT = 5 * 60_000;
const FIRST_PAUSE = 500;
const LONGEST_PAUSE = 30_000;

export function isUnreachable({ stderr }: Answer): boolean {
  return UNREACHABLE.test(stderr);
}

export async function call(
  program: string,
  args: readonly string[],
  input = '',
  more: NodeJS.ProcessEnv = {},
): Promise<Answer> {
  const env = { ...inheritedBy(process.env), ...more };
  try {
    // In a session of its own, it is not cut short by a terminal's Ctrl-C.
    const child = spawn(program, args, { env, detached: true, timeout: COMMAND_TIMEOUT });
    child.stdin.on('error', () => {}).end(input);
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, 'close'),
    ]);
    if (code === null) return { code: 1, stdout, stderr: `${program} timed out, or was killed.` };
    return { code: code as number, stdout, stderr: stderr.trim() };
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    const why = isMissing
      ? 'it is not on the PATH. Run this where Slurm takes jobs'
      : messageOf(error);
    return { code: 127, stdout: '', stderr: `cannot run ${program}: ${why}.` };
  }
}

/** A query's output, with times as seconds since 1970 and no list cut short. It is asked again while `mayPass` says so. */
export async function query(
  program: string,
  args: readonly string[],
  mayPass: (failure: Answer) => boolean,
): Promise<string> {
  for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
    const answer = await call(program, args, '', {
      SLURM_TIME_FORMAT: '%s',
      SLURM_BITSTR_LEN: '0',
    });
    if (answer.code === 0) return answer.stdout;
    if (!mayPass(answer)) throw invalid(answer.stderr || answer.stdout.trim());
    await sleep(pause);
  }
}

/** Makes one call for all that are asked for together. */
export function batched<Item, Result>(
  work: (items: Item[]) => Promise<Result>,
): (item: Item) => Promise<Result> {
  let batch: { items: Item[]; result: Promise<Result> } | undefined;
  return (item) => {
    batch ??= {
      items: [],
      result: sleep().then(() => {
        const { items } = batch!;
        batch = undefined;
        return work(items);
      }),
    };
    batch.items.push(item);
    return batch.result;
  };
}
