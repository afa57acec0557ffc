import { GB, measurementOf, slowdownOn } from 'allot';
import { expect, test } from 'vitest';

const use = (fields) =>
  measurementOf({ status: 'COMPLETED', realtime: 60_000, complete: 100_000, ...fields });

test('an attempt holds its resources while its files are staged, but not while it waits', () => {
  expect(use({ start: 10_000, peakRss: GB })).toMatchObject({ runtime: 60_000, held: 90_000 });
  expect(use({ duration: 100_000 }).held).toBe(60_000);
});

test.each([
  ['as many cpus as it had', 8, { cpus: 8, pcpu: 900 }, 1, 1],
  ['fewer, but more than it kept busy', 4, { cpus: 8, pcpu: 200 }, 1, 1.5],
  ['half of those that it kept busy', 3, { cpus: 8, pcpu: 600 }, 2, 3],
  ['half of its own, though it took more', 1, { cpus: 2, pcpu: 600 }, 2, 7],
  ['fewer, with no load measured', 1, { cpus: 8 }, 1, 1],
  ['one cpu, with no request known', 1, { pcpu: 400 }, 1, 5],
])('the slowdown on %s', (_, cpus, fields, least, most) => {
  expect(slowdownOn(cpus, use(fields))).toEqual({ least, most });
});
