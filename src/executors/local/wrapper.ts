// The shell under which a local command runs, as a process that anyone can find and follow.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Attempt } from '../../model/attempt.ts';
import { CLAIM, type Exit, exitIn, readIn, RUN, wrapperShell } from '../workdir.ts';
import { processes } from './processes.ts';
import type { Supervisor } from './supervisor.ts';

const SCRIPT = `allot_dir=$1; allot_who=$$; shift; ${CLAIM}; ${RUN}`;
const POLL = 50;
/** A wrapper creates `started`, and only then writes its id there. */
const POLLS_FOR_ID = 40;

/** Stands in the wrapper's command line, which tells it from a later process with the same id. */
function nameOf({ id }: Attempt): string {
  return `allot:${id}:`;
}

export function wrapped(
  program: readonly string[],
  attempt: Attempt,
  workdir: string,
  env: NodeJS.ProcessEnv,
): [string, ...string[]] {
  return [...wrapperShell(env), '-c', SCRIPT, nameOf(attempt), workdir, ...program];
}

/**
 * Supervises the wrapper that wrote `started` until it ends, though it is no child of this process.
 * Undefined if it vanished without an exit status.
 */
export async function followWrapper(
  attempt: Attempt,
  workdir: string,
  supervisor: Supervisor,
): Promise<Exit | undefined> {
  for (let polls = 0; polls < POLLS_FOR_ID && !readIn(workdir, 'started')?.text; polls++)
    await sleep(POLL);
  const { text, time: start } = readIn(workdir, 'started') ?? { time: Date.now() };
  const pid = Number(text);
  const isRunning = (): boolean =>
    pid > 0 && processes.commandLineOf(pid).includes(nameOf(attempt));

  // The id of a wrapper that has ended may be a stranger's by now, so nothing is sent to it.
  supervisor.start = start;
  if (isRunning()) supervisor.watch(pid, start);
  while (isRunning()) await sleep(POLL);
  return exitIn(workdir) ?? (supervisor.stop && { code: 137, cpuTime: 0, time: Date.now() });
}
