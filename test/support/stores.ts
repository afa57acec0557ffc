// What every kind of store must do.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createHost } from 'allot';
import { openStore } from 'allot/node';
import { expect, onTestFinished, vi } from 'vitest';
import { folderWith, ROOT } from './cli.ts';
import { HOUR } from './hosts.ts';

/** The store that a plugin of this name gets in a new host. */
export async function storeIn(options, name = 'p') {
  let store;
  await createHost({
    ...options,
    plugins: [{ name, setup: (given) => (({ store } = given), {}) }],
  });
  return store;
}

/** `options` gives those of another host that shares the store. */
export async function expectAStore(options) {
  const [a, b, other] = [
    await storeIn(options()),
    await storeIn(options()),
    await storeIn(options(), 'other'),
  ];
  const count = async (store) => {
    const seen = [];
    while (seen.length < 10) seen.push(await store.update('n', (n = 0) => n + 1));
    return seen;
  };
  const seen = (await Promise.all([a, a, b, b].map(count))).flat();
  expect(seen.toSorted((x, y) => x - y)).toEqual(Array.from({ length: 40 }, (_, i) => i + 1));
  expect([await b.get('n'), await other.get('n')]).toEqual([40, undefined]);

  const keys = ['', '..', '../x', 'A', 'a', 'é\n*', '__proto__', 'k'.repeat(500)];
  await Promise.all(keys.map((key) => a.update(key, () => ({ key, none: null }))));
  expect(await Promise.all(keys.map((key) => b.get(key)))).toEqual(
    keys.map((key) => ({ key, none: null })),
  );

  const changes = [() => JSON.parse('{'), () => NaN, async () => 1, () => new Map(), (n) => n + 1];
  const settled = await Promise.allSettled(changes.map((change) => a.update('n', change)));
  expect(settled.map(({ value }) => value ?? 'refused').join()).toBe(
    'refused,refused,refused,refused,41',
  );
  void a.update('n', () => undefined);
  expect([await a.get('n'), await b.get('n')]).toEqual([undefined, undefined]);
}

/** Three processes spend the example's budget, and each is killed as it does so, and started again. */
export async function expectABudgetKept(location) {
  const [name, hours] = [join(ROOT, 'examples/plugins/team-budget.ts'), 200];
  const plugins = [{ name, options: { cpuHours: { red: hours } } }];
  const { dir, read } = folderWith({ 'allot.config.json': { plugins, store: location }, ran: '' });
  const ran = () => read('ran').split('\n').slice(0, -1);
  const start = () => {
    const script = join(ROOT, 'test/support/budget-spender.js');
    const child = spawn(process.execPath, [script], { cwd: dir, stdio: 'inherit' });
    onTestFinished(() => void child.kill('SIGKILL'));
    return { child, exit: once(child, 'exit') };
  };
  const spenders = [start(), start(), start()];
  for (const [at, { child, exit }] of spenders.entries()) {
    const enough = () => ran().length >= 40 * (at + 1);
    await vi.waitUntil(enough, { timeout: 100_000, interval: 1 });
    child.kill('SIGKILL');
    await exit;
    spenders[at] = start();
  }
  for (const { exit } of spenders) expect(await exit).toEqual([0, null]);

  const store = await storeIn({ store: openStore(location, dir) }, 'team-budget');
  const { spent, held } = await store.get('red');
  const [finished, killed] = [ran().filter((id) => !(id in held)), Object.keys(held)];
  expect(spent).toBe((finished.length / 2 + killed.length) * HOUR);
  expect(killed.length).toBeLessThanOrEqual(9);
  expect(spent).toBeLessThanOrEqual(hours * HOUR);
  // The last to be refused may have met the advance payments of eight others.
  expect(spent).toBeGreaterThan((hours - 6) * HOUR);
}
