import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { plugin } from '../support/hosts.ts';
import { crash, eventually, projectWith, until } from '../support/runs.ts';

const projectOf = (tasks, files = {}) => projectWith({ 'j.yaml': { tasks }, ...files });
const onceMore = plugin('once-more', {
  onFailure: ({ attempt }) => ({ action: attempt.number < 2 ? 'retry' : 'finish' }),
});

/** The text of each copy of a file that was set aside. */
function keptOf({ path, read }, file) {
  const folders = existsSync(path('.allot-kept')) ? readdirSync(path('.allot-kept')) : [];
  return folders
    .map((folder) => join('.allot-kept', folder, file))
    .filter((kept) => existsSync(path(kept)))
    .map((kept) => read(kept));
}

const ranIn = ({ tasks }) =>
  tasks.filter(({ cached }) => !cached).map(({ name, tag = '' }) => name + tag);

test('a task that exits 0 without an output has failed, and keeps the others', async () => {
  const project = projectOf([
    { name: 'a', outputs: ['made', 'typo', 'dangling'], command: 'touch made; ln -s no dangling' },
    { name: 'b', depends_on: 'a', command: 'true' },
  ]);
  expect((await project.resume()).tasks).toMatchObject([
    {
      status: 'failed',
      attempts: [{ exit: 0, message: expect.stringMatching(/without making typo, dangling$/) }],
    },
    { status: 'skipped' },
  ]);
  expect(existsSync(project.path('made'))).toBe(true);
});

test('so has one that did that while no driver lived', async () => {
  const project = projectOf([{ outputs: 'out', command: `touch began; ${until('go')}` }]);
  const driver = project.begin();
  await eventually(() => expect(existsSync(project.path('began'))).toBe(true));
  await crash(driver);
  writeFileSync(project.path('go'), '');
  expect((await project.resume()).tasks[0].attempts).toMatchObject([{ status: 'FAILED' }]);
});

test('a resume makes a missing output again, with what depends on it and nothing else', async () => {
  const each = ['x', 'y'];
  const project = projectOf([
    { name: 'a', each, outputs: '{{item}}.a', command: 'touch $item.a' },
    { name: 'b', each, depends_on: 'a', command: 'true' },
  ]);
  await project.resume();
  rmSync(project.path('y.a'));
  expect((await project.run('--resume', '--dry-run')).stdout).toMatch(/its output y.a is missing/);
  expect(ranIn(await project.resume())).toEqual(['ay', 'by']);
  expect(ranIn(await project.resume())).toEqual([]);
});

test.each(['runs/*', 'runs/*/', './runs/r*', 'runs/**'])(
  'an output is made again after a change in a folder that %s matches',
  async (inputs) => {
    const project = projectOf([{ inputs, outputs: 'out', command: 'cat runs/*/raw > out' }], {
      'runs/r1/raw': 'old',
    });
    await project.resume();
    writeFileSync(project.path('runs/r1/raw'), 'newer');
    expect((await project.resume()).tasks[0].attempts).toMatchObject([{ inputSize: 5 }]);
    expect(project.read('out')).toBe('newer');
  },
);

test('a retry starts without what the killed attempt left, and no link is followed to move it', async () => {
  const command =
    'sleep 0.05; echo $ALLOT_ATTEMPT >> out; mkdir dir; ln -s ../data dir/in; ln -s data link; [ $ALLOT_ATTEMPT = 2 ] || kill -9 $$';
  const project = projectOf([{ outputs: ['out', 'dir', 'link'], command }], { 'data/raw': 'raw' });
  const { status } = await project.resume({ plugins: [onceMore] });
  expect(status).toBe('completed');
  expect([project.read('out'), project.read('data/raw'), keptOf(project, 'out')]).toEqual([
    '2\n',
    'raw',
    ['1\n'],
  ]);
});

describe('nothing is destroyed', () => {
  test('that was there before the first attempt', async () => {
    const project = projectOf([{ outputs: 'out', command: 'echo new >> out' }], { out: 'mine' });
    const warnings = [];
    await project.resume({ resume: false, warn: (warning) => warnings.push(warning) });
    expect([project.read('out'), keptOf(project, 'out')]).toEqual(['new\n', ['mine']]);
    expect(warnings).toEqual([expect.stringMatching(/out is kept as .*\.allot-kept\/.*\/out$/)]);
  });

  test('by a rerun that fails, twice over', async () => {
    const command = '[ ! -e broken ] || { echo half > out; exit 1; }; echo good > out';
    const project = projectOf([{ name: 'a', outputs: 'out', command }]);
    await project.resume();
    writeFileSync(project.path('broken'), '');
    const { tasks } = await project.resume({ rerun: ['a'], plugins: [onceMore] });
    expect([project.read('out'), keptOf(project, 'out')]).toEqual(['half\n', ['good\n', 'half\n']]);
    expect(tasks[0].attempts[1].message).toMatch(/the earlier .*out is kept as/);
  });

  test.each([
    ['moved', 'mv raw out', 'out'],
    ['moved and changed', 'mv raw out; touch out', 'out'],
    ['moved into a folder', 'mkdir -p out/a; mv raw out/a/', 'out/a/raw'],
  ])('that a failed attempt had %s there', async (_, move, file) => {
    const command = `if [ -e raw ]; then ${move}; exit 1; fi; touch out`;
    const project = projectOf([{ outputs: 'out', command }], { raw: 'precious' });
    await project.resume({ plugins: [onceMore] });
    expect(keptOf(project, file)).toEqual(['precious']);
  });

  test.each([
    ['removed', 'rm raw'],
    ['emptied', ': > raw'],
  ])('that is the only copy of an input which the failed attempt %s', async (_, consume) => {
    const command = `sleep 0.05; cat raw > out; ${consume}; exit 1`;
    const project = projectOf([{ inputs: 'raw', outputs: 'out', command }], { raw: 'precious' });
    await project.resume();
    expect(project.read('out')).toBe('precious');
  });

  test('that is the only copy of a folder which a glob of inputs matched', async () => {
    const command = 'sleep 0.05; cat runs/*/raw > out; rm -r runs/*; exit 1';
    const project = projectOf([{ inputs: 'runs/*', outputs: 'out', command }], {
      'runs/1/raw': 'precious',
    });
    await project.resume();
    expect(project.read('out')).toBe('precious');
  });

  test('that is the only copy of a file which an each glob named', async () => {
    const command = 'cat $item > $stem.bam; rm $item; exit 1';
    const project = projectOf([{ each: '*.sam', outputs: '{{stem}}.bam', command }], {
      's.sam': 'precious',
    });
    await project.resume();
    expect(project.read('s.bam')).toBe('precious');
  });

  test('that another task wrote into the folder of one that failed', async () => {
    const project = projectOf([
      { outputs: 'results', command: `mkdir results; ${until('results/stats')}; exit 1` },
      { command: `${until('results')}; echo 42 > stats; mv stats results` },
    ]);
    await project.resume();
    expect(project.read('results/stats')).toBe('42\n');
  });

  test('within a folder that is an output too', async () => {
    const task = { outputs: ['dir/file', 'dir'], command: 'exit 1' };
    const project = projectOf([task], { 'dir/file': 'old' });
    await project.resume();
    expect(keptOf(project, 'dir/file')).toEqual(['old']);
  });

  test('behind a link that a failed attempt put above its output', async () => {
    const command = 'ln -s data dir; echo new > data/out; exit 1';
    const project = projectOf([{ outputs: 'dir/out', command }], { 'data/other': '' });
    await project.resume();
    expect(project.read('data/out')).toBe('new\n');
  });

  test('that appeared while no driver lived', async () => {
    const command = `[ $ALLOT_ATTEMPT = 1 ] || exec touch out; touch began; ${until('go')}; exit 1`;
    const project = projectOf([{ outputs: 'out', command }]);
    const driver = project.begin();
    await eventually(() => expect(existsSync(project.path('began'))).toBe(true));
    await crash(driver);
    for (const file of ['out', 'go']) writeFileSync(project.path(file), 'by hand');
    await project.resume({ plugins: [onceMore] });
    expect(keptOf(project, 'out')).toEqual(['by hand']);
  });

  test('for a task whose input is missing', async () => {
    const project = projectOf([{ inputs: 'gone', outputs: 'out', command: 'true' }], {
      out: 'old',
    });
    await project.resume();
    expect(project.read('out')).toBe('old');
  });
});

test.each([
  [{ outputs: '*.bam' }, /cannot be a glob/],
  [{ outputs: 'a.{bam,bai}' }, /cannot be a glob/],
  [{ outputs: '{{item}}', each: ['*'] }, /cannot be a glob/],
  [{ outputs: '$sample.bam' }, /a literal path/],
  [{ outputs: '{{sample}}' }, /has no each/],
  [{ outputs: 'out/{{b}}', each: [{ a: 1, b: '' }] }, /its b is empty in the row a=1, b=/],
  [{ outputs: 'data/raw', inputs: 'data/raw' }, /is its input data\/raw/],
  [{ outputs: 'data/', inputs: 'data/raw' }, /contains its input/],
  [{ outputs: 'data/new', inputs: 'data' }, /lies in its input/],
  [{ outputs: 'link/raw', inputs: 'data/raw' }, /is its input/],
  [{ outputs: 'data', inputs: 'link/raw' }, /contains its input/],
  [{ outputs: 'link', inputs: 'data/raw' }, /link, a link to .*data, contains its input/],
  [{ outputs: 'deep/../raw', inputs: 'data/raw' }, /is its input/],
  [{ outputs: 'data', inputs: 'link/*.fq' }, /contains its input/],
  [{ outputs: 'data/all.bam', inputs: 'data/*.bam' }, /is matched by its input/],
  [{ outputs: 'same', each: ['x', 'y'] }, /t \(y\): its output same is an output of t \(x\)/],
  [{ outputs: '{{item}}', each: ['o', 'o/x'] }, /lies in an output of t \(o\)/],
  [{ outputs: '{{item}}', each: ['link/new/x', 'data/new'] }, /contains an output of/],
  [{ outputs: 'run' }, /is the run folder/],
  [{ outputs: 'run/journal.jsonl' }, /lies in the run folder/],
  [{ outputs: '.' }, /holds the whole project/],
  [{ outputs: 'new/{{item}}', each: ['..'] }, /holds the whole project/],
  [{ outputs: 'data', cwd: 'data/sub' }, /holds the folder that the task runs in/],
  [{ outputs: 'j.yaml' }, /its output j.yaml is the jobspec/],
  [{ outputs: 'link/s.csv', each: 'data/s.csv' }, /is the sheet data\/s.csv/],
  [{ outputs: 'data', each: 'link/s.csv' }, /contains the sheet link\/s.csv/],
  [{ outputs: '.allot-kept/x' }, /is part of .allot-kept/],
  [{ outputs: 'socket' }, /is no file or folder/],
])('%j is refused before anything runs', async (task, message) => {
  const project = projectOf([{ name: 't', command: 'touch ran', ...task }], {
    'data/raw': 'raw',
    'data/s.csv': 'sample\nliver\n',
  });
  mkdirSync(project.path('data/sub'));
  symlinkSync('data', project.path('link'));
  symlinkSync('data/sub', project.path('deep'));
  execFileSync('mkfifo', [project.path('socket')]);
  await expect(async () => project.resume()).rejects.toThrow(message);
  expect([existsSync(project.path('ran')), project.read('link/raw')]).toEqual([false, 'raw']);
});

test.each([
  ['allot.config.yaml', 'allot.config.yaml', []],
  ['settings', 'settings/mine.yaml', ['--config', 'settings/mine.yaml']],
])('%s is refused, since the config is %s', async (outputs, config, flags) => {
  const project = projectOf([{ outputs, command: 'true' }], { [config]: {} });
  expect((await project.run(...flags)).stderr).toContain(`the config ${config}.`);
  expect(project.read(config)).toBe('{}');
});

test('a link that an earlier task makes is seen when the attempt starts', async () => {
  const project = projectOf(
    [
      { name: 'a', command: 'ln -s data out; mkdir in; ln -s ../data/raw in/raw' },
      { depends_on: 'a', inputs: 'in', outputs: 'out/raw', command: 'true' },
    ],
    { 'data/raw': 'raw' },
  );
  expect((await project.resume()).tasks[1].attempts[0].message).toMatch(/is its input in\/raw/);
  expect(project.read('data/raw')).toBe('raw');
});

test('a task may make its output as a link to its input, and be run again', async () => {
  const task = { name: 'a', inputs: 'raw', outputs: 'out', command: 'ln -s raw out' };
  const project = projectOf([task], { raw: 'raw' });
  await project.resume();
  expect((await project.resume({ rerun: ['a'] })).status).toBe('completed');
  expect(project.read('out')).toBe('raw');
});

test.each([
  ['a row', (genome) => ({ name: 'index', each: [genome], command: 'echo $item > built' })],
  ['a task', (name) => ({ name, outputs: 'built', command: `echo ${name} > built` })],
])(
  '%s that comes back runs again, if another may have written over its result',
  async (_, taskFor) => {
    const project = projectOf([]);
    for (const genome of ['hg19', 'hg38', 'hg19']) {
      writeFileSync(project.path('j.yaml'), JSON.stringify({ tasks: [taskFor(genome)] }));
      await project.resume();
    }
    expect(project.read('built')).toBe('hg19\n');
  },
);

describe('--rerun', () => {
  const each = [
    { id: 'x', lane: 1 },
    { id: 'y', lane: 2 },
  ];
  const tasks = [
    { name: 'a', each, command: 'true' },
    { name: 'b', each, depends_on: 'a', command: 'true' },
  ];

  test.each([
    ['b', ['bx', 'by']],
    ['x', ['ax', 'bx']],
    ['a (y)', ['ay', 'by']],
    ['b (*', ['bx', 'by']],
    ['lane=2', ['ay', 'by']],
  ])('%s runs %j', async (pattern, ran) => {
    const project = projectOf(tasks);
    await project.resume();
    expect(ranIn(await project.resume({ rerun: [pattern] }))).toEqual(ran);
  });

  test('still happens if the run is interrupted first', async () => {
    const project = projectOf(tasks);
    await project.resume();
    await project.resume({ rerun: ['y'], signal: AbortSignal.abort() });
    expect(ranIn(await project.resume())).toEqual(['ay', 'by']);
  });

  test('needs a task to name and a run to resume, and the last run is named', async () => {
    const project = projectOf(tasks);
    await expect(project.resume({ rerun: ['b'] })).rejects.toThrow(/exists, and .* holds none/);
    await project.resume();
    await expect(project.resume({ rerun: ['B'] })).rejects.toThrow(/no task .* Did you mean "b"/);
    await expect(project.resume({ rerun: ['b'], resume: false })).rejects.toThrow(/Add --resume/);
    await project.allot('run', 'j.yaml');
    expect((await project.allot('run', 'j.yaml', '--resume', '--rerun', 'b')).stderr).toContain(
      `--dir allot-runs/${readdirSync(project.path('allot-runs'))[0]}\n`,
    );
  });
});
