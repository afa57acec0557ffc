import type { Worker } from 'bullmq';

export type RedisScript = (
  keys: readonly string[],
  args: readonly (string | number)[],
) => Promise<unknown>;

/** A Lua script with so many keys, which runs on the worker's own connection to Redis. */
export function defineScript(
  worker: Worker,
  name: string,
  numberOfKeys: number,
  lua: string,
): RedisScript {
  let isDefined = false;
  return async (keys, args) => {
    const client = await worker.getBackend().client;
    if (!isDefined) client.defineCommand(name, { numberOfKeys, lua });
    isDefined = true;
    return client.runCommand(name, [...keys, ...args]);
  };
}
