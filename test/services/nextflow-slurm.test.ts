// A real Nextflow on a real Slurm.
import { GB } from 'allot';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { describeOnNextflow, hangingOnce, processOf, scriptOf, WATCHDOG } from './nextflow.ts';
import { startSlurm } from './slurm.ts';

const POLICY = `export default { name: 'policy', setup: () => ({
  beforeSubmit({ task: { name, tag } }) {
    if (name === 'SIZED') return { resources: { cpus: 2, memory: '1500 MB', time: '7m' }, queue: 'long' };
    if (name === 'GPU') return { resources: { accelerator: 1 }, executorOptions: { slurm: { args: ['--comment=a "b" c'] } } };
    if (name.startsWith('STUCK')) return { resources: { time: '5h' } };
    if (name === 'STATED') return { resources: { memory: '1 GB' } };
    if (name !== 'MEMBER') return undefined;
    return { resources: { cpus: tag === '2' ? 2 : 1, memory: tag + ' GB' }, queue: tag === '4' ? 'long' : 'main' };
  },
  beforeStart: ({ task }) => (task.tag === '5' ? { reject: 'not this one.', action: 'ignore' } : undefined),
}) }`;

const GIVEN = '\\$SLURM_CPUS_ON_NODE \\$SLURM_MEM_PER_NODE \\$SLURM_JOB_PARTITION';

let slurm;
beforeAll(async () => void (slurm = await startSlurm()));
afterAll(() => slurm?.close());

describeOnNextflow((pipelineWith) => {
  test('sizes reach sbatch, a timeout grows time, a stop cancels a job, and an array gives no member too little', async () => {
    const limit = '\\$(squeue -h -j \\$SLURM_JOB_ID -o %l)';
    const member = `\${x} \${task.cpus} \${task.memory.toMega()} ${GIVEN} \\$SLURM_ARRAY_JOB_ID`;
    const { run, lines, records } = pipelineWith(
      {
        'main.nf': scriptOf(
          processOf('SIZED', 'memory 1.GB; time 5.m', '', `${GIVEN} ${limit}`),
          processOf('SLOW', 'time 1.m', '[ ${task.time.toMinutes()} -gt 1 ] || sleep 300', limit),
          processOf('HANGS', 'memory 1.GB', hangingOnce('HANGS')),
          processOf(
            'GPU',
            "clusterOptions '--nice=1'",
            '',
            "\\$(squeue -h -j \\$SLURM_JOB_ID -o '%b %k')",
          ),
          processOf(
            'STATED',
            "memory 2.GB; clusterOptions '--mem=3G'",
            '',
            `\${task.memory} ${GIVEN}`,
          ),
          processOf(
            'KILLED',
            'array 2; memory 50.MB; input:; val x',
            'python3 -c \'import time; held = b"x" * 70_000_000; time.sleep(5)\'',
          ),
          processOf('STUCK', 'time 9.m', '', limit),
          processOf('STUCK_ARRAY', 'array 2; time 9.m; input:; val x', '', '${task.time}'),
          processOf('MEMBER', 'array 5; tag "${x}"; memory 1.GB; input:; val x', '', member),
        )
          .replace('STUCK_ARRAY()', 'STUCK_ARRAY(channel.of(1, 2))')
          .replace('KILLED()', 'KILLED(channel.of(1, 2))')
          .replace('MEMBER()', 'MEMBER(channel.of(1, 2, 3, 4, 5))'),
        'nextflow.config':
          "process.executor = 'slurm'\nexecutor { pollInterval = '1s'\nqueueStatInterval = '2s'\nexitReadTimeout = '5s' }",
        'policy.js': POLICY,
        'watchdog.js': WATCHDOG,
      },
      slurm.env,
    );
    const plugins = ['./policy.js', './watchdog.js', 'retry', 'scale'].flatMap((name) => [
      '--plugin',
      name,
    ]);
    // Nextflow's script for an array breaks on a space in the path, which the test's folder has.
    expect(await run(plugins, '-work-dir', `${slurm.dir}/work`)).toMatchObject({ code: 0 });
    expect(lines('SIZED.seen')).toEqual(['2 2048 long 7:00']);
    expect(lines('SLOW.seen')).toEqual(['1:00', '2:00']);
    expect(records('SLOW')).toMatchObject([{ cause: 'timeout' }, { status: 'COMPLETED' }]);
    expect(records('HANGS')).toMatchObject([{ message: 'it hangs' }, { status: 'COMPLETED' }]);
    // The partition allows an hour, and Slurm accepts a longer job all the same.
    expect([lines('STUCK.seen'), lines('STUCK_ARRAY.seen')]).toEqual([['9:00'], ['9m', '9m']]);
    expect(records('STUCK')[0]).toMatchObject({
      cause: 'submit-error',
      message: expect.stringContaining('PartitionTimeLimit'),
    });
    expect(lines('GPU.seen')).toEqual([expect.stringMatching(/gpu:1 a "b" c$/)]);
    expect([lines('STATED.seen'), records('STATED')[0].memory]).toEqual([
      ['2 GB 1 3072 main'],
      3 * GB,
    ]);
    expect(new Set(records('KILLED').map(({ cause, status }) => cause ?? status))).toEqual(
      new Set(['out-of-memory', 'COMPLETED']),
    );

    const members = lines('MEMBER.seen').sort();
    expect(members.map((line) => line.replace(/ \d+$/, ''))).toEqual([
      '1 1 1024 2 5120 main',
      '2 2 2048 2 5120 main',
      '3 1 3072 2 5120 main',
      '4 1 4096 1 4096 long',
    ]);
    expect(new Set(members.map((line) => line.split(' ').at(-1))).size).toBe(2);
    expect(records('MEMBER').find(({ tag }) => tag === '1').memory).toBe(5 * GB);
  });
});
