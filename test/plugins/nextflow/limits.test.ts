import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AllotError } from 'allot';
import nextflow from 'allot/plugins/nextflow';
import { expect, test } from 'vitest';
import { folderWith } from '../../support/cli.ts';
import { firstOn } from '../../support/nextflow.ts';
import { createRandom } from '../../support/random.js';

const closure = (body) => `process.cpus = { ${body} }`;

test.each([
  ['endless recursion', `def f(n) { f(n + 1) }; ${closure('f(1)')}`, 'more than 500 deep'],
  [
    'recursion that catches',
    `def f() { try { f() } catch (e) { f() } finally { f() } }; ${closure('f()')}`,
    'more than 500 deep',
  ],
  ['wide recursion', `def f(n) { n ? f(n - 1) + f(n - 1) : 1 }; ${closure('f(50)')}`, 'steps'],
  ['an endless loop', closure('while (true) { try { null.a } catch (e) { continue } }'), 'steps'],
  ['limits that are the task', 'process.resourceLimits = { task }', 'more than 500 deep'],
  ['a huge range', closure('1 in 1..1000000000000'), 'may hold 100000 items'],
  ['a text that doubles', closure('def s = "a"; while (true) s += s'), 'may hold 100000 items'],
  ['a list that doubles', closure('def l = [1]; for (i in 1..60) l = [l, l]; "$l"'), /steps|items/],
  ['a list that holds itself', closure('def l = []; l << l; l == l.flatten()'), 'deep'],
  ['a slow pattern', closure(`'${'a'.repeat(60)}' ==~ /(a+)+b/`), 'takes too long'],
  [
    'a slow selector',
    "process { withName: '(.*.*)*x' { cpus = 2 } }",
    /config:1: .*takes too long/,
  ],
  ['deep brackets', `a = ${'(['.repeat(3000)}`, 'nested more than 200 deep'],
  ['deep scopes', 'a {'.repeat(3000), 'nested more than 200 deep'],
  ['a long chain', `process.cpus = 1${' + 1'.repeat(3000)}`, 'more than 500 deep'],
  ['a huge file', '// a\n'.repeat(300_000), 'over its limit'],
  [
    'an include cycle',
    { a: "includeConfig 'b'", b: "includeConfig './a'" },
    /b:1: .*a includes itself/,
  ],
  [
    'includes that double',
    Object.fromEntries(
      Array.from({ length: 30 }, (_, i) => [
        `f${i}`,
        i < 29 ? `includeConfig 'f${i + 1}'\n`.repeat(2) : '',
      ]),
    ),
    'may include 1000 files',
  ],
])('%s is refused', async (_, config, message) => {
  await expect(firstOn(config, { name: 'a'.repeat(60) })).rejects.toThrow(message);
});

const ATOMS =
  `0 1 -1 2.5 1e308 137 null true 'a' '' '2.GB' 'retry' "$x" /a|b/ 2.GB 0.B 3.h [] [:] [1,2] [a:1] (1..3)
  x y it f params params.a task task.attempt task.memory task.cpus task.exitStatus task.previousTrace task.ext
  task.accelerator Math System.env {it} {a,b->a} process`.split(/\s+/);
const OPERATORS = '+ - * / % ** << >> .. ..< == != < >= <=> in !in && || ?: & =~ ==~'.split(' ');
const MEMBERS =
  `size toString compareTo plus toInteger toGiga toUnit mega GB h round intdiv min max pow get call split
  tokenize replace replaceAll join sort sum find collect each flatten first add keySet contains containsKey request
  constructor __proto__ length`.split(/\s+/);
const TYPES = 'int long Integer double boolean String List Map MemoryUnit Duration File'.split(' ');
const KEYS =
  `cpus memory disk time accelerator queue resourceLimits resourceLimits.cpus errorStrategy maxRetries
  maxErrors ext.a`.split(/\s+/);

/** A config of random Groovy, which is mostly well formed and rarely makes sense. */
function randomConfig({ pick, between, chance }) {
  const some = (make, separator) => Array.from({ length: between(0, 2) }, make).join(separator);
  const value = (depth) => {
    if (depth <= 0) return pick(ATOMS);
    const part = () => value(depth - between(1, 2));
    return pick([
      () => `(${part()} ${pick(OPERATORS)} ${part()})`,
      () => `(${part()} ? ${part()} : ${part()})`,
      () => `(${part()} ${pick(['as', 'instanceof'])} ${pick(TYPES)})`,
      () =>
        `(${part()})${pick(['.', '?.', '*.'])}${pick(MEMBERS)}${chance(0.7) ? `(${some(part, ', ')})` : ''}`,
      () => `${part()}[${part()}]`,
      () => `${pick(['f', 'sleep', 'env', '!', '-', 'new Duration'])}(${part()})`,
      () => `[${some(part, ', ')}]`,
      () => `[${pick(['request', 'limit', 'cpus', 'memory'])}: ${part()}]`,
      () => `"a\${${part()}}"`,
      () => `{ ${block(depth - 1)} }`,
    ])();
  };
  const block = (depth) => some(() => statement(depth), '\n');
  const statement = (depth) => {
    const [part, body] = [() => value(depth), () => `{ ${depth > 0 ? block(depth - 1) : ''} }`];
    return pick([
      part,
      () =>
        `${pick(['def x =', 'x =', 'y +=', 'x.a =', 'params.a =', 'def (x, y) =', 'return', 'throw', 'includeConfig'])} ${part()}`,
      () => `process.${pick(KEYS)} = ${part()}`,
      () => `if (${part()}) ${body()} else ${body()}`,
      () => `try ${body()} catch (e) ${body()}`,
      () =>
        `switch (${part()}) { case ${part()}: ${part()}; ${pick(['break', 'continue'])}\ndefault: ${part()} }`,
      () => `${pick(['for (x in', 'while ('])} ${part()}) ${body()}`,
      () =>
        `${pick(['params', 'profiles', 'standard', 'process', 'withName: a', `withLabel: "\${${part()}}"`])} ${body()}`,
    ])();
  };
  const directive = () =>
    `${pick(KEYS)} = ${chance(0.7) ? `{ ${block(1)}\n${value(2)} }` : value(2)}`;
  return `def f(x) { ${block(1)} }\n${block(2)}\nprocess {\n${directive()}\nwithName: 'a|b' { ${directive()} }\n}`;
}

function damaged(text, { between, pick }) {
  const at = between(0, text.length);
  return (
    text.slice(0, at) +
    pick(['', ...'{}()[]"\'/\\$\n:.*'.split(''), text.slice(at - 9, at)]) +
    text.slice(at + between(0, 3))
  );
}

test('random and damaged configs end in a result or an AllotError', { timeout: 600_000 }, () => {
  const config = join(folderWith().dir, 'nextflow.config');
  const task = { name: 'a' };
  const attempt = { task, number: 1, declared: {}, resources: { cpus: 1 }, failures: [] };
  const failure = { cause: 'error', exitCode: 1, resources: attempt.resources };
  const runs = 600 * Number(process.env.PROPERTY_RUNS ?? 1);
  let results = 0;
  for (let seed = 1; seed <= runs; seed++) {
    const random = createRandom(seed);
    const text = random.chance(0.25) ? damaged(randomConfig(random), random) : randomConfig(random);
    writeFileSync(config, text);
    try {
      // The hooks are called bare, since a host would make an AllotError of any crash.
      const plugin = nextflow({ config });
      const { beforeSubmit, onFailure } = plugin.setup({ warn() {} });
      if (seed % 10 === 0) plugin.check([task]);
      beforeSubmit(attempt);
      onFailure({ attempt, failure });
      beforeSubmit({ ...attempt, number: 2, failures: [failure] });
      results++;
    } catch (error) {
      if (!(error instanceof AllotError))
        throw new Error(`seed ${seed}:\n${text}`, { cause: error });
    }
  }
  expect(results / runs).toBeGreaterThan(0.1);
  expect(results / runs).toBeLessThan(0.9);
});
