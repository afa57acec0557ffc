import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GB } from 'allot';
import { expect, test } from 'vitest';
import { HOUR } from '../support/hosts.ts';
import { times, traceText } from '../support/traces.ts';
import { describeOnNextflow, processOf, ROOMY, scriptOf } from './nextflow.ts';

/** The exit of each attempt. SPOT and STUCK would pass the pipeline's own `maxErrors`. */
const EXITS = { HEAP: [1, 0], SPOT: [175, 143, 77, 0], BROKEN: [2, 2], STUCK: [137] };

// The first block would keep its place under the same selector, and the second then override it.
const PIPELINE = `${ROOMY}
process {
    cpus = 4
    time = 8.h
    withName: 'HEAP' { ext.args = '-x' }
    withName: '[A-Z]+' {
        memory = { 8.GB * task.attempt }
        errorStrategy = { task.exitStatus in [77, 137] && task.attempt <= 2 ? 'retry' : 'ignore' }
        maxRetries = 2
        maxErrors = 3
    }
}`;

const SEEN = '${task.cpus} ${task.memory.toBytes()} ${task.time.toMillis()}';
const SCRIPT = scriptOf(
  ...Object.entries(EXITS).map(([name, exits]) => {
    const exit = `exit \${[${exits}][Math.min(task.attempt, ${exits.length}) - 1]}`;
    return processOf(name, '', exit, SEEN);
  }),
);
const TRACE = traceText(
  Object.keys(EXITS).flatMap((process) =>
    times(5, { process, cpus: 4, memory: 8 * GB, time: 8 * HOUR }),
  ),
);

describeOnNextflow((pipelineWith) => {
  test("Nextflow runs the advice as preview says, over the pipeline's own config", async () => {
    const { allot, nextflow, lines, dir } = pipelineWith({
      'nextflow.config': PIPELINE,
      'main.nf': SCRIPT,
      'trace.txt': TRACE,
    });
    const own = ['--nextflow-config', 'nextflow.config'];
    writeFileSync(join(dir, 'advice.config'), (await allot('advise', 'trace.txt', ...own)).stdout);
    expect((await nextflow(['run', 'main.nf', '-c', 'advice.config'])).code).toBe(0);

    const counts = {};
    for (const [name, exits] of Object.entries(EXITS)) {
      const flags = ['--nextflow-config', 'advice.config', '--name', name, '--fail', `${exits}`];
      const attempts = JSON.parse((await allot('preview', ...own, ...flags, '--json')).stdout);
      const previewed = attempts.map(({ cpus, memory, time }) => `${cpus} ${memory} ${time}`);
      expect(lines(`${name}.seen`)).toEqual(previewed);
      counts[name] = previewed.length;
    }
    expect(counts).toEqual({ HEAP: 2, SPOT: 4, BROKEN: 2, STUCK: 4 });
    expect(lines('HEAP.seen')).toEqual([`1 ${1.25 * GB} ${4 * HOUR}`, `4 ${8 * GB} ${8 * HOUR}`]);
  });
});
