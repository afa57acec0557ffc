import { expect, test } from 'vitest';
import { OrderedSet } from '../../src/lib/ordered-set.ts';
import { createRandom } from '../support/random.js';

test('an ordered set keeps its order in short runs, and takes away the note of each that changes', () => {
  const { between, chance, pick } = createRandom(1);
  const notes = new Set();
  const set = new OrderedSet((a, b) => a - b, {
    runLength: 4,
    discard: (note) => notes.delete(note),
  });
  let items = [];
  for (let step = 0; step < 1000; step++) {
    const isGrowing = chance(step % 400 < 200 ? 0.8 : 0.2);
    const item = isGrowing || items.length === 0 ? between(0, 200) : pick(items);
    const had = items.includes(item);
    set[had ? 'delete' : 'add'](item);
    items = had ? items.filter((other) => other !== item) : [...items, item].sort((a, b) => a - b);

    for (const run of set.runs) notes.add((run.note ??= run.items.join()));
    expect([[...set].join(), set.first]).toEqual([items.join(), items[0]]);
    expect(set.runs.filter((run) => run.note !== run.items.join() || run.items.length > 4)).toEqual(
      [],
    );
    expect(notes.size).toBe(set.runs.length);
  }
});
