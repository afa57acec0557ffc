import { GB, measurementOf, slowdownOn } from 'allot';
import { expect, test } from 'vitest';

const use = (fields) =>
  measurementOf({ status: 'COMPLETED', realtime: 60_000, complete: 100_000, ...fields });

test('an attempt holds its resources while its files are staged, but not while it waits', () => {
  expect(use({ start: 10_000, peakRss: GB })).toMatchObject({ runtime: 60_000, held: 90_000 });
  expect(use({ duration: 100_000 }).held).toBe(60_000);
});

test.each([
  ['as many cpus as it had', 8, { cpus: 8, pcpu: 900 }, 1, 1, 1],
  ['fewer, for a tool that is parallel for a while', 3, { cpus: 9, pcpu: 150 }, 1, 1.125, 1.5],
  [
    'fewer, for a parallel tool, though more than it kept busy',
    4,
    { cpus: 12, pcpu: 300 },
    1,
    3,
    3,
  ],
  ['half of those that it kept busy', 2, { cpus: 5, pcpu: 400 }, 2, 2.5, 3],
  ['half of its own, though it took more', 1, { cpus: 2, pcpu: 600 }, 2, 2, 7],
  ['fewer, with no load measured', 1, { cpus: 8 }, 1, 1, 1],
  ['one cpu, with no request known', 1, { pcpu: 400 }, 1, 1, 5],
])('the slowdown on %s', (_, cpus, fields, least, likely, most) => {
  expect(slowdownOn(cpus, use(fields))).toEqual({ least, likely, most });
});

test('a load of zero is no measurement', () => {
  expect(use({ pcpu: 0, peakRss: GB })).toMatchObject({ busy: undefined, peak: GB });
});
