// BullMQ's limiter counts each job that a worker fetches, even one that the worker only hands back.
import { RedisQueueBackend, type Worker } from 'bullmq';
import { defineScript } from './scripts.ts';

/** The queue's own limit beats the worker's. A token of an earlier period has lapsed with that period. */
const REFUND = `
local duration = tonumber(redis.call('HGET', KEYS[2], 'duration') or ARGV[1])
local left = redis.call('PTTL', KEYS[1])
if left > 0 and left + tonumber(ARGV[2]) <= duration + 1 and tonumber(redis.call('GET', KEYS[1])) > 0 then
  redis.call('DECR', KEYS[1])
end`;

/** Gives back the token of a job that was fetched so many milliseconds ago, and did not run. */
export type Refund = (age: number) => Promise<unknown>;

export function createRefund(worker: Worker): Refund {
  // BullMQ has other backends, which run no Lua.
  if (!(worker.getBackend() instanceof RedisQueueBackend)) return async () => {};
  const script = defineScript(worker, 'allotRefund', 2, REFUND);
  const keys = [worker.toKey('limiter'), worker.toKey('meta')];
  return (age) => script(keys, [worker.opts.limiter?.duration ?? 0, Math.floor(age)]);
}
