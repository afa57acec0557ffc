// A real Nextflow sizes a task when its executor has room, and measures it without Nextflow's metrics.
import { GB, MB } from 'allot';
import { expect, test } from 'vitest';
import { describeOnNextflow, processOf, ROOMY, scriptOf } from './nextflow.ts';

/** Lowers a process once one of its tasks has ended. It defers all of PATIENT until one of MANY has. */
const LEARNER = `const ended = new Set();
export default { name: 'learner', setup: () => ({
  beforeSubmit({ task: { name } }) {
    if (name === 'WHOLE') return { resources: { memory: '64 GB' } };
    if (name === 'ALTERED' || ended.has(name)) return { resources: { memory: '1 GB' } };
  },
  beforeAcquire: ({ task }) => (task.name === 'PATIENT' && !ended.has('MANY') ? { defer: 200, reason: 'MANY' } : undefined),
  onTrace: ({ process }) => void ended.add(process),
}) }`;

/** The local executor can lose a task's share of the machine, by a race. */
const LOSING_COUNT = `class Count { static String lose() {
  def monitor = nextflow.Global.session.executorFactory.executors.values().first().monitor.monitor
  monitor.@availMemory -= 1024
  return 'true' } }`;

/** Each of so many processes holds so many MB, of its own or of their parent's, for so many seconds. */
const HOLD = `#!/usr/bin/env python3
import os, sys, time
workers, own, shared, seconds = map(int, sys.argv[1:])
common = b'x' * (shared << 20)
ready, tell = os.pipe()
go, release = os.pipe()
for _ in range(workers):
    if not os.fork():
        held = b'x' * (own << 20)
        os.write(tell, b'.')
        os.read(go, 1)
        os._exit(0)
for _ in range(workers): os.read(ready, 1)
time.sleep(seconds)
os.write(release, b'.' * workers)
for _ in range(workers): os.wait()
`;

describeOnNextflow((pipelineWith) => {
  test('a task is sized when there is room for it, and measured with its shared pages once', async () => {
    const over = (name, directives, script) =>
      processOf(name, `${directives}; input:; val x; output:; val x`, script);
    const processes = [
      over('PATIENT', 'memory 1.GB'),
      over('MANY', 'memory 8.GB; fair true'),
      over('FORKED', 'memory 8.GB; maxForks 1'),
      over('HEAVY', 'memory 40.GB'),
      over('ALTERED', 'memory 8.GB', 'true ${System.nanoTime()}'),
      'process WHOLE {\nmemory 1.GB\ninput:\nval all\nscript:\nCount.lose()\n}',
      processOf('SHARING', '', 'hold 4 0 200 3'),
      processOf('WORKERS', 'scratch true', 'hold 4 60 0 3'),
      processOf('SPIKE', '', 'sleep 3; hold 1 200 0 0'),
      processOf('BURST', '', 'sleep 3; hold 4 40 0 0'),
      processOf(
        'STRICT',
        `beforeScript 'set -ef -o pipefail;IFS=,'; errorStrategy 'ignore'`,
        'hold 1 100 0 3; echo why >&2; exit 7',
      ),
    ];
    const { run, lines, records } = pipelineWith({
      'main.nf': scriptOf(...processes)
        .replace(
          'MANY()',
          "MANY(channel.of(1..12)).collect().view { all -> 'order ' + all.join(' ') }",
        )
        .replace('WHOLE()', 'WHOLE(MANY.out.collect())')
        .replace('ALTERED()', 'ALTERED(1)')
        .replace(/(PATIENT|FORKED|HEAVY)\(\)/g, '$1(channel.of(1..4))'),
      'nextflow.config': `${ROOMY}executor.queueSize = 3`,
      'lib/Count.groovy': LOSING_COUNT,
      'bin/hold': HOLD,
      'learner.js': LEARNER,
    });
    const { code, output } = await run(['--plugin', './learner.js']);
    expect({ code, output }).toMatchObject({ code: 0 });

    const inFull = (name) => lines(`${name}.seen`).filter((size) => size !== '1 GB').length;
    expect(['MANY', 'PATIENT'].map((name) => lines(`${name}.seen`).length)).toEqual([12, 4]);
    expect(inFull('MANY')).toBeGreaterThan(0);
    expect(inFull('MANY')).toBeLessThanOrEqual(3);
    expect(records('MANY').filter(({ memory }) => memory > GB)).toHaveLength(inFull('MANY'));
    expect([inFull('FORKED'), inFull('HEAVY')]).toEqual([1, 1]);
    expect(output).toContain('order 1 2 3 4 5 6 7 8 9 10 11 12');
    expect(records('ALTERED')[0].reasons.at(-1).reason).toContain('differs each time');
    expect(records('WHOLE')).toMatchObject([{ status: 'COMPLETED', memory: 64 * GB }]);

    const peakOf = (name) => records(name)[0].peakRss / MB;
    const least = { SHARING: 200, WORKERS: 240, SPIKE: 200, BURST: 160, STRICT: 100 };
    for (const name in least) expect(peakOf(name), name).toBeGreaterThan(least[name]);
    for (const name of ['SHARING', 'WORKERS', 'SPIKE'])
      expect(peakOf(name), name).toBeLessThan(2 * least[name]);
    expect(records('STRICT')).toMatchObject([
      { exit: 7, message: 'why', pcpu: expect.any(Number), rchar: expect.any(Number) },
    ]);
  });
});
