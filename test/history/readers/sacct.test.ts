import { GB, MB } from 'allot';
import { describe, expect, test } from 'vitest';
import { sacct, SACCT_COMMAND } from '../../../src/history/readers/sacct/read.ts';
import { HOUR } from '../../../src/model/units.ts';
import { historyOf, SACCT } from '../../support/histories.ts';

const linesOf = (...lines) => historyOf(`${lines.join('\n')}\n`);
const jobOf = async (...lines) => (await linesOf(...lines)).records[0];
const mapCells = (change, separator = '|') =>
  SACCT.replace(/.+/g, (line) => change(line.split('|')).join(separator));
const [HEADER, ...ROWS] = SACCT.trim().split('\n');

test('steps are folded into their job, whose amounts are those of one node', async () => {
  const { source, records, notes, warnings } = await historyOf(SACCT);
  expect([source, warnings]).toEqual([sacct, []]);
  expect(notes).toEqual(['Read 8 rows of sacct: 3 jobs that ended, with 5 steps.']);
  expect(records).toMatchObject([
    {
      process: 'align_#',
      name: 'align_1 (10)',
      user: 'ann',
      account: 'bio',
      status: 'COMPLETED',
      start: new Date(2025, 0, 6, 10).getTime(),
      realtime: 2 * HOUR,
      time: 24 * HOUR,
      cpus: 8,
      pcpu: 200,
      memory: 16 * GB,
      peakRss: 4 * GB,
    },
    { process: 'align_#', peakRss: 2 * GB },
    { process: 'mpi', nodeCount: 4, cpus: 4, pcpu: 200, memory: 32 * GB, peakRss: 4 * GB },
  ]);
});

test.each([
  ['-p', mapCells((cells) => [...cells, ''])],
  ['--delimiter=;', mapCells((cells) => cells, ';')],
  ['--delimiter=,', mapCells((cells) => cells, ',')],
  ['--delimiter=@', mapCells((cells) => cells, '@')],
  ['--delimiter=^|^ and -p', mapCells((cells) => [...cells, ''], '^|^')],
  ['--delimiter=||', mapCells((cells) => cells, '||')],
  ['tabs', mapCells((cells) => cells, '\t')],
  [
    'a spreadsheet',
    mapCells((cells) => cells.map((one) => (/,/.test(one) ? `"${one}"` : one)), ','),
  ],
  ['padded cells', mapCells((cells) => cells, ' | ')],
  ['other columns first', mapCells((cells) => cells.toReversed())],
  ['Windows line ends', `\uFEFF${SACCT.replaceAll('\n', '\r\n')}`],
  ['the command above it', `$ ${SACCT_COMMAND}\n\n${SACCT}\n`],
  ['no last line break', SACCT.trim()],
  ['sorted rows', [HEADER, ...ROWS.toSorted()].join('\n')],
  ['two outputs that overlap', SACCT + mapCells((cells) => cells.toReversed())],
  ['dates as seconds', SACCT.replace(/2025-[^|]+/g, (date) => Date.parse(date) / 1000)],
])('output with %s gives the same records', async (_, text) => {
  const { records, skipped } = await historyOf(text);
  expect(skipped).toEqual([]);
  expect(records).toEqual((await historyOf(SACCT)).records);
});

describe('requests', () => {
  test.each([
    ['4000Mc', 16_000 * MB],
    ['4Gn', 4 * GB],
    ['8G', 4 * GB],
    ['1.50G', 0.75 * GB],
    ['0n', undefined],
    ['0?', undefined],
  ])('ReqMem of %s, for 8 cpus on 2 nodes, is %s bytes on each', async (given, memory) => {
    const job = await jobOf('JobID|NCPUS|NNodes|ReqMem', `1|8|2|${given}`);
    expect(job).toMatchObject({ memory, cpus: 4 });
  });

  test('what was allocated wins over what was asked for', async () => {
    const job = await jobOf('JobID|ReqCPUS|ReqMem|AllocTRES', '1|1|1G|cpu=64,mem=250G,node=1');
    expect(job).toMatchObject({ cpus: 64, memory: 250 * GB });
  });

  test.each([
    ['AllocTRES', 'gres/gpu:a100=2,gres/gpu=2,gres/gpumem=80G,node=1', 2, 'a100'],
    ['AllocTRES', 'gres/gpu:a40=1,gres/gpu:t4=2', 3, undefined],
    ['AllocTRES', 'gres/gpu=8,node=2', 4, undefined],
    ['AllocTRES', 'cpu=1,gres/gpuutil=90', undefined, undefined],
    ['AllocGRES', 'gpu:v100:2', 2, 'v100'],
  ])('%s of %s is %s GPUs a node', async (column, cell, accelerator, acceleratorType) => {
    const job = await jobOf(`JobID|${column}`, `1|${cell}`);
    expect(job).toMatchObject({ accelerator, acceleratorType });
  });

  test.each([
    ['Timelimit', '2-12:00:00', 60 * HOUR],
    ['Timelimit', '30:00', HOUR / 2],
    ['TimelimitRaw', '120', 2 * HOUR],
    ['Timelimit', 'UNLIMITED', undefined],
    ['Timelimit', 'Partition_Limit', undefined],
  ])('%s of %s is %s ms', async (column, cell, time) => {
    expect((await jobOf(`JobID|${column}`, `1|${cell}`)).time).toBe(time);
  });
});

describe('peaks', () => {
  const peakOf = async (...steps) => {
    const header = 'JobID|ReqMem|Start|End|NTasks|MaxRSS|AveRSS|TRESUsageInTot';
    return (await jobOf(header, '1|10G|100|900||||', ...steps)).peakRss / GB;
  };

  test("a step's tasks are added up, by the best figure that there is", async () => {
    expect(await peakOf('1.0||100|900|4|2G||')).toBe(8);
    expect(await peakOf('1.0||100|900|4|2G|1G|')).toBe(4);
    expect(await peakOf('1.0||100|900|4|2G||cpu=00:01:00,mem=3G')).toBe(3);
  });

  test('steps are added up only where they overlap, and not past the request', async () => {
    expect(await peakOf('1.0||100|500|1|3G||', '1.1||500|900|1|4G||')).toBe(4);
    expect(await peakOf('1.0||100|600|1|3G||', '1.1||500|900|1|4G||')).toBe(7);
    expect(await peakOf('1.0||100|600|1|6G||', '1.1||500|900|1|6G||')).toBe(10);
  });

  test('a peak at the request is put down to the page cache', async () => {
    const { notes } = await historyOf(SACCT.replace('4194304K', '16777000K'));
    expect(notes[1]).toMatch(/^1 job completed with a peak at the request.*page cache/);
  });

  test('without NTasks, a warning says that the peak may be too low', async () => {
    const { warnings } = await historyOf(mapCells((cells) => cells.toSpliced(12, 1)));
    expect(warnings).toEqual([expect.stringMatching(/^1 job used srun.*Add NTasks/)]);
  });

  test('cpu time that was not gathered is unknown, not 0', async () => {
    expect((await jobOf('JobID|Elapsed|TotalCPU', '1|01:00:00|00:00:00')).pcpu).toBeUndefined();
  });
});

test.each([
  ['OUT_OF_MEMORY|0:125', 'OUT_OF_MEMORY|0:125|1G', 'FAILED', 'out-of-memory', undefined],
  ['FAILED|1:0', 'OUT_OF_MEMORY|0:125|1G', 'FAILED', 'out-of-memory', 1],
  ['FAILED|9:0', 'CANCELLED by 0|0:9|2G', 'FAILED', 'out-of-memory', 137],
  ['FAILED|2:0', 'FAILED|2:0|1G', 'FAILED', 'error', 2],
  ['FAILED|0:11', 'FAILED|0:11|1M', 'FAILED', 'error', 139],
  ['TIMEOUT|0:0', 'CANCELLED|0:9|2G', 'FAILED', 'timeout', undefined],
  ['NODE_FAIL|0:0', 'CANCELLED||', 'FAILED', 'node-failure', undefined],
  ['PREEMPTED|0:0', 'CANCELLED|0:15|1M', 'FAILED', 'preempted', undefined],
  ['CANCELLED by 1000|0:0', 'CANCELLED|0:9|1G', 'ABORTED', 'cancelled', undefined],
])(
  'a job that is %s, with a step that is %s, is %s for %s',
  async (job, step, status, cause, exit) => {
    const header = 'JobID|ReqMem|Elapsed|State|ExitCode|MaxRSS';
    const record = await jobOf(header, `1|1G|00:05:00|${job}|`, `1.0||00:05:00|${step}`);
    expect(record).toMatchObject({ status, cause, exit });
  },
);

test.each([
  ['9:0', '02:00:00', 'out-of-memory', 137],
  ['12:0', '07:59:20', 'timeout', 140],
  ['15:0', '07:59:20', 'timeout', 143],
  ['12:0', '02:00:00', 'error', 12],
  ['137:0', '02:00:00', 'out-of-memory', 137],
])('exit %s after %s of 8 hours is %s, with exit %s', async (code, elapsed, cause, exit) => {
  const job = await jobOf(
    'JobID|State|ExitCode|Elapsed|Timelimit',
    `1|FAILED|${code}|${elapsed}|08:00:00`,
  );
  expect(job).toMatchObject({ cause, exit });
});

test('--delimiter=, leaves two lists of resources side by side apart', async () => {
  const job = await jobOf(
    'JobID,JobName,ReqTRES,AllocTRES',
    '1,lr=1,cpu=1,mem=1G,cpu=2,mem=4G,node=1',
  );
  expect(job).toMatchObject({ process: 'lr=#', cpus: 2, memory: 4 * GB });
});

// prettier-ignore
test.each([
  ['are summed over its GPUs', 'gres/gpu=4', [['batch', 0, 900, 150]], 1.5, 8 * GB],
  ['may be 0', 'gres/gpu=4', [['batch', 0, 900, 0]], 0, 8 * GB],
  ['are those of each node', 'gres/gpu=4,node=2', [[0, 100, 900, 300]], 1.5, 4 * GB],
  ['are those of its busiest step', 'gres/gpu=4', [[0, 100, 500, 50], [1, 500, 900, 100]], 1, 8 * GB],
  ['add up over steps that overlap', 'gres/gpu=4', [[0, 100, 900, 50], [1, 100, 900, 100]], 1.5, 16 * GB],
  ['are unknown from the extern step alone', 'gres/gpu=4', [['extern', 100, 900, 0]], undefined, undefined],
  ['are unknown for a slice of a GPU', 'gres/gpu:1g.10gb=1', [['batch', 100, 900, 0]], undefined, undefined],
])("a job's GPU load and memory %s", async (_, tres, steps, busy, memory) => {
  const rows = steps.map(([id, start, end, load]) => `1.${id}|${start}|${end}||gres/gpumem=8G,gres/gpuutil=${load},mem=1G`);
  const job = await jobOf('JobID|Start|End|AllocTRES|TRESUsageInTot', `1|100|900|${tres}|`, ...rows);
  expect([job.busyGpus, job.peakGpuMemory]).toEqual([busy, memory]);
});

test('without JobID, a step that has a time limit is still a step', async () => {
  const peaksOf = async (...rows) =>
    (await linesOf(...rows)).records.map(({ process, peakRss }) => [process, peakRss / GB]);
  const rows = [
    'sim|08:00:00|',
    'batch||1G',
    'solver|03:00:00|50G',
    'next|01:00:00|',
    'run|00:30:00|2G',
  ];
  expect(await peaksOf('JobName|Timelimit|MaxRSS', ...rows)).toEqual([
    ['sim', 50],
    ['next', 2],
  ]);
  expect(
    await peaksOf('JobName|Timelimit|User|MaxRSS', 'sim|08:00:00|ann|', 'run|01:00:00||1G'),
  ).toEqual([['sim', 1]]);
  // A site's own export may have no steps, and the peak on each job.
  expect(await peaksOf('JobName|Timelimit|MaxRSS', 'a|08:00:00|1G', 'b|08:00:00|2G')).toEqual([
    ['a', 1],
    ['b', 2],
  ]);
});

test('output with no id, name or peak is read, and told what it lacks', async () => {
  const { records, warnings } = await linesOf(
    'CPUTimeRAW|ReqCPUS|ReqMem|Timelimit|Partition|State',
    '7200|2|100Mc|02:00:00|main|COMPLETED',
  );
  expect(records).toMatchObject([{ realtime: HOUR, memory: 200 * MB }]);
  expect(warnings[0]).toContain('it has no JobID, JobName, AllocTRES, TotalCPU, MaxRSS.');
});

test('the runs of a requeued job are attempts, and the elements of an array are tasks', async () => {
  const { tasks } = await linesOf(
    'JobID|JobName|State|Submit|Elapsed|MaxRSS',
    '5|fit|NODE_FAIL|100|00:10:00|',
    '5.batch|batch|CANCELLED|100|00:10:00|1G',
    '6_1|fit|FAILED|200|00:01:00|',
    '6_2|fit|COMPLETED|400|00:01:00|',
    '7+0|fit|COMPLETED|500|00:01:00|',
    '5|fit|COMPLETED|700|00:20:00|',
    '5.batch|batch|COMPLETED|700|00:20:00|2G',
  );
  expect(tasks).toMatchObject([
    [
      { tag: '5', attempt: 1, peakRss: GB },
      { tag: '5', attempt: 2, peakRss: 2 * GB },
    ],
    [{ tag: '6_1' }],
    [{ tag: '6_2', attempt: 1 }],
    [{ tag: '7+0' }],
  ]);
});

test('without dates, two runs of a job that ended alike are told apart by their length', async () => {
  const rows = ['1|REQUEUED|00:01:00', '1|REQUEUED|00:02:00', '1|COMPLETED|00:03:00'];
  expect((await linesOf('JobID|State|Elapsed', ...rows)).tasks[0]).toHaveLength(3);
});

test('jobs of two clusters may share an id', async () => {
  const { tasks } = await linesOf('JobID|Cluster|State', '1|a|FAILED', '1|b|FAILED');
  expect(tasks).toHaveLength(2);
});

test('every row is accounted for', async () => {
  const { records, notes, skipped } = await linesOf(
    'JobID|State|Submit|Start|Elapsed',
    '1|RUNNING|10|20|00:01:00',
    '1|COMPLETED|10|20|00:02:00',
    '2_[1-90%4]|PENDING|10|Unknown|00:00:00',
    '3|RUNNING|10|20|00:01:00',
    '3.batch|RUNNING|20|20|00:01:00',
    '4|CANCELLED by 7|10|None|00:00:00',
    '5|REQUEUED|10|20|00:01:00',
    '5|PENDING|80|Unknown|00:00:00',
    '6.batch|COMPLETED|10|20|00:01:00',
    '7|COMPLETED|10|20|7200',
  );
  expect(records).toMatchObject([{ tag: '1', realtime: 120_000 }]);
  expect(notes).toEqual([
    'Read 8 rows of sacct: 1 job that ended, with 0 steps. Left out: 2 jobs pending, 1 job running, 1 job cancelled before a start, 1 job requeued and not yet ended, 1 step of those, 1 repeated row.',
  ]);
  expect(skipped).toMatchObject([
    { line: 11, reason: expect.stringContaining('Elapsed is not a time') },
    { line: 10, reason: 'it is a step, and the row of its job is missing' },
  ]);
});

test.each([
  ['run7_chr12', 'run#_chr#'],
  ['lr0.01', 'lr#'],
  ['nf-WF_BOWTIE2_(sample_1)', 'nf-WF_BOWTIE2'],
  ['a|b', 'a|b'],
  ['a\u001B[Jb', 'a [Jb'],
])('a job named %j is of the process %s', async (name, process) => {
  expect((await jobOf('JobID|JobName|State', `1|${name}|COMPLETED`)).process).toBe(process);
});

test('a submit line may hold bars and line breaks', async () => {
  const { records, skipped } = await linesOf(
    'JobID|JobName|State|SubmitLine|Elapsed',
    '1|a|b|COMPLETED|sbatch -J a|b|00:01:00',
    '2|c|COMPLETED|sbatch --wrap x',
    'y|00:02:00',
  );
  expect(skipped).toEqual([]);
  expect(records).toMatchObject([{ process: 'a|b' }, { realtime: 120_000 }]);
});

test('a last row that is cut short is not read as a smaller size', async () => {
  const cut = await historyOf(SACCT.replace(/1G\n$/, '1'));
  expect(cut.skipped).toMatchObject([{ reason: 'it is cut short' }]);
});

test('without JobID, a row with no user is a step of the job above it', async () => {
  const text = mapCells((cells) => cells.slice(1));
  const figuresOf = ({ records }) =>
    records.map(({ process, memory, peakRss, pcpu }) => [process, memory, peakRss, pcpu]);
  const history = await historyOf(text);
  expect(figuresOf(history)).toEqual(figuresOf(await historyOf(SACCT)));
  expect(history.warnings).toEqual([expect.stringContaining('it has no JobID.')]);

  const damaged = await historyOf(text.replace('mpi|bob|phys|COMPLETED', 'mpi|bob|phys|?'));
  expect(figuresOf(damaged)).toEqual(figuresOf(history).slice(0, 2));
});

test('columns that are missing are named, with the command that gives them', async () => {
  const { warnings } = await linesOf('JobID|JobName|AllocCPUS|State', '1|a|2|COMPLETED');
  expect(warnings[0]).toContain('no Elapsed, Timelimit, AllocTRES, TotalCPU, MaxRSS');
  expect(warnings[0]).toContain(SACCT_COMMAND);
});

test.each([
  ['JobID    JobName\n-------- -------\n1        a_long+\n', 'in columns'],
  ['{"meta": {"Slurm": {"release": "22.05.8"}}, "jobs": []}', 'as JSON'],
  [ROWS.join('\n'), 'without its header'],
  ['JobName|MaxRSS\na|1G\n', 'without JobID'],
  ['ReqCPUS|ReqMem|State\n1|1G|FAILED\n', 'without JobID'],
  [mapCells((cells) => cells, ':'), 'with a --delimiter'],
  [mapCells((cells) => cells, ' '), 'with a --delimiter'],
])('case %# is refused, with the command to run', async (text, why) => {
  await expect(historyOf(text)).rejects.toThrow(new RegExp(`${why}.*\n  sacct -P`));
});
