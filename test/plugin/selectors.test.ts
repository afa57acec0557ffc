import { select, selectable } from 'allot';
import { expect, test } from 'vitest';
import { z } from 'zod';

test.each([
  ['withLabel', 'big', { labels: ['x', 'big'] }, true],
  ['withLabel', 'big', { labels: ['bigger', 'BIG'] }, false],
  ['withLabel', 'a|b', { labels: ['ab'] }, false],
  ['withLabel', '.*', {}, true],
  ['withLabel', '!big', {}, true],
  ['withLabel', '!big', { labels: ['x', 'big'] }, false],
  ['withName', 'ALIGN', { name: 'WF:SUB:ALIGN' }, true],
  ['withName', '.*:SUB:.*', { name: 'WF:SUB:ALIGN' }, true],
  ['withName', '!FOO', { name: 'FOO' }, false],
  ['withName', '!FOO', { name: 'WF:FOO' }, true],
])('%s %j on %j: %s', (by, pattern, task, applies) => {
  expect(
    select({ hit: false, [by]: { [pattern]: { hit: true } } }, { name: 'task', ...task }),
  ).toEqual({ hit: applies });
});

test('the whole name beats its last part, a name a label, a label the declaration, and a later match an earlier', () => {
  const options = {
    a: 0,
    b: 0,
    c: 0,
    d: 0,
    e: 0,
    withName: { 'WF:X': { e: 5 }, X: { d: 4, e: 4 } },
    withLabel: { two: { c: 2, d: 2 }, one: { c: 3 } },
  };
  expect(select(options, { name: 'WF:X', labels: ['one', 'two'] }, { b: 1, c: 1 })).toEqual({
    a: 0,
    b: 1,
    c: 3,
    d: 4,
    e: 5,
  });
});

test('a pattern that is no regular expression is refused', () => {
  expect(
    selectable({ a: z.int() }).safeParse({ withName: { '*ALIGN': { a: 1 } } }).error.message,
  ).toContain('is not a regular expression');
});
