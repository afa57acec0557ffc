import { formatDuration, formatSize, GB, MB, parseDuration, parseSize } from 'allot';
import { expect, test } from 'vitest';

test.each([
  ['3.5 KB', 3584],
  ['5K', 5120],
  ['1', 1],
  ['4 GB', 4 * GB],
  ['4Gi', 4 * GB],
  ['4 GiB', 4 * GB],
  ['4000M', 4000 * MB],
  ['64 mb', 64 * MB],
  [' 2.GB ', 2 * GB],
  [12, 12],
])('the size %j is %d bytes', (text, bytes) => expect(parseSize(text)).toBe(bytes));

test.each([
  ['10.5 m', 630_000],
  ['2d3h4m', 183_840_000],
  ['2h 30m', 9_000_000],
  ['01:30:00', 5_400_000],
  ['1-00:00:01', 86_401_000],
  ['3 Hours', 10_800_000],
  ['250ms', 250],
  [90, 90],
])('the duration %j is %d ms', (text, time) => expect(parseDuration(text)).toBe(time));

test.each(['', 'GB', '4 GBs', '-1 GB', '1,5 GB', '4 GB 2', NaN])('%j is not a size', (text) => {
  expect(() => parseSize(text)).toThrow(/is not a size/);
});

test.each(['', '2 weeks', '1h 30', '10:00', 'h', '-5m', Infinity])(
  '%j is not a duration',
  (text) => {
    expect(() => parseDuration(text)).toThrow(/is not a duration/);
  },
);

test.each([
  [1000, '1000 B'],
  [1024, '1 KB'],
  [1500, '1.5 KB'],
  [0, '0'],
  [1280, '1.2 KB'],
  [1792, '1.8 KB'],
  [1048575, '1024 KB'],
  [3 * GB, '3 GB'],
])('%d bytes print as %s', (bytes, text) => expect(formatSize(bytes)).toBe(text));

test.each([
  [100, '100ms'],
  [1000, '1s'],
  [1100, '1.1s'],
  [32_300, '32.3s'],
  [61_200, '1m 1s'],
  [61_800, '1m 2s'],
  [3_723_000, '1h 2m 3s'],
  [90_001_000, '1d 1h 1s'],
])('%d ms print as %s', (time, text) => expect(formatDuration(time)).toBe(text));
