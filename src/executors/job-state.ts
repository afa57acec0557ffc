// What an executor last said of a job, kept in the attempt's folder for `allot status`.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { orUndefined } from '../lib/or-undefined.ts';
import type { AttemptContext } from './define.ts';
import { exitIn, readIn } from './workdir.ts';
import type { Lease } from '../host/lease.ts';
import { masked, secretsOf } from '../model/secrets.ts';

export interface JobState {
  /** `ended` means that its driver has not collected it yet. */
  readonly state: 'queued' | 'started' | 'ended';
  /** Why it is queued, in its executor's words. */
  readonly reason?: string;
}

const FILE = 'state';

/** Passes each change of a job's state on to the host and to the attempt's folder. */
export function watchJob(
  executor: string,
  lease: Lease,
  workdir: string,
): Pick<AttemptContext, 'onQueued' | 'onStarted'> {
  const hadStarted = readIn(workdir, FILE)?.text === 'started';
  let last = '';
  const isNews = (text: string): boolean => {
    if (last === text || last === 'started') return false;
    last = text;
    // The file's time is the job's start, which a later driver must not move. Only a display rests on it.
    if (!hadStarted) orUndefined(() => writeFileSync(join(workdir, FILE), `${text}\n`));
    return true;
  };
  lease.queued(executor);
  return {
    onQueued(said) {
      const reason = masked(said, secretsOf(lease.attempt));
      if (isNews(`queued ${reason}`)) lease.queued(executor, reason);
    },
    onStarted(nodes) {
      if (isNews('started')) lease.started(nodes);
    },
  };
}

/** When the attempt with this folder began to run, if it is known to have. */
export function startTimeIn(workdir: string): number | undefined {
  const [claim, state] = [readIn(workdir, 'started'), readIn(workdir, FILE)];
  if (claim && /^\d/.test(claim.text)) return claim.time;
  return state?.text === 'started' ? state.time : undefined;
}

/** The wrapper's own files come first, since they go on being written when no driver lives. */
export function jobStateIn(workdir: string): JobState {
  if (exitIn(workdir)) return { state: 'ended' };
  const [, state, reason] = /^(\w+) ?(.*)/s.exec(readIn(workdir, FILE)?.text ?? '') ?? [];
  if (state === 'started' || readIn(workdir, 'started')) return { state: 'started' };
  return { state: 'queued', reason: reason || undefined };
}
