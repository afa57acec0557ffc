// A store in Redis. It connects when it is first used, and never keeps a process alive while it is idle.
import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { invalid, messageOf } from '../model/errors.ts';
import { importPeers } from '../plugin/peers.ts';
import type { StoreBackend } from '../plugin/store.ts';

const PREFIX = 'allot:store-v1:';
const RECONNECT_AFTER = 250;
/** A call outlasts a restart of Redis, but not the usual deadline of a hook. */
const PATIENCE = 10_000;

/** A swap whose answer was lost is sent again, so it leaves a receipt for a while. */
const SWAP = `
if redis.call('EXISTS', KEYS[2]) == 1 then return 1 end
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
if ARGV[2] == '' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], ARGV[2]) end
redis.call('SET', KEYS[2], '', 'PX', ${6 * PATIENCE})
return 1`;

export function redisStore(url: string): StoreBackend {
  let client: Redis | undefined;
  let lastError: unknown;
  let calls = 0;

  async function connected(): Promise<Redis> {
    const { Redis: Client } = await importPeers(() => import('ioredis'), 'ioredis');
    if (client && client.status !== 'end') return client;
    client = new Client(url, {
      retryStrategy: () => (calls > 0 ? RECONNECT_AFTER : null),
      maxRetriesPerRequest: PATIENCE / RECONNECT_AFTER,
      commandTimeout: 2 * PATIENCE,
    });
    return client
      .on('error', (error) => (lastError = error))
      .on('ready', () => {
        lastError = undefined;
        // Redis may come back just after the last call has given up.
        if (calls === 0) client?.stream.unref();
      });
  }

  async function call<Result>(send: (redis: Redis) => Promise<Result>): Promise<Result> {
    calls++;
    try {
      const redis = await connected();
      redis.stream?.ref();
      return await send(redis);
    } catch (error) {
      throw invalid(`the store at ${new URL(url).host} failed: ${messageOf(lastError ?? error)}`);
    } finally {
      if (--calls === 0) client?.stream?.unref();
    }
  }

  return {
    read: async (key) => ({ text: (await call((redis) => redis.get(PREFIX + key))) ?? '' }),
    async swap(key, read, text) {
      const keys = [PREFIX + key, `${PREFIX}receipt:${randomUUID()}`];
      return (await call((redis) => redis.eval(SWAP, 2, ...keys, read.text, text))) === 1;
    },
  };
}
