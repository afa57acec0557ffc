import { expect, test } from 'vitest';
import { readYaml, VERBATIM } from '../../src/formats/document.ts';
import { readPlainYaml } from '../../src/formats/plain-yaml.ts';
import { createRandom } from '../support/random.js';

const { between, chance, pick } = createRandom(18);

// prettier-ignore
const SCALARS = [
  'a', 'a b', '4 GB', '1', '-1', '+1', '007', '1.10', '3600.', '.5', '1e3', '0x1F', '0o17', '0b1', '1_000', '-0', '.inf',
  '-.INF', '.nan', 'true', 'True', 'tRue', 'yes', 'off', '~', 'null', 'NULL', '', '01:30:00', '2024-01-02', '"1.10"',
  "'it''s'", '"a\\tb"', 'a # b', 'a#b', 'x && y &> z', 'ls *.bam', '{{row}}', 'a {{row}}', '&a 1', '*a', '!!str 1',
  '! x', '[1.0, b]', '{ value: 1.0 }', '[]', '{}', '[a: 1]', 'é', '9007199254740993', '=', '<<', '[a, , b]', '{ a }', '"a', "'a", 'a"',
];
const KEYS = [
  'a',
  'b',
  'c',
  'd',
  'count',
  'command',
  'env',
  '1',
  '01',
  'true',
  '"q"',
  '<<',
  '__proto__',
  'a b',
];

function block(indent, depth) {
  const isList = chance(0.3);
  return Array.from({ length: between(1, 3) }, () => {
    const head = `${indent}${isList ? '-' : `${pick(KEYS)}:`}`;
    if (depth < 2 && chance(0.3)) return `${head}\n${block(`${indent}  `, depth + 1)}`;
    if (chance(0.1))
      return `${head} ${pick(['|', '>', '|-', '>-'])}\n${indent}  x\n\n${indent}   y 1.0`;
    return `${head} ${pick(SCALARS)}${chance(0.05) ? `\n${indent}  more` : ''}`;
  }).join('\n');
}

test('whatever the quick reader of YAML reads, the full one reads the same', () => {
  let read = 0;
  for (let run = 0; run < 3000 * Number(process.env.PROPERTY_RUNS ?? 1); run++) {
    const lines = pick(['', '', '---\n', '# note\n']) + block('', 0) + pick(['', '\n', '\n\n']);
    const text = lines.replaceAll('\n', pick(['\n', '\n', '\r\n', '\r']));
    const value = readPlainYaml(text, VERBATIM);
    if (value === undefined) continue;
    read++;
    expect([text, value]).toEqual([text, readYaml(text)]);
  }
  expect(read).toBeGreaterThan(500);
});
