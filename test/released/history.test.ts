// history-1 was written by allot, and is never edited: only its host's name and its own path were replaced.
import { join } from 'node:path';
import { GB } from 'allot';
import { expect, test } from 'vitest';
import { recall } from '../../src/load/remember.ts';

test('a remembered folder of version 1 opens whole', () => {
  const records = recall(join(import.meta.dirname, 'history-1'), expect.unreachable);
  expect(records.toSorted((a, b) => a.name.localeCompare(b.name))).toMatchObject([
    { name: 'align (liver)', status: 'COMPLETED', memory: 2 * GB, peakRss: expect.any(Number) },
    { name: 'align (lung)', status: 'COMPLETED' },
    { name: 'broken', status: 'FAILED', exit: 3 },
  ]);
});
