import { createHost, GB } from 'allot';
import requests from 'allot/plugins/requests';
import { simulate } from 'allot/testing';
import { describe, expect, test } from 'vitest';
import { HOUR } from '../../support/hosts.ts';
import { actionsOf, firstOn, pluginOn, requestsOf, runOn, textOf } from '../../support/nextflow.ts';

const failing = (directives, ...outcomes) =>
  runOn(`process { ${directives} }`, { outcomes: outcomes.length > 0 ? outcomes : [1] });

describe('failure and retry', () => {
  test.each([
    ['cpus = 1', 'TERMINATE'],
    ["errorStrategy = 'terminate'", 'TERMINATE'],
    ["errorStrategy = 'Finish'", 'FINISH'],
    ["errorStrategy = 'IGNORE'", 'IGNORE'],
    ['errorStrategy = { null }', 'TERMINATE'],
    ["errorStrategy = 'retry'", 'RETRY TERMINATE'],
    ["errorStrategy = 'retry'; maxRetries = '2'", 'RETRY RETRY TERMINATE'],
    ["errorStrategy = 'retry'; maxRetries = 0", 'RETRY TERMINATE'],
    ["errorStrategy = 'retry'; maxRetries = '0'", 'TERMINATE'],
    ["errorStrategy = 'retry'; maxRetries = 9; maxErrors = 3", 'RETRY RETRY TERMINATE'],
    ["errorStrategy = 'retry'; maxRetries = 2; maxErrors = '-1'", 'RETRY RETRY TERMINATE'],
    [
      "errorStrategy = { task.attempt <= 3 ? 'retry' : 'ignore' }; maxRetries = 3",
      'RETRY RETRY RETRY IGNORE',
    ],
    [
      "errorStrategy = { task.attempt <= 3 ? 'retry' : 'ignore' }; maxRetries = 2",
      'RETRY RETRY TERMINATE',
    ],
    [
      "maxRetries = 2; errorStrategy = { task.attempt <= maxRetries ? 'retry' : 'finish' }",
      'RETRY RETRY FINISH',
    ],
    ["errorStrategy = { task.attempt <= task.maxRetries ? 'retry' : 'ignore' }", 'RETRY IGNORE'],
  ])('%s gives %s', async (directives, actions) => {
    expect(actionsOf(await failing(directives)).join(' ')).toBe(actions);
  });

  test('maxErrors counts the failures of all the tasks of one process', async () => {
    const plugins = [pluginOn("process { errorStrategy = 'retry'; maxErrors = 3 }")];
    const tasks = ['a', 'a', 'b', 'a'].map((name, at) => ({ name, at, outcomes: [1, 0] }));
    expect((await simulate(tasks, { plugins })).map(actionsOf)).toEqual([
      ['RETRY', 'DONE'],
      ['RETRY', 'DONE'],
      ['RETRY', 'DONE'],
      ['TERMINATE'],
    ]);
  });

  test('a request sees only the latest failure, and the first sees none', async () => {
    const { attempts } = await failing(
      `errorStrategy = 'retry'; maxRetries = 5
       queue = { "\${task.attempt} \${task.exitStatus} \${task.previousTrace?.exit} \${task.previousException?.message} \${task.exitStatus in 0..255}" }`,
      { exitCode: 137, message: 'killed' },
      { exitCode: 2, message: 'typo' },
      0,
    );
    expect(attempts.map(({ queue }) => queue)).toEqual([
      '1 null null null false',
      '2 137 137 Process `task` terminated with an error exit status (137) true',
      '3 2 2 Process `task` terminated with an error exit status (2) true',
    ]);
    expect(new Set(attempts.map(({ id }) => id)).size).toBe(3);
  });

  test('the strategy sees the attempt that has just failed', async () => {
    const result = await failing(
      `memory = { 2.GB * task.attempt }; maxRetries = 5
       errorStrategy = { [task.attempt, task.exitStatus, task.previousTrace.attempt, task.memory] == [2, 7, 2, 4.GB] ? 'ignore' : 'retry' }`,
      7,
    );
    expect(actionsOf(result)).toEqual(['RETRY', 'IGNORE']);
  });

  test('previousTrace has raw units', async () => {
    const result = await failing(
      `errorStrategy = 'retry'
       memory = { task.previousTrace ? task.previousTrace.memory + task.previousTrace.peak_rss : 2.GB }
       time = { task.previousTrace ? task.previousTrace.realtime * 3 : 2.h }
       cpus = { task.previousTrace ? task.previousTrace['%cpu'] / 100 : 1 }`,
      { exitCode: 1, usage: { peakRss: GB, realtime: HOUR, cpuTime: 4 * HOUR } },
    );
    expect(requestsOf(result)).toEqual(['1 cpu, 2 GB, 2h', '4 cpus, 3 GB, 3h']);
  });

  test.each([
    [{ cause: 'node-failure' }, '2147483647'],
    [{ cause: 'preempted' }, '2147483647'],
    [{ cause: 'submit-error', exitCode: 1 }, '1'],
    [{ cause: 'timeout' }, '140'],
    [{ cause: 'out-of-memory', exitCode: 0 }, '137'],
    [{ signal: 'SIGSEGV' }, '139'],
  ])('%j is an ordinary failure with exit status %s', async (outcome, exit) => {
    const { attempts } = await failing(
      `errorStrategy = 'retry'; queue = { "\${task.exitStatus}" }`,
      outcome,
    );
    expect(attempts.map(({ queue }) => queue)).toEqual(['null', exit]);
  });

  test.each([
    ["'retry'", [0, 0]],
    ["{ sleep(Math.pow(2, task.attempt) * 200 as long); return 'retry' }", [400, 800]],
    ["{ Thread.sleep(1000); sleep 500; 'retry' }", [1500, 1500]],
  ])('the strategy %s delays retries by %j', async (strategy, delays) => {
    const { attempts } = await failing(`maxRetries = 2; errorStrategy = ${strategy}`);
    expect(attempts.slice(1).map(({ submit }, i) => submit - attempts[i].complete)).toEqual(delays);
  });

  test.each([
    ['retry', 'TERMINATE'],
    ['ignore', 'TERMINATE'],
    ['finish', 'FINISH'],
  ])('invalid memory turns %s into %s', async (strategy, action) => {
    const result = await failing(`errorStrategy = '${strategy}'\nmemory = 'plenty'`);
    expect(actionsOf(result)).toEqual([action]);
    expect(result.error.message).toMatch(/nextflow.config:2: .* not take "plenty" as a memory/);
  });
});

describe('selectors', () => {
  const cpusOn = async (blocks, task) => (await firstOn(`process {\n${blocks}\n}`, task)).cpus;
  const LEVELS = `withName: 'WF:ALIGN' { cpus = 6 }
    withName: ALIGN { cpus = 5 }
    withLabel: big { cpus = 4 }
    cpus = 2`;

  test.each([
    [{}, 2],
    [{ resources: { cpus: 1 } }, 1],
    [{ resources: { cpus: 3 }, labels: ['big'] }, 4],
    [{ name: 'OTHER:ALIGN', labels: ['big'] }, 5],
    [{ name: 'WF:ALIGN', labels: ['big'] }, 6],
  ])('whatever their order, %j gets %i cpus', async (task, cpus) => {
    expect(await cpusOn(LEVELS, task)).toBe(cpus);
  });

  test.each([
    ["withName: 'AL.*|SORT'", { name: 'ALIGN' }, true],
    ['withName: SORT|ALIGN', { name: 'ALIGN' }, true],
    ['withName: LIG', { name: 'ALIGN' }, false],
    ['withName: align', { name: 'ALIGN' }, false],
    ["withName: '(?i)align'", { name: 'ALIGN' }, true],
    ['withLabel: b', { labels: ['a', 'b'] }, true],
    ["withLabel: '.*'", {}, true],
    ["withLabel: '.+'", {}, false],
    ["withLabel: '!b'", { labels: ['a', 'b'] }, false],
    ['withLabel: !b', { labels: ['a'] }, true],
    ["withLabel: '!b'", {}, true],
    ["withName: '!FOO'", { name: 'FOO' }, false],
    ["withName: '!FOO'", { name: 'WF:FOO' }, true],
    ["'withName:FOO'", { name: 'FOO' }, true],
  ])('%s on %j: %s', async (selector, task, applies) => {
    expect(await cpusOn(`${selector} { cpus = 2 }`, task)).toBe(applies ? 2 : 1);
  });

  test("the config's order decides, directive by directive, and the labels' order does not", async () => {
    const config =
      'process { withLabel: a { cpus = 2; memory = 2.GB }; withLabel: b { cpus = 3 } }';
    for (const labels of [
      ['a', 'b'],
      ['b', 'a'],
    ])
      expect(await firstOn(config, { labels })).toMatchObject({ cpus: 3, memory: 2 * GB });
  });

  test('the same selector twice is merged, and keeps its first position', async () => {
    const config = `process {
      withLabel: a { cpus = 2; memory = 2.GB; time = 1.h }
      withLabel: b { cpus = 3 }
      withLabel: a { cpus = 4; memory = 4.GB }
    }`;
    expect(requestsOf(await runOn(config, { labels: ['a', 'b'] }))).toEqual(['3 cpus, 4 GB, 1h']);
  });

  test("a later file wins, but its plain setting never beats an earlier file's selector", async () => {
    const files = {
      a: 'process { cpus = 2; withLabel: big { memory = 8.GB } }',
      b: 'process { cpus = 3; memory = 1.GB }',
    };
    const result = await runOn(files, { labels: ['big'] }, { config: ['a', 'b'] });
    expect(requestsOf(result)).toEqual(['3 cpus, 8 GB']);
  });

  test('an include applies where it stands, from its own folder, and sees only earlier params', async () => {
    const result = await runOn({
      'nextflow.config': `params.early = 2; process { cpus = 9; time = 9.h }
        includeConfig 'conf/a.config'
        params.late = 8.GB; process.time = 1.h`,
      'conf/a.config': "process { includeConfig 'b.config' }",
      'conf/b.config':
        'cpus = params.early; memory = params.late ?: 1.GB; disk = { params.late }; time = 5.h',
    });
    expect(requestsOf(result)).toEqual(['2 cpus, 1 GB, 8 GB disk, 1h']);
  });

  test.each([
    [[], 2],
    [['a'], 3],
    [['a', 'b'], 4],
    ['b, a', 3],
    ['c', 5],
  ])('the profiles %j give %i cpus', async (profiles, cpus) => {
    const config = `profiles {
      standard { process.cpus = 2 }
      a { process { cpus = 3 } }
      b { process.cpus = 4 }
      unused { includeConfig 'missing.config' }
    }
    profiles.c.process.cpus = 5`;
    expect((await firstOn(config, {}, { profiles })).cpus).toBe(cpus);
  });
});

describe('limits and accelerators', () => {
  test('resourceLimits lowers each request, and stops no retry', async () => {
    const result = await failing(`
      resourceLimits = [cpus: 3, memory: '5 GB', disk: 15.GB, time: 90.min]
      cpus = { 2 * task.attempt }; memory = { 4.GB * task.attempt }
      disk = { 10.GB * task.attempt }; time = { 1.h * task.attempt }
      queue = { "\${task.memory}" }; accelerator = 9
      errorStrategy = 'retry'; maxRetries = 2`);
    const capped = '3 cpus, 5 GB, 15 GB disk, 1h 30m';
    expect(requestsOf(result)).toEqual(['2 cpus, 4 GB, 10 GB disk, 1h', capped, capped]);
    expect(result.attempts[1]).toMatchObject({ queue: '5 GB', accelerator: 9 });
  });

  test('a limit lowers what a task declares, and leaves unset what is unset', async () => {
    const config = 'process.resourceLimits { memory = 2.GB; disk = 2.GB; time = 2.h }';
    expect(requestsOf(await runOn(config, { resources: { memory: '8 GB' } }))).toEqual([
      '1 cpu, 2 GB',
    ]);
  });

  test.each([
    ['2.9', 2],
    ["'3'", 3],
    ['0', 1],
    ['null', 1],
  ])('cpus = %s is %i', async (value, cpus) => {
    expect((await firstOn(`process.cpus = ${value}`)).cpus).toBe(cpus);
  });

  test.each([
    ['2', { count: 2, limit: 2 }],
    ["[limit: 2, type: 'v100', runtime: 'nvidia']", { count: 2, limit: 2, type: 'v100' }],
    ['[request: 2]', { count: 2 }],
    ['[limit: 4]', { count: 4, limit: 4 }],
    ['{ [request: task.attempt, limit: 4] }', { count: 1, limit: 4 }],
  ])('accelerator = %s', async (value, accelerator) => {
    const host = await createHost({ plugins: [pluginOn(`process.accelerator = ${value}`)] });
    expect((await host.prepare({ name: 'a' }, [])).resources.accelerator).toEqual(accelerator);
  });

  test('a record has the accelerator only where the config gives one', async () => {
    const config = "process { withLabel: gpu { accelerator = [request: 2, type: 'a100'] } }";
    expect(await firstOn(config, { labels: ['gpu'] })).toMatchObject({
      accelerator: 2,
      acceleratorType: 'a100',
    });
    expect(await firstOn(config)).not.toHaveProperty('accelerator');
  });

  test.each([
    ['cpus = -1', 'cpus cannot be -1'],
    ["accelerator = [type: 'v100']", 'a request or a limit'],
    ["memory = '2 gb'", 'Write it as in "2 GB"'],
    ["memory = '2 GiB'", 'Write it as in "2 GB"'],
    ["memory = '1.5 B'", 'Write it as in "2 GB"'],
    ['resourceLimits = [8, 4.GB]', 'must be a map'],
    ['memory = 4', 'Add a unit, as in 4.GB'],
    ['memory = 4.h', 'a duration, and not a memory'],
    ["time = '2 H'", 'Write it as in "2h 30m"'],
    ["time = '100:00:00'", 'Write it as in "2h 30m"'],
  ])('%s is refused', async (directive, message) => {
    await expect(firstOn(`process.${directive}`)).rejects.toThrow(message);
  });
});

describe('units', () => {
  test.each([
    ["memory = '3.5 KB'", { memory: 3584 }],
    ["memory = '5k'", { memory: 5120 }],
    ["memory = '128.GB'", { memory: 128 * GB }],
    ['memory = 64.mb', { memory: 64 * 2 ** 20 }],
    ["disk = [request: 2.TB, type: 'ssd']", { disk: 2048 * GB }],
    ["time = '10.5 m'", { time: 630_000 }],
    ["time = '2d3h4m'", { time: 183_840_000 }],
    ["time = '1 day 2 hours'", { time: 26 * HOUR }],
    ['time = 90000', { time: 90_000 }],
  ])('%s', async (directive, record) => {
    expect(await firstOn(`process.${directive}`)).toMatchObject(record);
  });

  test.each([
    ["MemoryUnit.of('1').toBytes()", '1'],
    ["('1.0005 KB' as MemoryUnit).bytes", '1025'],
    ['[1000.B, 1024.B, 1500.B, 0.B]', '[1000 B, 1 KB, 1.5 KB, 0]'],
    ['[1280.B, 1792.B, 1048575.B]', '[1.2 KB, 1.8 KB, 1024 KB]'],
    ['100000.B.toKilo()', '97'],
    ['[2.GB * 1.5, 3.GB / 1.5, 2 * 1.GB, 1.GB + 512.MB - 1.GB]', '[3 GB, 2 GB, 2 GB, 512 MB]'],
    [
      '[(5.B * 0.5).bytes, (5.B / 2).bytes, (5.ms * 0.5).millis, (5.ms / 2).millis]',
      '[2, 3, 2, 3]',
    ],
    ["'01:02:03' as nextflow.util.Duration", '1h 2m 3s'],
    ['[100.ms, 1000.ms, 1100.ms, 32300.ms]', '[100ms, 1s, 1.1s, 32.3s]'],
    ['[61200.ms, 61800.ms, 90001000.ms]', '[1m 1s, 1m 2s, 1d 1h 1s]'],
    [
      '[90.min.toHours(), 1.5.GB.toGiga(), 2.GB.mega, 1.d == 24.h, 1.GB < "2 GB"]',
      '[1, 1, 2048, true, true]',
    ],
  ])('%s is %s', async (code, text) => {
    expect(await textOf(code)).toBe(text);
  });
});

describe('directives together', () => {
  test('one reads another, after limits, wherever it stands', async () => {
    const config = `process {
      queue = { task.memory > 8.GB || task.ext.gpu ? 'big' : task.ext.usual }
      memory = { 2.GB * task.cpus }
      cpus = 16; resourceLimits = [cpus: 4]; ext.usual = 'small'; ext.gpu = false
      withLabel: gpu { ext = [gpu: true] }
    }`;
    expect(await firstOn(config)).toMatchObject({ memory: 8 * GB, queue: 'small' });
    expect(await firstOn(config, { labels: ['gpu'] })).toMatchObject({ queue: 'big' });
    expect(await firstOn(config, { queue: 'mine' })).toMatchObject({ queue: 'mine' });
  });

  test.each([
    ['', 'local'],
    ["executor.name = 'sge'", 'sge'],
    ["executor.name = 'sge'; process.executor = 'slurm'", 'slurm'],
  ])('under %j, task.executor is %s', async (config, executor) => {
    expect((await firstOn(`${config}\nprocess.queue = { task.executor }`)).queue).toBe(executor);
  });

  test("each number's reason is its file and line", async () => {
    const files = {
      'nextflow.config':
        "process.cpus = 2\nincludeConfig 'site.config'\nprocess {\nwithLabel: big {\nmemory = 9.GB\n}}",
      'site.config': "process.queue = 'q'\nprocess.resourceLimits = [memory: 4.GB]",
    };
    const { reasons } = await firstOn(files, { labels: ['big'] });
    expect(reasons.map(({ field, reason }) => [field, reason.replace(/\/[^:]*\//g, '')])).toEqual([
      ['cpus', 'nextflow.config:1'],
      ['memory', 'nextflow.config:5 (withLabel:big), lowered by resourceLimits at site.config:2'],
      ['queue', 'site.config:1'],
    ]);
  });

  test("an earlier plugin's amounts stand where the config sets none", async () => {
    const plugins = [
      requests({ cpus: 3, memory: '3 GB' }),
      pluginOn('process.memory = { 2.GB * task.cpus }'),
    ];
    expect(requestsOf(await simulate({ name: 'a' }, { plugins }))).toEqual(['3 cpus, 6 GB']);
  });
});
