// `snakemake --executor allot` on this machine, and Snakemake's benchmark files.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { GB, MB } from 'allot';
import { beforeAll, expect, test } from 'vitest';
import { loadTraces } from '../../src/history/traces.ts';
import { isRunning, ROOT } from '../support/cli.ts';
import { nodes } from '../support/hosts.ts';
import { eventually } from '../support/runs.ts';
import { filling, GROWING, logOf, pythonPath, snakefileOf, workflowWith } from './snakemake.ts';

/** The sizes below must not depend on this machine's. */
const cluster = nodes(1, 4, '32 GB');
const configOf = (...plugins) => ({ 'allot.config.json': { cluster, plugins } });

beforeAll(pythonPath, 600_000);

test('only what ran out grows, each attempt sees its size, and none sees a partial output', async () => {
  const { run, lines, records } = workflowWith({
    ...configOf(),
    'java.txt': 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space\n',
    Snakefile: snakefileOf({
      ...GROWING,
      logged: [
        'log: "a.log"; resources: mem_mb=500, own=1',
        'echo {resources.mem_mb} {resources.own} >> logged.seen; [ {resources.mem_mb} = 1000 ] || (cat java.txt > {log}; exit 1)',
      ],
    }),
  });
  await logOf(run('--allot-plugins', 'retry', 'scale', '--set-resources', 'logged:own=7'));
  expect(lines('told.seen')).toEqual(['2 1024', '2 2048', '2 4096']);
  expect(records('told').map(({ exit }) => exit)).toEqual([137, 137, 0]);
  expect(lines('killed.seen')).toEqual(['400', '800']);
  expect(records('killed')).toMatchObject([
    { cause: 'out-of-memory', message: expect.stringContaining('over its 400 MB') },
    { status: 'COMPLETED', memory: 800 * MB },
  ]);
  expect(lines('logged.seen')).toEqual(['500 7', '1000 7']);
});

test('a `run` block that lacks memory is grown, in the folder that --directory names', async () => {
  const { run, read } = workflowWith({
    'profile/config.yaml': 'allot-plugins: [retry, scale]',
    Snakefile: `workdir: "overruled"
rule a:
    output: "a.out"
    resources: mem_mb=400
    run:
        if resources.mem_mb < 800: raise MemoryError()
        shell("echo {resources.mem_mb} > {output}")`,
  });
  await logOf(run('--profile', 'profile', '--directory', 'a folder'));
  expect(read('a folder/a.out')).toBe('800\n');
});

test('an output that is updated in place is put back before any retry', async () => {
  const { run, read } = workflowWith({
    ...configOf('retry', 'scale'),
    table: 'old\n',
    Snakefile: `rule a:
    output: update("table")
    retries: 1
    resources: mem_mb=400
    shell: ${JSON.stringify(`echo {resources.mem_mb} >> table; [ {resources.mem_mb} = 800 ] || ${filling(500, 200)}`)}`,
  });
  await logOf(run('--forceall'));
  expect(read('table')).toBe('old\n800\n');
});

test("plugins see a job's data, whether it reads its threads, and a variant that only a change of rule changes", async () => {
  const rule = (name, ...lines) =>
    [`rule ${name}:`, `output: "${name}.{s}"`, 'threads: 2', ...lines].join('\n    ');
  const rules = {
    sheet: [
      'input: reads=["a", "b"], index="c"',
      'params: group=lambda wc: config["sheet"][wc.s], odd=float("nan")',
      'shell: "tool {params.group}"',
    ],
    fixed: ['params: k=config["k"]', 'shell: "tool -t {threads}"'],
    helped: [
      'params: extra=lambda wc, threads: flags() + str(threads)',
      'shell: "tool {params.extra}"',
    ],
    looked: [
      'params: k=lookup(dpath="tool/{s}/width", within=config, default=1)',
      'shell: "tool $(nproc)"',
    ],
    field: ['shell: "tool {config[k]}"'],
    block: ['run:\n        print(K, threads)'],
    script: ['script: "s.py"'],
  };
  const { run, lines, dir } = workflowWith({
    ...configOf('./see.mjs'),
    'see.mjs': `import { appendFileSync } from 'node:fs';
      export default { name: 'see', beforeSubmit: ({ task }) => (appendFileSync('seen', JSON.stringify(task) + '\\n'), { reject: 'seen.' }) }`,
    a: '1',
    b: '22',
    c: '4444',
    's.py': 'print(snakemake.config["k"])',
    Snakefile: [
      'K = config["k"]\ndef flags(): return f"-k {config[\'k\']} -t "',
      `rule all:\n    input: expand("{rule}.{s}", rule=${JSON.stringify(Object.keys(rules))}, s=config["sheet"])`,
      ...Object.entries(rules).map(([name, own]) => rule(name, ...own)),
    ].join('\n'),
  });
  const seenWith = async (config) => {
    rmSync(join(dir, 'seen'), { force: true });
    writeFileSync(join(dir, 'c.json'), JSON.stringify(config));
    await logOf(run('--keep-going', '--configfile', 'c.json'), 1);
    return lines('seen').map((line) => JSON.parse(line));
  };
  const first = await seenWith({ k: 21, sheet: { A: 'lane1', B: 'lane2' } });
  expect(first.find(({ name, tag }) => name === 'sheet' && tag === 's=A')).toMatchObject({
    inputSize: 7,
    data: {
      files: { reads: 3, index: 4 },
      values: { group: 'lane1', odd: 'nan' },
      params: { k: 21 },
      wildcards: { s: 'A' },
    },
  });
  const namesOf = (tasks) => [...new Set(tasks.map(({ name }) => name))].sort();
  expect(namesOf(first.filter(({ readsCpus }) => readsCpus === false))).toEqual([
    'field',
    'script',
    'sheet',
  ]);
  const variants = new Set(first.map(({ variant }) => variant));
  expect(variants.size).toBe(7);
  const changedBy = async (config) =>
    namesOf((await seenWith(config)).filter(({ variant }) => !variants.has(variant)));
  expect(await changedBy({ k: 21, sheet: { C: 'lane3' }, other: 1 })).toEqual([]);
  expect(await changedBy({ k: 31, sheet: { A: 'lane1' } })).toEqual([
    'block',
    'field',
    'fixed',
    'helped',
    'script',
  ]);
});

test('a first run sizes jobs as they come to start, and saves what replay says, and a larger batch or another parameter costs no more', async () => {
  // Each holds a MB for each byte of its input: in forks that share it, or for a moment.
  const forks = `python -c 'import os, time; held = b"x" * ('$mb' << 20); os.fork(); os.fork(); time.sleep(1)'`;
  const command =
    `mb=$(($(wc -c < {input}) * {params.k})); echo $mb > {output}; if [ {wildcards.s} = 0 ]; then ${forks}; ` +
    'else dd if=/dev/zero of=/dev/null bs=$((mb << 20)) count=1; fi';
  const sizes = [250, 240, 230, 220, 245, 235, 225, 215, 1250, 240];
  const { run, records, recordFile, allot, lines } = workflowWith({
    'allot.config.json': { cluster: nodes(1, 1, '32 GB') },
    'learn.yaml': 'plugins: [learn]',
    ...Object.fromEntries(sizes.map((size, i) => [`${i}.in`, 'x'.repeat(size)])),
    Snakefile: `rule a:
    input: "{s}.in"
    output: "{s}.out"
    params: k=config.get("times", 1)
    resources: mem_mb=8192
    shell: ${JSON.stringify(command)}`,
  });
  const runOf = (samples, ...flags) =>
    logOf(run(...samples.map((i) => `${i}.out`), ...flags, '--allot-plugins', 'learn'));

  await runOf([0, 1, 2, 3, 4, 5, 6, 7]);
  // All eight were ready at once. The second was sized as the first started.
  expect(records().map(({ memory }) => memory < 4 * GB)).toEqual([
    false,
    false,
    ...Array(6).fill(true),
  ]);
  for (const { peakRss } of records())
    expect(peakRss / MB).toSatisfy((peak) => peak > 215 && peak < 500);
  const { json } = await allot('history', '--json');
  expect(json.histories[0].processes[0].next.resources.memory).toBeLessThan(4 * GB);
  // One job runs while the next is sized. On the cluster, replay would size that one later, which is 11 points of so few.
  const flags = ['--config', 'learn.yaml', '--slots', '2', '--json'];
  const [{ total }] = (await allot('replay', recordFile(), ...flags)).json.policies;
  const { reserved, requested } = json.total.memory;
  expect(Math.abs(total.memory.reserved - reserved) / requested).toBeLessThan(0.1);

  await runOf([8]);
  expect(records()).toMatchObject([{ status: 'COMPLETED', memory: 8 * GB }]);
  await runOf([9], '--config', 'times=5');
  expect(records()).toMatchObject([{ status: 'COMPLETED', memory: 8 * GB }]);
  expect(['7.out', '8.out', '9.out'].flatMap(lines)).toEqual(['215', '1250', '1200']);
}, 900_000);

test('real tools give the same outputs, in under half the memory once it is learnt', async () => {
  const example = (name) => [name, readFileSync(join(ROOT, 'examples/variants', name), 'utf8')];
  const { dir, run, plain, read, records, recordFile, allot } = workflowWith({
    ...configOf('learn'),
    'package.json': { type: 'module' },
    ...Object.fromEntries(['Snakefile', 'make-data.mjs'].map(example)),
  });
  await promisify(execFile)('node', ['make-data.mjs', 'S1', 'S2', 'S3'], { cwd: dir });
  const variantsAfter = async (launch) => {
    rmSync(join(dir, 'results'), { recursive: true, force: true });
    return [await logOf(launch()), read('results/variants.tsv')];
  };
  const [, expected] = await variantsAfter(plain);
  expect(expected.match(/^chr/gm)).toHaveLength(9);
  expect((await variantsAfter(run))[1]).toBe(expected);
  const [log, variants] = await variantsAfter(run);
  expect(variants).toBe(expected);

  const declared = { index: 4000 * MB, align: 6000 * MB, call: 4000 * MB };
  const held = (amountOf) => records().reduce((sum, one) => sum + amountOf(one) * one.realtime, 0);
  const share = held(({ memory }) => memory) / held(({ process }) => declared[process]);
  console.log(`The second run reserved ${Math.round(100 * share)}% of what is declared.`);
  expect(share).toBeLessThan(0.5);
  expect(log).toMatch(/Memory: reserved .* \(\d+% less\)/);
  expect(records('align').find(({ tag }) => tag === 'sample=S1').inputSize).toBeGreaterThan(
    100_000,
  );
  expect((await allot('report', recordFile(), '-o', 'r.html')).code).toBe(0);

  for (const again of [run, plain]) expect(await logOf(again())).toContain('Nothing to be done');
});

test("a policy loses no job, a rule's retries stand, and groups, local rules and --keep-going work", async () => {
  const { run, lines, records, has } = workflowWith({
    ...configOf('./small.mjs'),
    'small.mjs': `export default { name: 'small',
      beforeSubmit: ({ task }) => task.name === 'refused' ? { reject: 'not today.' } : { resources: { cpus: 1, memory: '300 MB' } },
      onFailure: () => ({ action: 'ignore' }) }`,
    Snakefile: `${snakefileOf({
      own: [
        'threads: 2; retries: 1; resources: mem_mb=lambda wildcards, attempt: 2000 * attempt, word=lambda wildcards, attempt: ["a", "$HOME"][attempt - 1]',
        `echo {threads} {resources.mem_mb} '{resources.word}' >> own.seen; [ {resources.mem_mb} = 4000 ]`,
      ],
      lost: ['resources: mem_mb=500', 'echo broken >&2; echo half > {output}; exit 3'],
      refused: ['', 'true'],
      here: ['localrule: True', 'true'],
      reader: ['input: "piped"; resources: mem_mb=2000', 'cat {input} > reader.seen'],
    })}rule writer:\n    output: pipe("piped")\n    resources: mem_mb=1000\n    shell: "echo through > {output}"\n`,
  });
  const log = await logOf(run('--keep-going'), 1);
  expect(lines('own.seen')).toEqual(['1 1024 a', '2 2000 a', '2 4000 $HOME']);
  expect(records('lost')).toMatchObject([{ exit: 3, message: expect.stringMatching(/^broken/) }]);
  expect(log).toMatch(/allot refused refused: .*not today/);
  expect(lines('reader.seen')).toEqual(['through']);
  expect(records('reader+writer')).toMatchObject([{ cpus: 2, memory: 3000 * MB }]);
  expect(records('here')).toEqual([]);
  const made = ['own', 'lost', 'refused', 'here', 'reader'].filter((rule) => has(`${rule}.out`));
  expect(made).toEqual(['own', 'here', 'reader']);
});

test.each([
  [
    'Ctrl-C',
    ({ snakemake }) => process.kill(-snakemake, 'SIGINT'),
    'Every attempt, with its reasons',
  ],
  [
    "allot's death",
    ({ server }) => process.kill(server, 'SIGKILL'),
    'allot serve was killed by SIGKILL',
  ],
])('%s stops the run and its job', async (_, interrupt, told) => {
  const { dir, begin, lines, records, read } = workflowWith({
    Snakefile: snakefileOf({ slow: ['', 'echo $$ > pid; sleep 300'] }),
  });
  writeFileSync(
    join(dir, 'bin/allot'),
    read('bin/allot').replace('exec', () => 'echo $$ > server; exec'),
  );
  const { child, ended } = begin();
  await eventually(() => expect(lines('pid')).toHaveLength(1));
  interrupt({ snakemake: child.pid, server: Number(read('server')) });
  expect(await logOf(ended, 1)).toContain(told);
  await eventually(() => expect(records()).toMatchObject([{ status: 'ABORTED' }]));
  expect(isRunning(read('pid'))).toBe(false);
});

test('what cannot work is refused before any job', async () => {
  const files = { Snakefile: snakefileOf({ a: ['', 'true'] }) };
  const [missing, immediate] = await Promise.all([
    logOf(workflowWith(files, { ALLOT_COMMAND: 'not-allot' }).run(), 1),
    logOf(workflowWith(files).run('--immediate-submit', '--notemp'), 1),
  ]);
  expect(missing).toMatch(/cannot start not-allot: .*npm link/);
  expect(immediate).toContain('allot cannot work with --immediate-submit');
});

test('real benchmark files give the right units, and Snakemake runs under the advice', async () => {
  // Snakemake sees only the load between two of its samples, so the job works throughout.
  const working = `python -c 'import time; held = b"x" * (300 << 20); [(sum(range(10**6)), time.sleep(0.1)) for _ in range(40)]'`;
  const { dir, plain, allot, lines } = workflowWith({
    'in.txt': 'x'.repeat(3 * MB),
    Snakefile: snakefileOf(
      Object.fromEntries(
        ['tsv', 'jsonl'].map((kind) => [
          kind,
          [
            `input: "in.txt"; threads: 2; benchmark: config["to"] + "/any.${kind}"; resources: mem_mb=8000, runtime=120`,
            `echo {threads} {resources.mem_mb} {resources.runtime} >> ${kind}.seen; ` +
              `if [ -e larger ]; then [ {resources.mem_mb} -ge 8000 ]; else ${working}; fi`,
          ],
        ]),
      ),
    ),
  });
  await logOf(plain('--cores', '4', '--config', 'to=plain'));
  await logOf(
    plain('--cores', '4', '--config', 'to=extended', '--benchmark-extended', '--forceall'),
  );
  for (const folder of ['plain', 'extended']) {
    const { records } = await loadTraces([join(dir, folder)], expect.unreachable);
    expect(records.map(({ process }) => process).sort()).toEqual(['jsonl', 'tsv']);
    for (const { peakRss, realtime, cpuTime, inputSize, ...request } of records) {
      expect(request).toMatchObject({ cpus: 2, memory: 8000 * MB, time: 7_200_000 });
      expect(inputSize).toBe(folder === 'extended' ? 3 * MB : undefined);
      expect([peakRss > 300 * MB, peakRss < 330 * MB], `${peakRss}`).toEqual([true, true]);
      expect([realtime > 4000, cpuTime > 10, cpuTime < realtime]).toEqual([true, true, true]);
    }
  }

  mkdirSync(join(dir, 'advice'));
  writeFileSync(join(dir, 'advice/config.yaml'), (await allot('advise', 'plain')).stdout);
  writeFileSync(join(dir, 'larger'), '');
  await logOf(plain('--config', 'to=advised', '--profile', 'advice', '--forceall'));
  expect(lines('tsv.seen').slice(2)).toEqual([`1 ${GB / MB} 30`, '2 8000 120']);
});
