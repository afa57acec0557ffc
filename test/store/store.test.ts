import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCluster, createHost } from 'allot';
import { loadConfig, openStore } from 'allot/node';
import { expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { expectABudgetKept, expectAStore, storeIn } from '../support/stores.ts';

test('hosts on one cluster share a store in memory', async () => {
  const cluster = createCluster({});
  await expectAStore(() => ({ cluster }));
  expect(await (await storeIn({})).get('A')).toBeUndefined();
});

test('hosts share a folder, which is private, and stays small', async () => {
  const { dir } = folderWith();
  await expectAStore(() => ({ store: openStore('store', dir) }));
  const folder = join(dir, 'store/store-v1');
  expect(statSync(folder).mode & 0o077).toBe(0);
  expect(readdirSync(folder, { recursive: true })).toHaveLength(9 * 3);
});

test(
  'three processes that are killed and restarted keep within one budget in a folder',
  () => expectABudgetKept('store'),
  120_000,
);

test('a simulated host reads the store, and keeps its writes to itself', async () => {
  const store = openStore('store', folderWith().dir);
  const [live, simulated] = [await storeIn({ store }), await storeIn({ store, simulated: true })];
  await live.update('n', () => 1);
  expect(await simulated.update('n', (n) => n + 1)).toBe(2);
  expect([await simulated.get('n'), await live.get('n')]).toEqual([2, 1]);
});

test('a damaged value, a lost head and a later format are errors, and never an empty store', async () => {
  const { dir } = folderWith();
  const open = () => storeIn({ store: openStore(dir) });
  await (await open()).update('n', () => 1);
  const folder = join(dir, 'store-v1', readdirSync(join(dir, 'store-v1'))[0]);
  const [head, value] = readdirSync(folder).sort();
  const update = async () => (await open()).update('n', () => 2);
  writeFileSync(join(folder, value), '{');
  await expect(update()).rejects.toThrow('"p/n" is not JSON');
  rmSync(join(folder, head));
  await expect(update()).rejects.toThrow('lacks its .head file');
  mkdirSync(join(dir, 'store-v2'));
  await expect(update()).rejects.toThrow('a later release');
});

test.each([
  '',
  'redis:/host',
  'redis://',
  'postgres://db',
  'localhost:6379',
  'localhost:6379/0',
  ':secret@localhost:6379',
])('"%s" is no store, and no folder is made of it', async (store) => {
  expect(() => openStore(store)).toThrow('must be a folder, or a URL');
  const { dir } = folderWith({ 'c.json': { store } });
  await expect(loadConfig(join(dir, 'c.json'))).rejects.toThrow(/c\.json.*store/);
  await expect(createHost({ store })).rejects.toThrow('openStore');
});

test('the command takes --store, the config or what is remembered in, and a dry run writes to none', async () => {
  const { dir, allot } = folderWith({
    'count.mjs': `export default { name: 'count', setup: ({ store }) =>
      ({ beforeAcquire: async () => void (await store.update('n', (n = 0) => n + 1)) }) };`,
    'j.yaml': { tasks: [{ command: 'true' }] },
    'allot.config.json': { plugins: ['./count.mjs'], remember: 'history' },
    'named.json': { plugins: ['./count.mjs'], remember: 'history', store: 'named' },
  });
  const runs = await Promise.all([
    allot('run', 'j.yaml', '--dir', 'a'),
    allot('run', 'j.yaml', '--dir', 'b', '--config', 'named.json'),
    allot('run', 'j.yaml', '--dir', 'c', '--config', 'named.json', '--store', 'flag'),
    allot('run', 'j.yaml', '--dir', 'd', '--dry-run', '--store', 'dry'),
  ]);
  expect(runs.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
  for (const name of ['history', 'named', 'flag'])
    expect(await (await storeIn({ store: openStore(name, dir) }, 'count')).get('n')).toBe(1);
  expect(existsSync(join(dir, 'dry'))).toBe(false);
});

test('--print-env refuses a store whose password it would have to mask', async () => {
  const store = 'redis://:hunter2-secret@127.0.0.1:1';
  const { stdout, stderr } = await folderWith({}).allot(
    'nextflow',
    '--print-env',
    '--store',
    store,
  );
  expect(stdout).toBe('');
  expect(stderr).toContain('--store has one. Put that setting in a config.');
  expect(stderr).not.toContain('hunter2');
});
