import { expect, test } from 'vitest';
import { requestsOf, runOn, textOf } from '../../support/nextflow.ts';

test.each([
  ['1 + 2 * 3 - 4 / 8 + 7 % 4 - -2 ** 2', '13.5'],
  [
    '[Math.ceil(10 * 1.1) as int, (100 * 0.29) as int, 7.intdiv(2), 1 << 3, (int) 2.9]',
    '[11, 29, 3, 8, 2]',
  ],
  [
    '[Math.min(1, 2), Math.max(1, 2), Math.pow(2, 10) as long, Math.round(2.5), 1_000L]',
    '[1, 2, 1024, 3, 1000]',
  ],
  [
    '[1 <=> 2, null < 1.GB, null == 0, "b" > "a", [1, [2]] == [1, [2]]]',
    '[-1, true, false, true, true]',
  ],
  ['[0 ?: 1, "" ?: 2, [] ?: 3, [:] ?: 4, 0.GB ?: 5, "0" ?: 6]', '[1, 2, 3, 4, 5, 0]'],
  [
    '[true && null, null || 1, !0, true & false, missing, params.missing, missing?.a]',
    '[false, true, true, false, null, null, null]',
  ],
  [
    '[(1..3) + 7 + [9], 3..1, 0..<2, (1..4) - [2, 3], [*1..2, 5]]',
    '[[1, 2, 3, 7, 9], [3, 2, 1], [0, 1], [1, 4], [1, 2, 5]]',
  ],
  [
    '[2 in 1..3, 2 in [1..3], 2 !in [1], 1 in (1), "a" in [a: 1]]',
    '[true, false, true, true, true]',
  ],
  [
    'def m = [a: 1, "b c": 2, (1 + 2): 3,]; m.d = 4; m["e"] = 5; [m + [a: 0], m[3], m.z, m.get("z", 9)]',
    '[[a:0, b c:2, 3:3, d:4, e:5], 3, null, 9]',
  ],
  [
    'def l = []; l << 1 << 2; l.add(3); [l[-1], l[7], l.size(), l.join("-"), l.sum(), l.max()]',
    '[3, null, 3, 1-2-3, 6, 3]',
  ],
  ['[1, 2, 3].findAll { it > 1 }.collect { n -> n * 2 }*.toString()', '[4, 6]'],
  [
    '[[4.GB, 1.GB].min(), [3, 1].sort(), [[1], [2, [3]]].flatten(), [1].any { it > 1 }]',
    '[1 GB, [1, 3], [1, 2, 3], false]',
  ],
  ['def a = [b: "x"]; "$a.b ${a.b + 1} \\$ ${"${1}"}" + \' $a\' + """ "q" """', 'x x1 $ 1 $a "q" '],
  [
    '["a:b:".split(":"), "a,,b".tokenize(","), "6 GB".replaceAll(/[\\sB]/, ""), "Ab".toLowerCase()]',
    '[[a, b], [a, b], 6G, ab]',
  ],
  [
    '["gpu_a" ==~ /gpu/, "gpu_a" =~ /gpu/ ? 1 : 0, "12".toInteger() + 1, "1.5" as double]',
    '[false, 1, 13, 1.5]',
  ],
  [
    '[1 instanceof Number, "a" instanceof List, new nextflow.util.MemoryUnit("2 GB")]',
    '[true, false, 2 GB]',
  ],
  [
    'def n = 1; n += 2; n *= 2; def old = n++; int m = 2.5; def (a, b) = [n, m]; [old, a, b]',
    '[6, 7, 2]',
  ],
  ['if (false) 1\nelse if (true) { 2 }\nelse 3', '2'],
  ['def n = true\n ? 1\n : 2\nreturn [n]\n .size() + (n\n + 1)', '3'],
  [
    '[1, 5, 8, 9, 20].collect { switch (it) { case 1: "one"; break\ncase 2..5: case [8]: return "few"\ncase { it < 10 }: return "nine"\ndefault: "many" } }',
    '[one, few, few, nine, many]',
  ],
  [
    'def s = 0; for (n in 1..9) { if (n == 2) continue; if (n > 3) break; s += n }; for (int i = 0; i < 2; i++) s++; while (s < 9) s++; s',
    '9',
  ],
  [
    'def twice = { f, x = 3 -> f(f(x)) }; [twice({ it * 2 }), twice.call({ it + 1 }, 0)]',
    '[12, 2]',
  ],
  [
    'try { "x".toInteger() } catch (IOException e) { 1 } catch (NumberFormatException e) { 2 } finally { 3 }',
    '2',
  ],
  [
    'try { throw new IllegalStateException("no") } catch (all) { println "failed: $all.message"; 4 }',
    '4',
  ],
  ['/* a */ 1 + // b\n 2', '3'],
])('%s gives %s', async (code, text) => {
  expect(await textOf(code)).toBe(text);
});

const CHECK_MAX = `
  process.memory = { cap(6.GB * task.attempt) }
  process.errorStrategy = 'retry'
  def cap(amount) {
    try {
      return amount.compareTo(params.most as nextflow.util.MemoryUnit) == 1 ? params.most as nextflow.util.MemoryUnit : amount
    } catch (all) {
      return amount
    }
  }`;

test.each([
  [{ most: '8.GB' }, '1 cpu, 8 GB'],
  [{ most: 'nonsense' }, '1 cpu, 12 GB'],
  [{}, '1 cpu, 12 GB'],
])('a function that caps by the params %j gives a retry %s', async (params, request) => {
  expect(requestsOf(await runOn(CHECK_MAX, { outcomes: [1] }, { params }))[1]).toBe(request);
});

test("a closure's variables do not outlive its call", async () => {
  const config = "process { errorStrategy = 'retry'; cpus = { if (true) n = (n ?: 1) + 1; n } }";
  expect(requestsOf(await runOn(config, { outcomes: [1] }))).toEqual(['2 cpus', '2 cpus']);
});

test('the environment is empty unless it is given', async () => {
  const code =
    '[System.getenv("PATH"), System.getenv().PATH, System.env["PATH"], env("PATH"), "$PATH"]';
  expect(await textOf(code)).toBe('[null, null, null, null, null]');
  expect(await textOf(code, { env: { PATH: 'p' } })).toBe('[p, p, p, p, p]');
});

test.each([
  ['"id".execute()', "--command-output 'id=TEXT'"],
  ['new File("x").text', 'the class File'],
  ['new URL("x").text', 'the class URL'],
  ['Runtime.runtime.availableProcessors()', 'the class Runtime'],
  ['Eval.me("1")', 'the class Eval'],
  ['evaluate("1")', 'no function evaluate()'],
  ['System.exit(1)', 'System.exit'],
  ['reads.size()', 'an input of the process'],
  ['workflow.containerEngine', 'workflow.containerEngine'],
  ['"a,b".split(",", 2)', 'split() on a string'],
  ['"a" ==~ /\\p{Alpha}/', '\\p in a regular expression'],
  ['[2, 1].sort { a, b -> a <=> b }', 'several parameters'],
  ['params.list << 1', 'made outside this closure'],
  ['"".constructor', '.constructor of a string'],
  ['[].__proto__', '.__proto__ of a list'],
  ['1.GB.amount', '.amount of a memory'],
  ['{ -> 1 }.node', '.node of a closure'],
  ['Math.constructor("return 1")', 'Math.constructor'],
  ['[].hasOwnProperty("a")', 'hasOwnProperty() on a list'],
])('%s is an error that no catch hides', async (code, message) => {
  const caught = textOf(`try { ${code} } catch (all) { 1 }`, { params: { list: [] } });
  await expect(caught).rejects.toThrow(/nextflow\.config:2: `/);
  await expect(caught).rejects.toThrow(message);
});

test('the names of JavaScript are ordinary keys', async () => {
  const code =
    'def m = [__proto__: 1]; m.constructor = 2; [m, [:].toString, params.__proto__, constructor]';
  expect(await textOf(code)).toBe('[[__proto__:1, constructor:2], null, null, null]');
});
