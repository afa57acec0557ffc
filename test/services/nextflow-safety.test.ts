// A policy must not break a pipeline that works. test/serve/engine.test.ts has the rules by themselves.
import { mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { HOUR } from '../support/hosts.ts';
import {
  describeOnNextflow,
  hangingOnce,
  needing,
  processOf,
  ROOMY,
  scriptOf,
  WATCHDOG,
} from './nextflow.ts';

/** Gives each task 100 MB, or SLOW one second, and retries twice at that size. */
const MISER = `export default { name: 'miser', setup: () => ({
  beforeSubmit: ({ task }) => ({ resources: task.name === 'SLOW' ? { time: '1s' } : { memory: '100 MB' } }),
  onFailure: ({ attempt }) => ({ action: attempt.number < 3 ? 'retry' : 'ignore', delay: 100 }),
}) }`;

const GROWING = 'memory { 2.GB * task.attempt }';
const RETRY_ON_KILL = "errorStrategy { task.exitStatus in 130..145 ? 'retry' : 'finish' }";

/** Shell text that fails so many times. */
const failing = (name, times, exit) =>
  `[ \\$(wc -l < '\${projectDir}/${name}.seen') -gt ${times} ] || exit ${exit}`;

/** Nextflow runs this again without asking its strategy, as it does when a spot machine is lost. */
const RECLAIMED = `process RECLAIMED {
    memory 2.GB
    exec:
    def seen = projectDir.resolve('RECLAIMED.seen')
    seen << "\${task.memory}\\n"
    if (seen.readLines().size() == 1) {
        throw new nextflow.exception.NodeTerminationException('The node has gone')
    }
}`;

describeOnNextflow((pipelineWith) => {
  test("with no plugin, every request and decision is the pipeline's own", async () => {
    const all = '${task.attempt} ${task.cpus} ${task.memory} ${task.time} ${task.queue}';
    const twice = "errorStrategy { task.attempt <= 2 ? 'retry' : 'ignore' }; maxRetries 2";
    const files = {
      'main.nf': scriptOf(
        processOf(
          'GROWS',
          `${GROWING}; ${RETRY_ON_KILL}; maxRetries 3; resourceLimits memory: 5.GB`,
          needing(5),
          all,
        ),
        // A task that ends at once has no peak, and replay needs one.
        processOf('TINY', 'memory 50.MB; time 1.h', 'sleep 3', all),
        processOf('BARE', '', '', all),
        processOf('LOST', `${twice}; queue { "q\${task.attempt}" }`, 'exit 1', all),
        processOf(
          'TRACED',
          "memory { task.attempt > 1 ? task.previousTrace.memory * 3 : 1.GB }; errorStrategy 'retry'",
          needing(3),
          all,
        ),
        processOf('GUARDED', 'when:; false'),
        RECLAIMED,
      ),
      'nextflow.config': ROOMY,
    };
    const seenIn = ({ lines }) =>
      ['GROWS', 'TINY', 'BARE', 'LOST', 'TRACED', 'GUARDED', 'RECLAIMED'].map((name) =>
        lines(`${name}.seen`),
      );
    const [plain, recorded] = [pipelineWith(files), pipelineWith(files)];
    expect(await plain.nextflow(['run', 'main.nf'])).toMatchObject({ code: 0 });
    const { code, output } = await recorded.run([]);
    expect([code, seenIn(recorded)]).toEqual([0, seenIn(plain)]);
    expect(seenIn(plain).map((seen) => seen.length)).toEqual([3, 1, 1, 3, 2, 0, 2]);
    expect(recorded.records()).toHaveLength(12);
    expect(recorded.records().flatMap(({ reasons }) => reasons)).toEqual([]);

    const [, command] = /allot (replay .*)/.exec(output);
    expect(await recorded.allot(...command.split(' '))).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('learn'),
    });
    // What ran without allot is cached under it. Only the ignored task runs again.
    const resumed = await plain.run(['--plugin', 'tower'], '-resume');
    expect(resumed.code).toBe(0);
    expect(new Set(plain.records().map(({ process }) => process))).toEqual(new Set(['LOST']));
  });

  test('a policy that gives too little loses no task, and uses up no retry', async () => {
    const picky = processOf('PICKY', 'memory 4.GB').replace(
      'script:',
      "script:\nif (task.memory < 3.GB) { error 'PICKY needs 3 GB' }",
    );
    const { run, lines, records } = pipelineWith({
      'main.nf': scriptOf(
        processOf(
          'ANY_REASON',
          'memory 4.GB; maxRetries 2',
          needing(4, 1),
          '${task.memory} ${task.maxRetries}',
        ),
        processOf('SMALL', 'memory 500.MB'),
        processOf(
          'OWN_RETRY',
          `${GROWING}; ${RETRY_ON_KILL}; maxRetries 1; maxErrors 2`,
          needing(4),
        ),
        processOf('SPOT', `memory 1.GB; ${RETRY_ON_KILL}; maxRetries 4`, failing('SPOT', 4, 143)),
        processOf('IGNORED', "memory 2.GB; errorStrategy 'ignore'", 'exit 1'),
        processOf('UNLIMITED', '', "[ '${task.memory}' = null ]"),
        processOf('SLOW', 'time 1.h', '[ ${task.time.toSeconds()} -gt 1 ] || sleep 300'),
        picky,
        RECLAIMED,
      ),
      'nextflow.config': ROOMY,
      'miser.js': MISER,
    });
    const { code, output } = await run(['--plugin', './miser.js']);
    expect({ code, output }).toMatchObject({ code: 0 });
    const reduced = ['1 GB', '1 GB', '1 GB'];
    expect(lines('ANY_REASON.seen')).toEqual([...reduced, '4 GB'].map((size) => `${size} 2`));
    expect(lines('SMALL.seen')).toEqual(['500 MB']);
    expect(lines('OWN_RETRY.seen')).toEqual([...reduced, '2 GB', '4 GB']);
    expect(lines('SPOT.seen')).toHaveLength(5);
    expect(lines('IGNORED.seen')).toEqual([...reduced, '2 GB']);
    expect(records('IGNORED').at(-1).errorAction).toBe('IGNORE');
    expect(lines('UNLIMITED.seen')).toEqual([...reduced, 'null']);
    expect(records('SLOW').map(({ cause, time }) => cause ?? time)).toEqual([
      ...Array(3).fill('timeout'),
      HOUR,
    ]);
    expect(lines('PICKY.seen')).toEqual(['4 GB']);
    expect(records('PICKY')[0].reasons.at(-1).reason).toContain('the script refuses');
    expect(lines('RECLAIMED.seen')).toEqual(['2 GB', '2 GB']);
    expect(records('RECLAIMED')).toMatchObject([
      { attempt: 1, cause: 'preempted', errorAction: 'RETRY' },
      { attempt: 2, status: 'COMPLETED' },
    ]);
    expect(output).toContain("failed with less than the pipeline's request");
    expect(output).toContain('would ignore a failure of "ANY_REASON"');
  });

  test('a plugin defers a task and stops one that hangs, which uses up no retry', async () => {
    const { run, lines, records } = pipelineWith({
      'main.nf': scriptOf(
        processOf('DEFERRED', ''),
        processOf(
          'HANGS',
          `${GROWING}; ${RETRY_ON_KILL}; maxRetries 1`,
          `${hangingOnce('HANGS')}; ${needing(4)}`,
        ),
      ),
      'nextflow.config': ROOMY,
      'watchdog.js': WATCHDOG,
    });
    const { code, output } = await run(['--plugin', './watchdog.js']);
    expect({ code, output }).toMatchObject({ code: 0 });
    expect([lines('DEFERRED.seen').length, lines('HANGS.seen')]).toEqual([
      1,
      ['2 GB', '2 GB', '4 GB'],
    ]);
    expect(records('HANGS')[0]).toMatchObject({ cause: 'timeout', message: 'it hangs' });
    expect(output).toMatch(/"DEFERRED" waits for .*the night[^]*Plugins stopped 1 attempt/);
  });

  test("tower's ignore is no missing sample: the pipeline fails as it would by itself", async () => {
    const { run, records } = pipelineWith({
      'main.nf': scriptOf(processOf('BROKEN', 'memory 1.GB', 'exit 1')),
      'nextflow.config': ROOMY,
    });
    const { code, output } = await run(['--plugin', 'tower']);
    expect([code, records().map(({ errorAction }) => errorAction)]).toEqual([
      1,
      ['RETRY', 'RETRY', 'TERMINATE'],
    ]);
    expect(output).toContain('Error executing process');
  });

  test('caps and rejections beat the rules, and the summary says so', async () => {
    const { run, lines, records } = pipelineWith({
      'main.nf': scriptOf(
        processOf('CAPPED', "memory 8.GB; errorStrategy 'ignore'", needing(8)),
        processOf('UNDER_FLOOR', 'memory 200.MB'),
        processOf('REJECTED', 'memory 1.GB'),
        processOf('OVER_BUDGET', 'memory 1.GB', 'exit 1'),
      ),
      'nextflow.config': ROOMY,
      'miser.js': MISER,
      'site.js': `export default { name: 'site', enforce: 'post', setup: () => ({
        beforeSubmit: ({ task }) => (task.name === 'REJECTED' ? { reject: 'not here.', action: 'ignore' } : undefined),
        beforeStart: ({ task, number }) =>
          task.name === 'OVER_BUDGET' && number > 1 ? { reject: 'no money.', action: 'ignore' } : undefined,
      }) }`,
    });
    const limits = { memory: '3 GB', withName: { UNDER_FLOOR: { memory: '150 MB' } } };
    const plugins = ['./miser.js', './site.js', `limits=${JSON.stringify(limits)}`];
    const { code, output } = await run(plugins.flatMap((plugin) => ['--plugin', plugin]));
    expect({ code, output }).toMatchObject({ code: 0 });
    expect(lines('CAPPED.seen')).toEqual(['1 GB', '1 GB', '1 GB', '3 GB']);
    expect(lines('UNDER_FLOOR.seen')).toEqual(['150 MB']);
    expect([lines('REJECTED.seen'), lines('OVER_BUDGET.seen')]).toEqual([[], ['1 GB']]);
    expect(records('REJECTED')).toMatchObject([{ status: 'FAILED', errorAction: 'IGNORE' }]);
    expect(output).toContain("limits held 2 attempts under the pipeline's request, and 1 failed");
    expect(output).toContain('A refusal beat the safety rules for 2 tasks');
  });

  test('a task that a cap left short of memory fails, though it exits 0', async () => {
    const script = `(echo 'java.lang.OutOfMemoryError: Java heap space' >&2; exit 1) | cat`;
    const { run, records } = pipelineWith({
      'main.nf': scriptOf(processOf('SHORT', 'memory 4.GB', script, 'ran')),
      'nextflow.config': ROOMY,
    });
    expect(await run(['--plugin', 'limits={"memory":"1 GB"}'])).toMatchObject({ code: 1 });
    expect(records()).toMatchObject([{ status: 'FAILED', exit: 0, cause: 'out-of-memory' }]);
  });

  test('a task with no ps is not lost to the metrics, and one above the machine is not retried', async () => {
    const { run, records, dir } = pipelineWith({
      'main.nf': `${processOf('NO_PS', `beforeScript "export PATH='\${projectDir}/tools'"; output:; stdout`)}
${processOf('HUGE', "memory 100.GB; errorStrategy 'retry'; input:; val x")}
workflow { HUGE(NO_PS()) }`,
      'nextflow.config': ROOMY,
    });
    mkdirSync(join(dir, 'tools'));
    for (const name of readdirSync('/usr/bin').filter((one) => one !== 'ps'))
      symlinkSync(join('/usr/bin', name), join(dir, 'tools', name));
    const { code, output } = await run(['--plugin', 'retry'], '-with-trace');
    expect([code, output]).toEqual([1, expect.stringContaining('NO_PS has no ps')]);
    expect(records()).toMatchObject([
      { process: 'NO_PS', errorAction: 'RETRY' },
      { process: 'NO_PS', status: 'COMPLETED' },
      { process: 'HUGE', errorAction: 'TERMINATE', message: expect.stringContaining('exceeds') },
    ]);
  });

  test('a rejection finishes the run, and the floor can be turned off', async () => {
    const { run, lines } = pipelineWith({
      'main.nf': `${processOf('FIRST', 'memory 2.GB; output:; stdout')}
        ${processOf('SECOND', 'memory 9.GB; errorStrategy "ignore"; input:; val x')}
        workflow { SECOND(FIRST()) }`,
      'nextflow.config': ROOMY,
      'policy.js': `export default { name: 'policy', setup: () => ({
        beforeSubmit: ({ task }) => (task.name === 'FIRST' ? { resources: { memory: '100 MB' } } : { reject: 'not here.' }),
      }) }`,
    });
    const { code, output } = await run(['--plugin', './policy.js', '--min-memory', '0']);
    expect([code, lines('FIRST.seen'), lines('SECOND.seen')]).toEqual([1, ['100 MB'], []]);
    expect(output).toMatch(/Caused by:\s+allot: .*not here/);
  });
});
