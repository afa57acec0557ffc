import { createHost, GB } from 'allot';
import { simulate } from 'allot/testing';
import { describe, expect, test } from 'vitest';
import { actionsOf, doubtsOn, firstOn, pluginOn, runOn, textOf } from '../../support/nextflow.ts';

describe('maps', () => {
  const SIZES = 'process { cpus = 8; memory = 8.GB }';
  const [CPUS, MEMORY] = ['cpus: 2', 'memory: 2.GB'].map(
    (limit) => `process.resourceLimits = [${limit}]`,
  );
  const INCLUDING = { a: `${SIZES}; ${CPUS}; includeConfig 'b'`, b: MEMORY };

  test.each([
    ['merge across -c', { a: `${SIZES}; ${CPUS}`, b: MEMORY }, { config: ['a', 'b'] }, 2],
    ['merge with an include', INCLUDING, {}, 2],
    [
      'merge with dotted keys',
      { ...INCLUDING, a: `${SIZES}; process.resourceLimits.cpus = 2; includeConfig 'b'` },
      {},
      2,
    ],
    ['replace within a file', { a: `${SIZES}; ${CPUS}; ${MEMORY}` }, {}, 8],
    [
      'replace those of an earlier include',
      { a: `${SIZES}; includeConfig 'b'; ${MEMORY}`, b: CPUS },
      {},
      8,
    ],
    ['replace across an include under the legacy parser', INCLUDING, { parser: 'legacy' }, 8],
    ['do so where only that parser will do', { ...INCLUDING, b: `def a = 1; ${MEMORY}` }, {}, 8],
  ])('%s', async (_, files, options, cpus) => {
    expect(await firstOn(files, {}, options)).toMatchObject({ cpus, memory: 2 * GB });
  });

  test('a merged limit is put down to the file that set it', async () => {
    const { reasons } = await firstOn(INCLUDING);
    expect(reasons.map(({ reason }) => reason.slice(-4))).toEqual(['/a:1', '/b:1']);
  });

  test("an include's map of params replaces the last until that include ends", async () => {
    const files = {
      a: 'params.m = [a: 1]; includeConfig \'b\'; process.queue = "${params.inC} ${params.inB} ${params.m}"',
      b: "params.m = [b: 2]; includeConfig 'c'; params.inB = params.m",
      c: 'params.m = [c: 3]; params.inC = params.m',
    };
    expect((await firstOn(files)).queue).toBe('[c:3] [b:2, c:3] [a:1, b:2, c:3]');
  });

  test('params merge at every depth, and what is not read is not evaluated', async () => {
    const files = {
      a: "params.m.n.a = 1; params.m.n.c = 'x'.execute(); includeConfig 'b'; process.cpus = params.m.n.a + params.m.n.b",
      b: 'params.m = [n: [b: 2]]',
    };
    expect((await firstOn(files)).cpus).toBe(3);
  });
});

test.each([
  ['strict', 3],
  ['legacy', 4],
])('the %s parser gives the profiles b,a %i cpus', async (parser, cpus) => {
  const config = 'profiles { a { process.cpus = 3 }; b { process.cpus = 4 } }';
  expect((await firstOn(config, {}, { profiles: 'b,a', parser })).cpus).toBe(cpus);
});

test.each([
  ['1', 4],
  ["'1'", 2],
  ['{ 1 }', 2],
])('maxRetries = %s in a selector gives %i attempts', async (value, count) => {
  const config = `process { errorStrategy = 'retry'; maxRetries = 3; withName: task { maxRetries = ${value} } }`;
  expect(actionsOf(await runOn(config, { outcomes: [1] }))).toHaveLength(count);
});

test("a later config sees an earlier one's params only in a closure", async () => {
  const files = {
    a: 'params.n = 3',
    b: 'process { cpus = params.n ?: 7; queue = { "${params.n}" } }',
  };
  expect(await firstOn(files, {}, { config: ['a', 'b'] })).toMatchObject({ cpus: 7, queue: '3' });
});

test('of two profiles of one name in a block, the last stands', async () => {
  const config = 'profiles { a { process.cpus = 2 }; a { process.memory = 1.GB } }';
  expect(await firstOn(config, {}, { profiles: 'a' })).toMatchObject({ cpus: 1, memory: GB });
});

test('a task that is only sized takes no index', async () => {
  const host = await createHost({ plugins: [pluginOn('process.queue = { "q${task.index}" }')] });
  const queues = [];
  for (const method of ['size', 'prepare', 'size', 'prepare'])
    queues.push((await host[method]({ name: 'a' })).queue);
  expect(queues).toEqual(['q1', 'q1', 'q2', 'q2']);
  await host.close();
});

test('task.index and task.errorCount count within a process', async () => {
  const config = `process { errorStrategy = 'retry'; queue = { "\${task.index} \${task.errorCount}" } }`;
  const tasks = ['a', 'a', 'b'].map((name) => ({ name, outcomes: [1, 0] }));
  const results = await simulate(tasks, { plugins: [pluginOn(config)] });
  expect(results.map(({ attempts }) => attempts.map(({ queue }) => queue).join())).toEqual([
    '1 0,1 1',
    '2 0,2 2',
    '1 0,1 1',
  ]);
});

test.each([
  ["switch (2) { case 1, 2 -> 'a'; default -> 'b' }", 'a'],
  ["def x = switch (3) {\ncase 1 -> 'a'\ndefault -> { def y = 'b'; yield y + y }\n}\nx", 'bb'],
  ["return switch (5) { case 1..9: yield 'a'\ndefault: yield 'b' }", 'a'],
  ['[[1, 2, 3].inject(0) { a, b -> a + b }, [1, 2].count { it > 1 }, 0x10]', '[6, 1, 16]'],
  ["['abc'.substring(1), 'abc'.take(2).capitalize(), '12'.isNumber()]", '[bc, Ab, true]'],
  [
    '[[a: 1, b: 5].find { k, v -> v > 2 }.key, [[1, 2], [3, 4]].find { a, b -> a > 1 }]',
    '[b, [3, 4]]',
  ],
])('%j gives %s', async (code, text) => {
  expect(await textOf(code)).toBe(text);
});

test.each([
  "projectDir.resolve('b').exists()",
  'new File("$projectDir/b").exists()',
  "new java.io.File(projectDir.toString(), 'b').isFile()",
  "(projectDir / 'b').exists() && !file('/no/such').exists()",
  "java.nio.file.Files.exists(java.nio.file.Paths.get(projectDir.toString(), 'b'))",
])('an include is chosen by %s', async (there) => {
  const a = `includeConfig (${there} ? projectDir.resolve('b') : '/dev/null')`;
  expect((await firstOn({ a, b: 'process.cpus = 2' })).cpus).toBe(2);
  expect((await firstOn({ a })).cpus).toBe(1);
});

describe('syntax that allot does not read', () => {
  test.each([
    'process.ext.args = { do { i++ } while (i < 2) }',
    'process { publishDir = [path: { list.collect(x -> "}${x}") }, mode: \'copy\'] }',
    'process.beforeScript = $/ echo ") /$',
    'params.tag = String.&valueOf\n  .call(/[(]/)',
    'def ids = new int[2]',
    'def f(String... names) { names }',
    '@Grab("a:b")\nclass Helper { int memory = 1 }',
    'workflow.onComplete { outer: for (a in b) { println a } }',
    'process { withName: "${new Date()}" { ext.args = 1 } }',
  ])('is skipped with a warning in %j', async (config) => {
    const { attempts, warnings } = await runOn(`${config}\nprocess.cpus = 2`);
    expect([attempts[0].cpus, warnings[0]]).toEqual([2, expect.stringMatching(/config:1: .*skip/)]);
  });

  test.each([
    'def n = 0b10\nprocess.cpus = n',
    'def n = 1; [1].each(x -> n = 2); process.cpus = n',
    'process { withName: A { memory = 4 GB } }',
    'process { withName: A { memory: 4.GB } }',
    '[1].each(x -> process.cpus = x)',
    'process.ext.args = { [ }',
    'just: some yaml',
  ])('is an error in %j', (config) => {
    expect(() => pluginOn(config)).toThrow(
      expect.objectContaining({ code: 'invalid-input', line: 1 }),
    );
  });
});

describe('check warns', () => {
  test.each([
    ['process.memroy = 2.GB', 'memroy is no directive, and has no effect. Did you mean "memory"?'],
    ['process { withName: A { cpu = 2 } }', 'Did you mean "cpus"?'],
    ['process.resourceLimits = [mem: 2.GB]', 'Did you mean "memory"?'],
    ['proces { cpus = 2 }', 'Did you mean "process"?'],
    ['def a = 1', 'refuses a variable among settings'],
    ['profiles { a { if (true) { } } }', 'refuses an if'],
    ['def f() { 1 }', 'refuses a function'],
    ['import a.B', 'refuses an import'],
    ['params.a += 1', 'refuses this assignment'],
    ['workDir = "/scratch/$USER"', "Write env('USER')"],
    ["process.cpus = { check_max(1, 'cpus') }", 'refuses a call of check_max()'],
    ['process.ext.a = { for (a in []) { } }', 'refuses a loop'],
    ['process.ext.a = { b = 1 }', 'not declared'],
    ['aws.batch { a = 1 }', 'a dotted name'],
    ['process { withName: A|B { cpus = 1 } }', 'single quotes'],
  ])('of %s', (config, text) => {
    expect(doubtsOn(config)).toEqual([expect.stringContaining(text)]);
  });

  test('of nothing in a strict config, nor of syntax under the legacy parser', () => {
    const config = `plugins { id 'nf-a' }
      params.a = { def b = env('B'); b ?: projectDir }.call()
      process { withName: 'A|B' { publishDir = [path: { "\${meta.id}" }]; ext.a = { reads.collect { it } } } }`;
    expect([doubtsOn(config), doubtsOn('def a = 1', { parser: 'legacy' })]).toEqual([[], []]);
  });
});
