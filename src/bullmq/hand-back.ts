import { setTimeout as sleep } from 'node:timers/promises';
import { DelayedError } from 'bullmq';
import type { HeldJob } from './held-job.ts';
import type { Refund } from './limiter.ts';

/** A job that comes back again and again stays away twice as long each time, in milliseconds. */
const [SHORTEST_ABSENCE, LONGEST_ABSENCE] = [20, 1000];
const [HEAD_START, BETWEEN_HEAD_STARTS] = [200, 2000];

/** Returns a job to its queue for any worker, with none of its attempts spent. */
export type HandBack = (held: HeldJob, hasRun: boolean) => Promise<never>;

/**
 * Idle workers race for a job that comes due, and the one nearest to Redis would win for ever. So now
 * and then this worker gives the others a head start: what it hands back is due at once, and the slot
 * that it leaves stays empty for a moment.
 */
export function createHandBack(refund: Refund): HandBack {
  let lastHeadStart = -Infinity;
  return async (held, hasRun) => {
    const { job } = held;
    if (!hasRun) await held.orLeave(refund(performance.now() - held.fetchedAt));
    const absence = Math.min(SHORTEST_ABSENCE * 2 ** (job.attemptsStarted - 1), LONGEST_ABSENCE);
    const now = performance.now();
    if (absence > HEAD_START && now > lastHeadStart + BETWEEN_HEAD_STARTS) lastHeadStart = now;
    const pause = lastHeadStart + HEAD_START - now;
    await held.orLeave(job.moveToDelayed(Date.now() + (pause > 0 ? 0 : absence), job.token));
    if (pause > 0) await sleep(pause);
    throw new DelayedError();
  };
}
