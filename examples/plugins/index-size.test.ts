import { type EngineData, GB } from 'allot';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import indexSize from './index-size.ts';

test.each([
  ['RNASEQ:STAR_ALIGN', { index: 27 * GB, reads: 90 * GB }, 31],
  ['RNASEQ:STAR_ALIGN', { index: 1 * GB, reads: 90 * GB }, 5],
  ['RNASEQ:STAR_ALIGN', { reads: 90 * GB }, 72],
  ['RNASEQ:SALMON_QUANT', { index: 1 * GB }, 72],
])('%s with the files %o gets %i GB', async (name, files, gigabytes) => {
  const data: EngineData = { values: {}, params: {}, files };
  const { attempts } = await simulate(
    { name, resources: { memory: '72 GB' }, data },
    { plugins: [indexSize()] },
  );
  expect(attempts.map(({ memory }) => memory)).toEqual([gigabytes * GB]);
});
