import { GB } from 'allot';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { folderWith } from '../../support/cli.ts';
import { actionsOf, pluginOn } from '../../support/nextflow.ts';

const CONFIG = `process {
  cpus = { task.attempt }; memory = { 2.GB * task.attempt }; time = 4.h
  errorStrategy = 'retry'
  withLabel: single { cpus = 1 }
  withLabel: big { cpus = 8; memory = { 16.GB * task.attempt } }
  withLabel: slow { time = 20.h }
}
profiles {
  small { process.resourceLimits = [cpus: 1, memory: 200.MB] }
  lenient { process.errorStrategy = { task.attempt < 2 ? 'retry' : 'ignore' } }
}`;

const traceOf = (...rows) =>
  [
    'process status exit attempt cpus memory time realtime peak_rss'.split(' '),
    ...rows.map(([name, cpus, memory, time, peak = '1 GB', attempt = 1]) => [
      name,
      'COMPLETED',
      0,
      attempt,
      cpus,
      memory,
      time,
      '1h',
      peak,
    ]),
  ]
    .map((cells) => `${cells.join('\t')}\n`)
    .join('');

test('run obeys a config and its profiles', async () => {
  const { allot } = folderWith({
    'nextflow.config': CONFIG,
    'jobs.yaml': { tasks: [{ name: 'a', labels: ['big'], command: 'exit 3' }] },
  });
  const flags = ['--nextflow-config', 'nextflow.config', '--profile', 'small,lenient', '--json'];
  const { json } = await allot('run', 'jobs.yaml', ...flags);
  expect(json.tasks[0].attempts).toMatchObject([
    { cpus: 1, memory: 200 * 2 ** 20, errorAction: 'RETRY' },
    { cpus: 1, memory: 200 * 2 ** 20, errorAction: 'IGNORE' },
  ]);
});

test.each([
  [['--nextflow-config', 'bad.config'], 'error: bad.config:2: "GB" is not expected here.\n'],
  [['--profile', 'a'], expect.stringContaining('Give --nextflow-config')],
])('preview %j is bad input', async (flags, stderr) => {
  const { allot } = folderWith({ 'bad.config': '\nprocess.memory = 4 GB' });
  expect(await allot('preview', ...flags)).toMatchObject({ code: 2, stderr });
});

test('check prints once a mistake that many processes share', async () => {
  const { allot } = folderWith({
    'nextflow.config': "process { withName: 'A|B|C|D|E|F' { memory = { task.disk.size() } } }",
  });
  const { code, stdout } = await allot('check', '--nextflow-config', 'nextflow.config');
  expect(code).toBe(1);
  expect(stdout.match(/^plugin-failed: .*nextflow.config:1: `task.disk.size\(\)`/gm)).toHaveLength(
    1,
  );
  expect(stdout).toContain('The same for 5 more: task B, task C, task D, task E, task F.');
});

test('replay infers the labels that are clear, and prints a file that takes the rest', async () => {
  const files = {
    'nextflow.config': CONFIG,
    'trace.tsv': traceOf(
      ['WF:ALIGN', 8, '16 GB', '4h'],
      ['WF:SORT', 8, '16 GB', '20h'],
      ['WF:WAIT', 1, '2 GB', '20h'],
      ['WF:WAIT', 1, '4 GB', '20h', '3 GB', 2],
      ['WF:COUNT', 1, '2 GB', '4h'],
      ['odd (one)', 3, '5 GB', '4h'],
    ),
  };
  const replay = async (more, ...flags) =>
    (
      await folderWith({ ...files, ...more }).allot(
        'replay',
        'trace.tsv',
        '--nextflow-config',
        'nextflow.config',
        '--json',
        ...flags,
      )
    ).json;

  const { notes, policies } = await replay({});
  expect(notes).toContain(
    'Labels assumed: big for 1 process, big and slow for 1 process, slow for 1 process.',
  );
  // WAIT's memory came from the plain setting, so it grows on its retry.
  expect(policies[0].total).toMatchObject({ failedAttempts: 1, lostTasks: 0 });
  const [, ...blanks] = notes.find((note) => note.includes('--labels')).split('\n');
  expect(blanks).toEqual([
    '  "WF:COUNT": # 1 cpu, 2 GB, 4h: [] or [single]',
    String.raw`  "odd \\(one\\)": # 3 cpus, 5 GB, 4h`,
  ]);

  const filled = [blanks[0].replace(': #', ': [] #'), blanks[1].replace(': #', ': big #')].join(
    '\n',
  );
  const again = await replay({ 'labels.yaml': filled }, '--labels', 'labels.yaml');
  expect(again.notes.filter((note) => /label/i.test(note))).toEqual([
    'Labels assumed: big for 2 processes, big and slow for 1 process, slow for 1 process, none for 1 process.',
  ]);
});

test('advice gives its amounts, and survives two exits of 137 over a config with no strategy', async () => {
  const names = ['WF:ALIGN', "it's $odd (x|y) && \\Q"];
  const rows = names.flatMap((name) =>
    ['3 GB', '4 GB'].map((peak) => [name, 8, '64 GB', '20h', peak]),
  );
  const { allot } = folderWith({ 'trace.tsv': traceOf(...rows) });
  const [{ stdout }, { json }] = await Promise.all([
    allot('advise', 'trace.tsv'),
    allot('advise', 'trace.tsv', '--json'),
  ]);
  const files = { own: 'process { withLabel: big { memory = 64.GB } }', advice: stdout };
  const plugins = [pluginOn(files, { config: ['own', 'advice'] })];

  expect(json.processes.map(({ process }) => process)).toEqual(names);
  for (const { process: name, cpus = 1, memory, time } of json.processes) {
    const result = await simulate({ name, labels: ['big'], outcomes: [137, 137, 0] }, { plugins });
    expect(actionsOf(result)).toEqual(['RETRY', 'RETRY', 'DONE']);
    expect(memory[0]).toBeLessThan(64 * GB);
    expect(result.attempts).toMatchObject(
      [0, 1, 2].map((i) => ({
        cpus,
        memory: memory[i] ?? memory.at(-1),
        time: time[i] ?? time.at(-1),
      })),
    );
  }
});
