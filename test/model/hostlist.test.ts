import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatHostlist, parseHostlist } from '../../src/model/hostlist.ts';

const expandHostlist = (text) => parseHostlist(text).names();

test.each([
  ['', []],
  ['a, b', ['a', 'b']],
  ['gpu[08-10],login', ['gpu08', 'gpu09', 'gpu10', 'login']],
  ['n[00-2]', ['n00', 'n01', 'n02']],
  ['n[3,1,1]-ib', ['n3-ib', 'n1-ib', 'n1-ib']],
])('%j expands to %j', (text, names) => expect(expandHostlist(text)).toEqual(names));

test.each(['n[1-', 'n[3-1]', 'n[a]', 'r[1]n[2]', 'n[1-1000000000]'])('%j is refused', (text) => {
  expect(() => expandHostlist(text)).toThrow(expect.objectContaining({ code: 'invalid-input' }));
});

test('a list that is written reads back to the same names', () => {
  const names = fc.array(fc.stringMatching(/^(n|gpu)[0-2]{0,3}$/), { maxLength: 12 });
  fc.assert(
    fc.property(names, (list) => {
      expect(expandHostlist(formatHostlist(list))).toEqual(list);
    }),
    { seed: 1, numRuns: 500 },
  );
  expect(formatHostlist(['n1', 'n2', 'n3', 'n7', 'x'])).toBe('n[1-3,7],x');
});
