import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { advise } from '../../src/analysis/advise/advise.ts';
import { FORMATS } from '../../src/analysis/advise/formats.ts';
import { readTrace } from '../../src/history/readers/read.ts';

/** Those of YAML 1.1, of JavaScript, and of Python's `splitlines`. */
const SEPARATORS = ['\n', '\r', '\v', '\f', '\x1c', '\x1d', '\x1e', '\x85', '\u2028', '\u2029'];

const record = (process, i) => ({
  id: `${process}${i}`,
  process,
  status: 'COMPLETED',
  cpus: 8,
  memory: 2 ** 36,
  realtime: 3_600_000,
  peakRss: 9e9,
});

test.each(SEPARATORS)('%j in a name starts no line in any format of advice', async (separator) => {
  const name = `x${separator}planted: 1 #`;
  // A name that ends another's is quoted in that one's evidence, if it has no advice itself.
  const records = [
    ...[1, 2, 3].flatMap((i) => [record(name, i), record('ALIGN', i)]),
    { ...record(`${name}:ALIGN`, 1), status: 'FAILED' },
  ];
  const { tasks } = await readTrace([records.map((one) => JSON.stringify(one)).join('\n')]);
  const advice = advise(tasks);

  for (const { write } of Object.values(FORMATS)) {
    const text = write(advice);
    expect(text).toContain('planted');
    expect(text).not.toMatch(/^\s*planted/m);
    expect(SEPARATORS.filter((one) => text.includes(one))).toEqual(['\n']);
  }
  expect(parse(FORMATS.snakemake.write(advice))).not.toHaveProperty('planted');
});
