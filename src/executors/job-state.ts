// What an executor last said of a job, kept in the attempt's folder for `allot status`.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { AttemptContext } from './define.ts';
import { exitIn, readIn } from './workdir.ts';
import type { HostLease } from '../host/lease.ts';
import { maskSecrets } from '../model/secrets.ts';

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
  lease: HostLease,
  workdir: string,
): Pick<AttemptContext, 'onQueued' | 'onStarted'> {
  let last = '';
  const isNews = (text: string): boolean => {
    if (last === text || last === 'started') return false;
    last = text;
    try {
      writeFileSync(join(workdir, FILE), `${text}\n`);
    } catch {
      // Nothing but a display rests on it.
    }
    return true;
  };
  lease.onQueued?.({ executor });
  return {
    onQueued(said) {
      const reason = maskSecrets(said, lease.attempt.env);
      if (isNews(`queued ${reason}`)) lease.onQueued?.({ executor, reason });
    },
    onStarted(nodes) {
      if (isNews('started')) lease.onStarted?.(nodes);
    },
  };
}

/** The wrapper's own files come first, since they go on being written when no driver lives. */
export function jobStateIn(workdir: string): JobState {
  if (exitIn(workdir)) return { state: 'ended' };
  const [, state, reason] = /^(\w+) ?(.*)/s.exec(readIn(workdir, FILE)?.text ?? '') ?? [];
  if (state === 'started' || readIn(workdir, 'started')) return { state: 'started' };
  return { state: 'queued', reason: reason || undefined };
}
