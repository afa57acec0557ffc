import { resolve } from 'node:path';
import { invalid } from '../model/errors.ts';
import type { StoreBackend } from '../plugin/store.ts';
import { folderStore } from './folder.ts';
import { redisStore } from './redis.ts';

export const LOCATIONS = 'must be a folder, or a URL such as redis://localhost:6379/0';

function isRedis(location: string): boolean {
  return /^rediss?:\/\/[^/]/.test(location) && URL.canParse(location);
}

/** A mistyped URL must not become a folder, which no other process would share. */
export function isLocation(location: string): boolean {
  return (
    isRedis(location) || !/^\s*($|\w+:\/|rediss?:|([^/]*@)?[\w.-]+:\d+(\/\d*)?$)/i.test(location)
  );
}

/**
 * The `store` for a host: a folder, found from `from`, or a `redis://` or `rediss://` URL. Nothing is
 * made or connected until a plugin uses it, and nothing needs closing.
 */
export function openStore(location: string, from = '.'): StoreBackend {
  if (!isLocation(location)) throw invalid(`a store ${LOCATIONS}.`);
  return isRedis(location) ? redisStore(location) : folderStore(resolve(from, location));
}

/** The store that was named, or else the one within the folder that is remembered in. */
export function storeOf(named?: StoreBackend, remember?: string | false): StoreBackend | undefined {
  return named ?? (remember ? folderStore(resolve(remember)) : undefined);
}
