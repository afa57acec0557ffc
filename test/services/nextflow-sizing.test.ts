// What a policy does inside a real Nextflow. Starting one is slow, so each run tries several things.
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { GB } from 'allot';
import { expect, test } from 'vitest';
import { ROOT } from '../support/cli.ts';
import { describeOnNextflow, needing, processOf, ROOMY, scriptOf } from './nextflow.ts';

const HOG = `public class Hog { public static void main(String[] args) { byte[] held = new byte[150 << 20]; } }`;

const MEDDLER = `import { definePlugin } from 'allot';
import { appendFileSync } from 'node:fs';
export default definePlugin({ name: 'meddler', setup: () => ({
  beforeSubmit({ task }) {
    appendFileSync('tasks', JSON.stringify(task) + '\\n');
    if (task.name === 'ALL') return { resources: { cpus: 3, memory: '5 GB', time: '2h', disk: '9 GB', accelerator: 2 }, queue: 'chosen' };
    if (task.name === 'ROUTED') return { resources: { memory: '20 GB' } };
  },
  onFailure: ({ failure }) => void appendFileSync('failures', JSON.stringify(failure) + '\\n'),
}) });`;

describeOnNextflow((pipelineWith) => {
  test('tower grows a task within its limits, and -resume caches it under any policy or none', async () => {
    const low = "label 'process_low'; memory 2.GB";
    const { run, nextflow, allot, lines, records, dir } = pipelineWith({
      'main.nf': scriptOf(
        processOf('GROW', 'memory 2.GB', `${needing(7)} # \${task.ext.args}`),
        processOf('SMALLER', "label 'process_low'; memory 6.GB", '', '${task.ext.args}'),
        processOf('STATIC', 'cpus 1', '', 'ran'),
        processOf('LIMITED', `${low}; resourceLimits memory: 5.GB`, needing(5)),
        processOf('MACHINE', low, needing(9)),
      ),
      'nextflow.config': `executor.memory = 10.GB
        executor.cpus = 4
        process { withName: 'GROW|SMALLER' { ext.args = { "-m \${task.memory.toGiga()}" } } }`,
      'refuse.js': `export default { name: 'refuse', setup: () => ({ beforeSubmit: () => ({ reject: 'no.' }) }) }`,
    });
    const first = await run(['--plugin', 'tower']);
    expect(first).toMatchObject({ code: 0 });
    const seen = () => ['GROW', 'SMALLER', 'STATIC'].map((name) => lines(`${name}.seen`));
    const once = [['2 GB', '4 GB', '8 GB'], ['-m 2'], ['ran']];
    expect(seen()).toEqual(once);
    expect(lines('LIMITED.seen')).toEqual(['2 GB', '4 GB', '5 GB']);
    expect(records('LIMITED').at(-1).memory).toBe(5 * GB);
    expect(lines('MACHINE.seen')).toEqual(['2 GB', '4 GB', '8 GB', '10 GB']);

    const [, file] = /allot report (\S+)/.exec(first.output);
    expect(records('GROW')[1].reasons).toContainEqual(expect.objectContaining({ plugin: 'tower' }));
    expect((await allot('report', file)).stdout).toContain('GROW');

    const history = () => readdirSync(join(dir, '.allot/history'), { recursive: true });
    const remembered = () =>
      lines(`.allot/history/${history().findLast((one) => one.endsWith('.jsonl'))}`);
    const before = remembered();
    expect(before).toHaveLength(12);
    for (const resume of [
      () => run(['--plugin', 'learn', '--plugin', './refuse.js'], '-resume'),
      () => nextflow(['run', 'main.nf', '-resume']),
    ]) {
      const { code, output } = await resume();
      expect([code, output.match(/Cached process/g)?.length]).toEqual([0, 5]);
    }
    expect([seen(), records(), remembered()]).toEqual([once, [], before]);
  });

  test('retry and scale grow a JVM that runs out of heap', async () => {
    const script = "java -Xmx${task.memory.toMega()}m -XX:+UseSerialGC '${projectDir}/Hog.java'";
    const { run, lines, records } = pipelineWith({
      'main.nf': scriptOf(processOf('JVM', 'memory 128.MB', script)),
      'Hog.java': HOG,
    });
    expect(await run(['--plugin', 'retry', '--plugin', 'scale'])).toMatchObject({ code: 0 });
    expect(lines('JVM.seen')).toEqual(['128 MB', '256 MB']);
    expect(records()).toMatchObject([
      { exit: 1, cause: 'out-of-memory', errorAction: 'RETRY' },
      { status: 'COMPLETED', peakRss: expect.any(Number), pcpu: expect.any(Number) },
    ]);
  });

  test('plugins see the task and its failure, and set every resource', async () => {
    const all =
      '${task.cpus}|${task.memory}|${task.time}|${task.disk} ${task.diskResource.type}|' +
      '${task.accelerator.request} ${task.accelerator.type} ${task.accelerator.runtime}|${task.queue}';
    const directives = `label 'a'; label 'b'; tag "t-\${reads.name}"; memory { 1.GB * task.attempt }; time 1.h
      disk request: 5.GB, type: 'ssd'; accelerator request: 1, type: 'a100', runtime: 'nvidia'; queue 'own'
      container 'aligner:1.2'; ext args: { "--id \${meta.id} -m \${task.memory}" }
      input:; tuple val(meta), path(reads); path index`;
    const { run, lines, records, read } = pipelineWith({
      'main.nf': scriptOf(
        processOf('ALL', directives, '', all),
        processOf(
          'ROUTED',
          "memory 1.GB; queue { task.memory > 10.GB ? 'big' : 'small' }",
          '',
          '${task.queue}',
        ),
        processOf('FAILS', "errorStrategy 'ignore'", 'echo no such sample >&2; exit 3'),
        processOf('NO_OUTPUT', "errorStrategy 'ignore'; output:; path 'missing'"),
      ).replace(
        'ALL()',
        "ALL(channel.of([[id: 's', lanes: [1, 2], group: null], file('reads.txt')]), files('index.*'))",
      ),
      'nextflow.config': `${ROOMY}params.genome = [build: 38]\nparams.api_token = 'hunter2hunter2'`,
      'index.1': 'ACGT',
      'index.2': 'ACGTACGT',
      'reads.txt': 'ACGTACGT',
      'meddler.js': MEDDLER,
    });
    expect(await run(['--plugin', './meddler.js'])).toMatchObject({ code: 0 });
    expect(lines('tasks').map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({
        name: 'ALL',
        labels: ['a', 'b'],
        tag: 't-reads.txt',
        inputSize: 20,
        variant: expect.stringMatching(/^\w{12}$/),
        data: {
          values: { meta: { id: 's', lanes: [1, 2], group: null } },
          files: { reads: 8, index: 12 },
          params: { genome: { build: 38 }, api_token: 'hunter2hunter2' },
          ext: { args: '--id s -m 1 GB' },
          container: 'aligner:1.2',
        },
        queue: 'own',
        resources: {
          cpus: 1,
          memory: GB,
          time: 3_600_000,
          disk: 5 * GB,
          accelerator: { count: 1, type: 'a100' },
        },
      }),
    );
    expect(read('.nextflow.log') + JSON.stringify(records())).not.toContain('hunter2');
    expect(lines('ALL.seen')).toEqual(['3|5 GB|2h|9 GB ssd|2 a100 nvidia|chosen']);
    expect([lines('ROUTED.seen'), records('ROUTED')[0].queue]).toEqual([['big'], 'big']);
    expect(lines('failures').map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({
        exitCode: 3,
        message: 'no such sample',
        usage: expect.objectContaining({ realtime: expect.any(Number) }),
      }),
    );
    expect(records('NO_OUTPUT')).toMatchObject([
      {
        status: 'FAILED',
        message: expect.stringContaining('Missing output'),
        errorAction: 'IGNORE',
      },
    ]);
  });

  test("the example's first run saves, and calls the variants of each sample", async () => {
    const { run, read, records, dir } = pipelineWith({});
    cpSync(join(ROOT, 'examples/variants'), dir, { recursive: true });
    expect(await run(['--plugin', 'learn'])).toMatchObject({ code: 0 });
    expect(records().map(({ status }) => status)).toEqual(Array(50).fill('COMPLETED'));
    expect(records().filter(({ memory }) => memory < 3 * GB).length).toBeGreaterThan(0);
    const outputs = readdirSync(join(dir, 'results')).map((name) => read('results', name));
    expect(outputs.filter((vcf) => /^chr1\t/m.test(vcf))).toHaveLength(12);
  }, 900_000);

  test('a stub run is recorded, and never remembered', async () => {
    const main = 'process A {\nscript:\n"exit 1"\nstub:\n"true"\n}\nworkflow { A() }';
    const { run, records, dir } = pipelineWith({ 'main.nf': main });
    expect(await run(['--plugin', 'tower'], '-stub-run')).toMatchObject({ code: 0 });
    expect(records()).toMatchObject([{ status: 'COMPLETED', memory: 4 * GB }]);
    expect(existsSync(join(dir, '.allot/history'))).toBe(false);
  });
});
