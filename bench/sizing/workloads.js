import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { GB } from 'allot';
import { readTrace } from '../../dist/src/history/readers/read.js';
import { createRandom } from '../../test/support/random.js';
import { SHARED } from './public-runs.js';

export const DATA = join(SHARED, 'traces/large');

export const textOf = (name) => readFileSync(join(DATA, `${name}.csv`), 'utf8');

export const traceOf = (text) => readTrace([text]);

/** The published methods were measured with each task sized at its recorded time, as a cluster's jobs are. */
export const atRecordedTimes = (trace) => ({ ...trace, source: { areJobs: true } });

/** Lotaru's reports have no dates, and their own names for the process and the input's size. */
export const fromLotaru = (text) =>
  text.replace(',Task,', ',process,').replace(',TaskInputSize,', ',input_size,');

export const withoutInputs = (text) => text.replace('input_size', 'unused');

/**
 * The lines of a trace whose peaks follow input size, give or take 5%. Inputs span 1 to 30 GB, and
 * a task is submitted each minute to one of `processes`.
 */
export function* generated(rows, processes) {
  const { between } = createRandom(1);
  yield 'process,tag,status,cpus,memory,submit,realtime,%cpu,peak_rss,input_size\n';
  for (let row = 0; row < rows; row++) {
    const input = GB * 30 ** (between(0, 1000) / 1000);
    const peak = (GB + 0.8 * input) * (between(950, 1050) / 1000);
    const realtime = 60_000 * (5 + input / GB);
    const amounts = [32 * GB, 60_000 * row, realtime, 150, peak, input].map(Math.round);
    yield `step${row % processes},sample${row},COMPLETED,2,${amounts.join(',')}\n`;
  }
}
