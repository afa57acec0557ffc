// Takes over a command that an earlier driver started on this machine.
import type { Lease } from '../../host/lease.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Outcome } from '../../model/outcome.ts';
import { preventStart } from '../workdir.ts';
import { localOutcome } from './outcome.ts';
import { environmentOf } from './run-command.ts';
import { Supervisor } from './supervisor.ts';
import { forgetStrangers } from './tree.ts';
import { followWrapper } from './wrapper.ts';

/** Undefined if the command never started, or vanished without an exit status. */
export async function adoptCommand(
  attempt: Attempt,
  lease: Lease,
  workdir: string,
): Promise<Outcome | undefined> {
  if (preventStart(workdir)) return undefined;
  forgetStrangers();
  const supervisor = new Supervisor(attempt, lease, workdir);
  const exit = await followWrapper(attempt, workdir, supervisor).finally(() => supervisor.end());
  const devices = environmentOf({}, attempt, lease).CUDA_VISIBLE_DEVICES;
  return exit && localOutcome(attempt, supervisor, exit, workdir, devices);
}
