import { expect, test } from 'vitest';
import { Roster } from '../../src/lib/roster.ts';
import { createRandom } from '../support/random.js';

test('a roster has what a Set has, in the same order, as it grows and shrinks', () => {
  const { between } = createRandom(1);
  const items = Array.from({ length: 60 }, (_, name) => ({ name, index: 0 }));
  const [roster, set] = [new Roster(), new Set()];
  for (let step = 0; step < 3000; step++) {
    const item = items[between(0, items.length - 1)];
    const change = between(0, 9) < (step % 1000 < 500 ? 8 : 1) ? 'add' : 'delete';
    for (const one of [roster, set]) one[change](item);
    expect([roster.size, Array.from(roster, ({ name }) => name).join()]).toEqual([
      set.size,
      Array.from(set, ({ name }) => name).join(),
    ]);
  }
});
