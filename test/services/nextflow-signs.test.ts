// How an attempt's end is read inside a real Nextflow. The kills and the lost node are stand-ins, and the JVM is real.
import { GB } from 'allot';
import { expect, test } from 'vitest';
import { describeOnNextflow, needing, processOf, ROOMY, scriptOf } from './nextflow.ts';

const HOG = `public class Hog { public static void main(String[] args) {
  byte[] held = new byte[100 << 20]; System.out.println("variants"); } }`;

/** It marks its first task as Nextflow's handler for Kubernetes marks one whose node has gone. */
const LOSING = `import nextflow.executor.local.*
import nextflow.processor.*
class Losing extends LocalExecutor {
    boolean hasLost
    TaskHandler createTaskHandler(TaskRun task) { new Handler(task, this) }
    static void register() { nextflow.Global.session.executorFactory.executorsMap.put('losing', Losing) }
    static class Handler extends LocalTaskHandler {
        Handler(TaskRun task, LocalExecutor executor) { super(task, executor) }
        boolean checkIfCompleted() {
            boolean done = super.checkIfCompleted()
            if (done && !task.processor.executor.hasLost) {
                task.processor.executor.hasLost = task.aborted = true
                task.error = new nextflow.exception.NodeTerminationException('The node has gone')
            }
            return done
        }
    }
}`;

/** Runs a container's command here. Its count of kills is one that the wrapper cannot read. */
const DOCKER = `#!/bin/bash
[ "$1" = run ] || exit 0
while [ "$1" != image ]; do shift; done
shift; exec "$@"`;

const LEARNT = ['JVM', 'HANGS', 'UNCOUNTED', 'ROUNDED'];
const HISTORY = [
  'task_id\thash\tname\tstatus\texit\trealtime\tmemory\tpeak_rss',
  ...Array.from({ length: 20 * LEARNT.length }, (_, at) => {
    const name = LEARNT[at % LEARNT.length];
    return `${at + 1}\taa/${at}\t${name} (${at})\tCOMPLETED\t0\t10m\t16 GB\t${1700 + at} MB`;
  }),
].join('\n');

const COUNTING = `beforeScript 'export ALLOT_KILL_COUNT=.kills && echo oom_kill 0 > .kills'`;

describeOnNextflow((pipelineWith) => {
  test('learn hears of a failure that exits 0 or hangs, and a lost node loses no task', async () => {
    const java = "java -Xmx${task.memory.giga * 10}m -XX:+UseSerialGC '${projectDir}/Hog.java'";
    const { run, lines, records } = pipelineWith({
      'main.nf': scriptOf(
        processOf(
          'JVM',
          "memory 16.GB; publishDir 'out', mode: 'copy'; output:; path 'calls'",
          `${java} | sort > calls`,
        ),
        processOf(
          'HANGS',
          `memory 16.GB; time 15.s; ${COUNTING}`,
          '[ ${task.memory.giga} -gt 3 ] || { echo oom_kill 1 > .kills; sleep 600; }',
        ),
        processOf('ROUNDED', 'memory 16.GB'),
        processOf(
          'FOLLOWS',
          'memory 1.GB; cpus { task.memory.giga }',
          needing(2),
          '${task.memory} ${task.cpus}',
        ),
        processOf('LOST', "executor 'losing'; memory 1.GB"),
        processOf(
          'UNCOUNTED',
          "memory 16.GB; container 'image'; beforeScript \"export ALLOT_KILL_COUNT=none PATH='${projectDir}/tools':\\$PATH\"",
        ),
      ).replace('JVM()', 'Losing.register()\nJVM()'),
      'nextflow.config': `${ROOMY}docker.enabled = true`,
      'lib/Losing.groovy': LOSING,
      'tools/docker': DOCKER,
      'Hog.java': HOG,
      'earlier.txt': HISTORY,
    });
    const { code, output } = await run(['--plugin', 'learn', '--history', 'earlier.txt']);
    expect({ code, output }).toMatchObject({ code: 0 });
    expect(lines('out/calls')).toEqual(['variants']);
    expect(records('JVM')).toMatchObject([
      { status: 'FAILED', exit: 0, cause: 'out-of-memory', memory: 3 * GB },
      { status: 'COMPLETED', memory: 16 * GB },
    ]);
    expect(records('HANGS')[0]).toMatchObject({ cause: 'out-of-memory' });
    expect(lines('ROUNDED.seen')).toEqual(['3 GB']);
    expect(lines('FOLLOWS.seen')).toEqual(['1 GB 1', '2 GB 2']);
    expect(records('FOLLOWS').at(-1).cpus).toBe(2);
    expect(records('LOST')).toMatchObject([{ cause: 'preempted' }, { status: 'COMPLETED' }]);
    expect(lines('UNCOUNTED.seen')).toEqual(['16 GB']);
    expect(output).toContain('UNCOUNTED runs where kills for lack of memory are not counted');
  });
});
