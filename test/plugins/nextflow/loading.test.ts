import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GB } from 'allot';
import nextflow from 'allot/plugins/nextflow';
import { describe, expect, test } from 'vitest';
import { folderWith } from '../../support/cli.ts';
import { firstOn, pluginOn, runOn } from '../../support/nextflow.ts';

const UNKNOWN = "'hostname'.execute().text";

test.each([
  'params { a = 1; b = a + 1 }; process.cpus = params.b',
  'params.a = 2; process.cpus = params.a; params.a = 3',
  'params.a = 3; process.cpus = { params.a }; params.a = 2',
  'params.a = params.a ?: 1; params.a += 1; process.cpus = params.a',
  "params { sizes { 'big one' { cpus = 2 } } }; process.cpus = params.sizes['big one'].cpus",
  'params.m = [a: 1, b: 5]; params.m.b = 1; process.cpus = params.m.a + params.m.b',
  'params.m.a = 5; params.m = [b: 2]; process.cpus = params.m.a ?: params.m.b',
  'def n = 1; n = n + 1; process { cpus = n }; n = 7',
  'def n = 1; if (true) { n = 2 }; if (true) { def n = 3 }; process.cpus = n',
  'n = 2; process.cpus = n',
  'params.a = params.b = 1; process.cpus = params.a + params.b',
  'process { if (params.x) { cpus = 3 } else if (!params.y) cpus = 2; else cpus = 4 }',
  "switch ('b') { case 'a': process.cpus = 3; case 'b': process.cpus = 4; case 'c': process.cpus = 2; break; default: process.cpus = 5 }",
  'process.cpus = 2; if (true) return; process.cpus = 3',
  "try { process.cpus = env('N').toInteger() } catch (e) { process.cpus = 2 }",
  'try { process.cpus = 2 } catch (e) { process.cpus = 3 }',
  "try { includeConfig 'missing.config'; process.cpus = 3 } catch (Exception e) { process.cpus = 2 }",
  "includeConfig params.site ? 'site.config' : '/dev/null'; process.cpus = 2",
  'def name = "task"; process { withName: "$name" { cpus = 2 } }',
  "process.'withName:task'.cpus = 2",
  'process\n{\n  cpus =\n    2\n}',
  'import nextflow.util.*\nplugins { id "nf-x" }\nprocess.cpus = 2',
])('%s gives 2 cpus', async (config) => {
  expect((await firstOn(config)).cpus).toBe(2);
});

test('params that are given beat those of the config', async () => {
  const config = 'params { a = 1; b = [n: 1] }; process.cpus = params.a + params.b.n';
  expect((await firstOn(config, {}, { params: { a: 2, b: { n: 3 } } })).cpus).toBe(5);
});

test("an included file has the includer's functions, and not its variables", async () => {
  const files = {
    'nextflow.config': "def cpus = 9; includeConfig 'b'; def two() { 2 }",
    b: 'process { cpus = two() }',
  };
  expect((await firstOn(files)).cpus).toBe(2);
});

describe('what does not bear on resources is never run', () => {
  test.each([
    `params.host = ${UNKNOWN}`,
    `def host = ${UNKNOWN}; docker.runOptions = "-h $host"`,
    `process { container = ${UNKNOWN}; ext.args = { ${UNKNOWN} }; publishDir = [path: { meta.id }] }`,
    `if (${UNKNOWN}) { process { withName: task { ext.args = 1 } } }`,
    `try { ${UNKNOWN} } catch (e) { params.host = 'none' }`,
    `process { memory = ${UNKNOWN}; memory = 1.GB; withName: other { time = ${UNKNOWN} } }`,
    'def f() { f() }; params.a = f(); if (f()) { params.b = 1..1e12 }; f()',
    "if (!params.account) { System.err.println('no account'); System.exit(1) }",
    "workflow.onComplete = { new File('x').delete() }",
  ])('%s', async (config) => {
    expect((await firstOn(`${config}\nprocess.cpus = 2`)).cpus).toBe(2);
  });
});

describe('what does, and cannot be evaluated, is an error with its line', () => {
  test.each([
    [`params.n = ${UNKNOWN}\nprocess.cpus = params.n`, 1, "`'hostname'.execute()`"],
    [`\nif (${UNKNOWN}) {\nprocess.cpus = 2 }`, 2, 'execute()'],
    [`\nif (${UNKNOWN})\nincludeConfig 'a'`, 2, 'execute()'],
    [`try { ${UNKNOWN} }\ncatch (e) { process.cpus = 2 }`, 1, 'execute()'],
    ['\nprocess.memory = 2.GB * task.attempt', 2, 'Add { and }'],
    ['process {\n cpus 4\n}', 2, 'Assign the value'],
    ['def l = [1]\nl << 2\nprocess.cpus = l.size()', 2, 'outside a closure'],
    ['[2].each { n ->\nprocess.cpus = n }', 1, 'outside a closure'],
    ['def set() { params.n = 2 }\nset()\nprocess.cpus = params.n', 2, 'outside a closure'],
    ['def key = "n"\nparams[key] = 2\nprocess.cpus = params.n', 2, 'a computed key'],
    ['true && (process.cpus = 2)', 1, 'outside a closure'],
    ['process = [cpus: 2]', 1, 'assigned whole'],
    ["\nincludeConfig 'missing.config'", 2, 'there is no file'],
    ["process {\nwithName: '*' { cpus = 2 } }", 2, 'is not a regular expression'],
    ['process {\n cpus = 2\n', 3, 'the { of line 1 is not closed'],
    ["\nprocess.queue = 'a\n", 2, 'is not closed'],
    ['\n/* a\n\n', 2, 'a comment is not closed'],
    ['\nprocess.memory = 4 GB', 2, '"GB" is not expected here'],
    ['process.queue = “a”', 1, '"“" is not expected here'],
  ])('%j', (config, line, message) => {
    expect(() => pluginOn(config)).toThrow(
      expect.objectContaining({
        code: 'invalid-input',
        line,
        message: expect.stringContaining(message),
      }),
    );
  });

  test.each([
    [
      'process.memory = {\ntask.memory * 2 }',
      /config:2: `task.memory`: task.memory depends on itself/,
    ],
    ['def n = 0\nprocess.cpus = { n += 1 }', /config:2: .* a change to n from inside a closure/],
    ["\nprocess.errorStrategy = 'rerty'", /config:2: .* Did you mean "retry"/],
    ["process.queue = {\nerror 'no queue fits' }", /config:2: .* no queue fits/],
  ])('%j fails the task', async (config, message) => {
    expect((await runOn(config, { outcomes: [1] })).error.message).toMatch(message);
  });
});

test('a remote include and a selector outside process are warned of', async () => {
  const { warnings } = await runOn(
    "includeConfig 'https://example.invalid/a.config'\nwithName: A { cpus = 2 }",
  );
  expect(warnings).toEqual([
    expect.stringMatching(/config:1: skipped https:\/\/example.invalid\/a.config.* local copy/),
    expect.stringMatching(/config:2: withName:A has no effect outside process/),
  ]);
});

test('an unknown profile is an error', () => {
  expect(() => pluginOn('profiles { tower { } }', { profiles: 'towr' })).toThrow(
    'there is no profile "towr". Did you mean "tower"?',
  );
});

describe('files as people save them', () => {
  const CLEAN = "// é\nprocess {\n  queue = 'a' +\n    'b'\n  memory = 2.GB\n}\n";

  test.each([
    ['a BOM', `\uFEFF${CLEAN}`],
    ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['CR', CLEAN.replaceAll('\n', '\r')],
    ['tabs and no last line break', CLEAN.replaceAll('  ', '\t').trim()],
    ['no-break spaces', CLEAN.replaceAll(' ', '\u00A0')],
  ])('%s changes neither amounts nor lines', async (_, text) => {
    const { queue, memory, reasons } = await firstOn({ 'my données.config': text });
    expect([queue, memory, reasons[0].reason]).toEqual([
      'ab',
      2 * GB,
      expect.stringMatching(/my données.config:5$/),
    ]);
  });

  test.each([
    ['empty', 'is empty'],
    ['folder', 'is a folder'],
    ['wide', 'Save it as UTF-8'],
    ['missing', 'there is no file'],
  ])('a file that is %s gets one sentence', (name, message) => {
    const { dir } = folderWith({ empty: '', 'folder/a': '' });
    writeFileSync(join(dir, 'wide'), CLEAN, 'utf16le');
    expect(() => nextflow({ config: join(dir, name) })).toThrow(
      expect.objectContaining({ code: 'invalid-input', message: expect.stringContaining(message) }),
    );
  });
});
