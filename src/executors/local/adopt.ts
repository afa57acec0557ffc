// Takes over a command that an earlier driver started on this machine.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Lease } from '../../host/lease.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Outcome } from '../../model/outcome.ts';
import { exitIn, preventStart, readIn } from '../workdir.ts';
import { outcomeOf } from './outcome.ts';
import { commandLineOf, markedWith } from './proc.ts';
import { environmentOf, wrapperName } from './run-command.ts';
import { Supervisor } from './supervisor.ts';
import { MARK, send } from './tree.ts';

const POLL = 50;
/** A wrapper creates `started`, and only then writes its id there. */
const POLLS_FOR_ID = 40;

/** Undefined if the command never started, or vanished without an exit status. */
export async function adoptCommand(
  attempt: Attempt,
  lease: Lease,
  workdir: string,
): Promise<Outcome | undefined> {
  if (preventStart(workdir)) return undefined;
  for (let polls = 0; polls < POLLS_FOR_ID && !readIn(workdir, 'started')?.text; polls++)
    await sleep(POLL);
  const { text, time: start } = readIn(workdir, 'started')!;
  const pid = Number(text);
  const isRunning = (): boolean => pid > 0 && commandLineOf(pid).includes(wrapperName(attempt));
  const devices = environmentOf({}, attempt, lease).CUDA_VISIBLE_DEVICES;

  if (!isRunning()) {
    for (const leftover of markedWith(MARK, attempt.id)) send(leftover, 'SIGKILL');
    const exit = exitIn(workdir);
    return exit && outcomeOf(attempt, { start, tree: { leader: pid } }, exit, workdir, devices);
  }

  const supervisor = new Supervisor(attempt, lease.signal);
  supervisor.watch(pid, start);
  while (isRunning()) await sleep(POLL);
  supervisor.end();
  const exit = exitIn(workdir) ?? (supervisor.stop && { code: 137, cpuTime: 0, time: Date.now() });
  return exit && outcomeOf(attempt, supervisor, exit, workdir, devices);
}
