import { setTimeout as sleep } from 'node:timers/promises';
import { openStore } from 'allot/node';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { expectABudgetKept, expectAStore, storeIn } from '../support/stores.ts';
import { startRedis } from './redis.ts';

let redis, url;
beforeAll(async () => {
  redis = await startRedis();
  url = `redis://127.0.0.1:${redis.port}`;
});
afterAll(() => redis.stop());

test('hosts share a store in Redis', () => expectAStore(() => ({ store: openStore(url) })));

test(
  'three processes that are killed and restarted keep within one budget in Redis',
  () => expectABudgetKept(`${url}/1`),
  120_000,
);

test('updates outlast a restart of Redis, and each counts once', async () => {
  const store = await storeIn({ store: openStore(`${url}/2`) });
  let restarted;
  for (let count = 1; count <= 200; count++) {
    if (count === 100)
      restarted = redis
        .kill()
        .then(() => sleep(300))
        .then(redis.start);
    expect(await store.update('n', (n = 0) => n + 1)).toBe(count);
  }
  await restarted;
});

test('a Redis that refuses is named in the error, and the password is not', async () => {
  const store = await storeIn({ store: openStore(url.replace('//', '//nobody:hunter2-secret@')) });
  const { message } = await store.get('n').catch((error) => error);
  expect(message).toMatch(/^the store at 127\.0\.0\.1:\d+ failed: WRONGPASS/);
  expect(message).not.toContain('hunter2');
});
