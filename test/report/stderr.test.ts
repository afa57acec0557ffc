import { expect, test } from 'vitest';
import { excerptOf, stderrOf } from '../../src/report/stderr.ts';

const errorIn = (cause, ...lines) => {
  const { error } = stderrOf({ cause, message: lines.join('\n') });
  return lines[error];
};

test('the error is the line that tells the cause, even if a later one speaks of an error', () => {
  const heap = 'java.lang.OutOfMemoryError: Java heap space';
  expect(errorIn('out-of-memory', 'start', heap, 'ERROR: step failed')).toBe(heap);
});

test('with no such line it is the last that speaks of an error, stack frames aside', () => {
  const thrown = 'java.io.IOException: closed';
  expect(errorIn('error', 'error: first', thrown, '\tat a.Error.b(Error.java)')).toBe(thrown);
  expect(errorIn('error', '0 errors so far', 'done')).toBeUndefined();
});

test('an excerpt holds the error, or else the end', () => {
  const lines = 'abcdefgh'.split('');
  expect(excerptOf({ lines, error: 0 }, 3)).toEqual({ lines: 'abc'.split(''), error: 0 });
  expect(excerptOf({ lines, error: 3 }, 3)).toEqual({ lines: 'cde'.split(''), error: 1 });
  expect(excerptOf({ lines, error: 7 }, 3)).toEqual({ lines: 'fgh'.split(''), error: 2 });
  expect(excerptOf({ lines }, 3)).toEqual({ lines: 'fgh'.split('') });
});
