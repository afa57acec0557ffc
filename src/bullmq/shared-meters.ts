// Meters that all workers book in Redis. A share counts only while its job keeps the lock under which it
// was taken, so nothing is renewed or given back, and a killed worker leaks nothing.
import type { Job, Worker } from 'bullmq';
import { toClusterState } from '../formats/cluster.ts';
import { AllotError, type Attempt, type ClusterDescription, type Meter } from '../index.ts';
import { consumptionOf } from '../model/amounts.ts';
import { defineScript, type RedisScript } from './scripts.ts';

/** For each meter's key in Redis, a part of the meter from 0 to 1. */
type Shares = Record<string, number>;

/** How long room is kept for a job that was refused, in milliseconds. It asks again within a second. */
const RESERVATION = 5000;
/** All of a meter, with room for the rounding of a sum. */
const WHOLE = 1 + 1e-9;

/**
 * Takes all of a job's shares or none. A meter is a hash from each job's key to its share. A worker
 * reuses a lock's token, so the count of the job's starts is compared too.
 *
 * Small shares could fill each gap for ever. So the oldest job that a meter has refused is noted, and
 * younger jobs with smaller shares leave room for it.
 */
const TAKE = `
local job, token, added, shares = KEYS[1], ARGV[1], tonumber(ARGV[2]), cjson.decode(ARGV[3])
if redis.call('GET', job .. ':lock') ~= token then return 0 end
local function stampOf(key)
  return (redis.call('GET', key .. ':lock') or '') .. ' ' .. (redis.call('HGET', key, 'ats') or '')
end

local fits = true
for meter, share in pairs(shares) do
  local used, held = 0, redis.call('HGETALL', meter)
  for at = 1, #held, 2 do
    local stamp, part = unpack(cjson.decode(held[at + 1]))
    if held[at] ~= job and stamp == stampOf(held[at]) then used = used + part
    else redis.call('HDEL', meter, held[at]) end
  end
  local first = cjson.decode(redis.call('GET', meter .. ':first') or 'false')
  local isBehind = first and first.job ~= job and first.added <= added
  if isBehind and first.share > share then used = used + first.share end
  if used + share > ${WHOLE} then
    fits = false
    if not isBehind then
      local note = cjson.encode({ job = job, added = added, share = share })
      redis.call('SET', meter .. ':first', note, 'PX', ${RESERVATION})
    end
  end
end
if not fits then return 0 end

for meter, share in pairs(shares) do
  redis.call('HSET', meter, job, cjson.encode({ stampOf(job), share }))
  local first = cjson.decode(redis.call('GET', meter .. ':first') or 'false')
  if first and first.job == job then redis.call('DEL', meter .. ':first') end
end
return 1`;

export class SharedMeters {
  readonly #worker: Worker;
  readonly #meters: readonly Meter[];
  readonly #script: RedisScript;

  /** `meters` comes from {@link readMeters}. */
  constructor(worker: Worker, meters: readonly Meter[]) {
    this.#worker = worker;
    this.#meters = meters;
    this.#script = defineScript(worker, 'allotTakeMeters', 1, TAKE);
  }

  /** Of an attempt's alternatives, the most that any takes. Undefined if it uses none of the meters. */
  sharesOf(attempt: Attempt): Shares | undefined {
    const all = [attempt, ...(attempt.alternatives ?? [])]
      .map((one) => this.#sharesOfOne(one))
      .filter((shares) => Object.values(shares).every((share) => share <= WHOLE));
    if (all.length === 0)
      throw new AllotError('misfit', 'it needs more of one of the sharedMeters than there is.');
    const shares: Shares = {};
    for (const [key, share] of all.flatMap((one) => Object.entries(one)))
      shares[key] = Math.max(shares[key] ?? 0, share);
    return Object.keys(shares).length > 0 ? shares : undefined;
  }

  /** Whether the shares of one attempt are enough for another. */
  covers(taken: Attempt, other: Attempt): boolean {
    const held = this.sharesOf(taken) ?? {};
    return Object.entries(this.#sharesOfOne(other)).every(
      ([key, share]) => share <= (held[key] ?? 0),
    );
  }

  /** False, with nothing taken, if any of the meters has no room. */
  async take({ id, token, timestamp }: Job, shares: Shares): Promise<boolean> {
    const args = [token!, timestamp, JSON.stringify(shares)];
    return (await this.#script([this.#worker.toKey(id!)], args)) === 1;
  }

  #sharesOfOne(attempt: Attempt): Shares {
    const shares: Shares = {};
    for (const use of consumptionOf(attempt, this.#meters)) {
      const meter = this.#meters.find(({ type, id }) => type === use.type && id === use.id);
      if (!meter) continue;
      const key = this.#keyOf(meter);
      const share = use.level === undefined ? use.amount! / meter.capacity : use.level / 100;
      shares[key] = (shares[key] ?? 0) + share;
    }
    return shares;
  }

  #keyOf({ type, id }: { type: string; id: string }): string {
    const { prefix = 'bull' } = this.#worker.opts;
    return `${prefix}:allot-meters:${encodeURIComponent(type)}:${encodeURIComponent(id)}`;
  }
}

export function readMeters(meters: ClusterDescription['meters']): Meter[] {
  try {
    return [...toClusterState({ meters }).meters.declared.values()];
  } catch (error) {
    if (!(error instanceof AllotError)) throw error;
    const path = [
      'options',
      'sharedMeters',
      ...(error.path?.slice(error.path.indexOf('meters') + 1) ?? []),
    ];
    throw new AllotError(error.code, error.problem, { path });
  }
}
