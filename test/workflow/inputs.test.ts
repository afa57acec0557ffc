import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { escapePath, globSync } from 'tinyglobby';
import { describe, expect, test } from 'vitest';
import { filledIn } from '../../src/model/row.ts';
import { digestOfFiles, InputMeasures } from '../../src/workflow/inputs.ts';
import { plugin } from '../support/hosts.ts';
import { projectWith } from '../support/runs.ts';

const projectOf = (tasks, files = {}) => projectWith({ 'j.yaml': { tasks }, ...files });
const ranIn = ({ tasks }) => tasks.filter(({ cached }) => !cached).map(({ name }) => name);
const lastWordsIn = ({ tasks }) => tasks.at(-1).attempts.at(-1).message;

describe.each(['tmp/a.idx', 'tmp/*.idx', 'tmp'])('once the input %s has gone', (input) => {
  async function cleanedUp() {
    const command = 'cat params $(find tmp -type f) > out';
    const project = projectOf(
      [{ name: 'call', inputs: ['params', input], outputs: 'out', command }],
      {
        params: 'old',
        'tmp/a.idx': ' index',
      },
    );
    await project.resume();
    rmSync(project.path('tmp/a.idx'));
    return project;
  }

  test('its task stays completed', async () => {
    const project = await cleanedUp();
    expect([ranIn(await project.resume()), project.read('out')]).toEqual([[], 'old index']);
  });

  test('a change in another stops the resume, until it is back', async () => {
    const project = await cleanedUp();
    writeFileSync(project.path('params'), 'newer');
    await expect(project.resume()).rejects.toThrow(
      `its input params has changed, but its input ${input} has gone`,
    );
    expect([project.read('out'), existsSync(project.path('.allot-kept'))]).toEqual([
      'old index',
      false,
    ]);
    writeFileSync(project.path('tmp/a.idx'), ' again');
    await project.resume();
    expect(project.read('out')).toBe('newer again');
  });

  test('a rerun fails, however often it is tried, and leaves the output', async () => {
    const project = await cleanedUp();
    for (const rerun of [['call'], [], ['call']])
      expect((await project.resume({ rerun })).status).toBe('failed');
    expect(project.read('out')).toBe('old index');
  });
});

test('a task does not run on a glob that was cleaned up, though its dependency has run again', async () => {
  const project = projectOf(
    [
      { name: 'index', outputs: 'index', command: 'touch index' },
      {
        depends_on: 'index',
        inputs: ['index', '*.fq'],
        outputs: 'out',
        command: 'cat *.fq > out || true',
      },
    ],
    { 'a.fq': 'reads' },
  );
  await project.resume();
  rmSync(project.path('a.fq'));
  expect([(await project.resume({ rerun: ['index'] })).status, project.read('out')]).toEqual([
    'failed',
    'reads',
  ]);
});

test("a task's own edit of a dependency's output is no change, and a later one is", async () => {
  const project = projectOf([
    { name: 'make', outputs: 'table', command: 'echo rows > table' },
    {
      name: 'sum',
      depends_on: 'make',
      inputs: 'table',
      command: 'sleep 0.02; echo total >> table',
    },
  ]);
  await project.resume();
  expect([ranIn(await project.resume()), project.read('table')]).toEqual([[], 'rows\ntotal\n']);
  await setTimeout(20);
  writeFileSync(project.path('table'), 'by hand\n');
  expect(ranIn(await project.resume())).toEqual(['sum']);
});

test('a glob that has lost only some of its files has changed', async () => {
  const project = projectOf([{ inputs: 'in/*', command: 'cat in/* > out' }], {
    'in/a': 'a',
    'in/b': 'b',
  });
  await project.resume();
  rmSync(project.path('in/b'));
  await project.resume();
  expect(project.read('out')).toBe('a');
});

test('a retry does not run on a glob whose files the failed attempt consumed', async () => {
  const command = 'find in -type f -exec cat {} + > out; rm -f in/*; [ $ALLOT_ATTEMPT = 2 ]';
  const project = projectOf([{ inputs: 'in/*', outputs: 'out', command }], { 'in/a': 'precious' });
  const onFailure = ({ attempt }) => ({ action: attempt.number < 2 ? 'retry' : 'finish' });
  const result = await project.resume({ plugins: [plugin('once-more', { onFailure })] });
  expect(lastWordsIn(result)).toMatch(/in\/\* had files when the task last started/);
  expect(project.read('out')).toBe('precious');
});

describe('a glob that allot emptied', () => {
  test.each(['data/raw*', '*/raw.fq', 'data/**/{{item}}.*'])(
    'stops its task, in a later run too: %s',
    async (inputs) => {
      const project = projectOf(
        [
          { name: 'trim', outputs: 'data', command: 'mkdir data; touch data/trimmed.fq' },
          { depends_on: 'trim', each: ['raw'], inputs, command: 'touch ran' },
        ],
        { 'data/raw.fq': 'ACGT' },
      );
      for (const dir of ['run', 'run', 'later'].map(project.path))
        expect(lastWordsIn(await project.resume({ dir }))).toMatch(
          /has no files.*\.allot-kept.*data\/raw.fq/,
        );
      expect(existsSync(project.path('ran'))).toBe(false);
    },
  );

  const searching = [
    {
      name: 'search',
      outputs: 'hits',
      command: '[ ! -e broken ]; mkdir hits; [ -e none ] || touch hits/1',
    },
    {
      depends_on: 'search',
      allow_failed: true,
      inputs: 'hits/*',
      outputs: 'n',
      command: 'ls hits | wc -l > n',
    },
  ];

  test.each([
    ['stops a task that goes on after a failure', 'broken', 'failed', '1\n'],
    ['is rightly empty if its maker has completed without those files', 'none', 'completed', '0\n'],
  ])('%s', async (_, file, status, count) => {
    const project = projectOf(searching);
    await project.resume();
    writeFileSync(project.path(file), '');
    const { tasks } = await project.resume({ rerun: ['search'], keepGoing: true });
    expect([tasks[1].status, project.read('n')]).toEqual([status, count]);
  });
});

test.each(['runs/a/x', 'runs/a/.hidden', 'runs/b/x', 'elsewhere/x'])(
  'the folders that a glob matches count in a task with no outputs: %s',
  async (file) => {
    const project = projectOf([{ name: 'sum', inputs: 'runs/*', command: 'true' }], {
      'runs/a/x': '1',
      'elsewhere/x': '1',
    });
    mkdirSync(project.path('runs/b'));
    symlinkSync('../elsewhere', project.path('runs/link'));
    await project.resume();
    expect(ranIn(await project.resume())).toEqual([]);
    writeFileSync(project.path(file), '22');
    expect(ranIn(await project.resume())).toEqual(['sum']);
  },
);

test("allot's own files are no part of a glob", async () => {
  const project = projectOf([{ inputs: '*', command: 'true' }]);
  await project.resume();
  expect(ranIn(await project.resume())).toEqual([]);
});

describe('a journal with one digest for all the inputs', () => {
  /** `counted` is what a release of that time matched. */
  async function stored(task, counted) {
    const files = { 'runs/top': '1', 'runs/a/x': '2', 'runs/a/.hidden': '3', params: '4' };
    const project = projectOf(
      [{ name: 'a', inputs: ['params', 'runs/*'], command: 'touch out', ...task }],
      files,
    );
    await project.resume();
    const old = new InputMeasures(project.dir, 'run').of({
      stage: { inputs: ['params', ...counted] },
    });
    const entries = project.lines('run/journal.jsonl').map((line) => {
      const { inputs, project: _, claims, ...entry } = JSON.parse(line);
      if (inputs) entry.fingerprint.inputs = digestOfFiles(old.files);
      return `${JSON.stringify(entry)}\n`;
    });
    writeFileSync(project.path('run/journal.jsonl'), entries.join(''));
    rmSync(project.path('.allot-outputs'), { recursive: true, force: true });
    return project;
  }

  test.each([
    [{}, ['runs/top']],
    [{ outputs: 'out' }, ['runs/top', 'runs/a/x']],
  ])('runs %j again only for what it recorded', async (task, counted) => {
    const project = await stored(task, counted);
    expect(ranIn(await project.resume())).toEqual([]);
    writeFileSync(project.path('runs/top'), 'newer');
    expect(ranIn(await project.resume())).toEqual(['a']);
  });

  test.each(['params', 'runs'])('keeps a task whose %s has gone', async (path) => {
    const project = await stored({}, ['runs/top']);
    rmSync(project.path(path), { recursive: true });
    expect(ranIn(await project.resume())).toEqual([]);
  });
});

describe('an each glob takes no rows from', () => {
  const up = (outputs, each = '*.txt') => ({
    name: 'up',
    each,
    outputs,
    command: ['install', '-D', '{{item}}', outputs],
  });
  const gather = { depends_on: 'up', outputs: 'all.txt', command: 'touch all.txt' };
  const inGroup = {
    name: 'g',
    resources: { cpus: 1 },
    depends_on: 'between',
    tasks: [{ ...gather, depends_on: undefined }],
  };

  test.each([
    ['its own outputs', { tasks: [up('{{stem}}_up.txt')] }],
    ['outputs with the same stem', { tasks: [up('./{{stem}}.up.txt')] }],
    ['a folder of outputs', { tasks: [up('out/{{stem}}.txt', '**/*.txt')] }],
    ['the folder that its outputs are in', { tasks: [up('sorted/{{stem}}', 's*')] }],
    ['the outputs of a dependent', { tasks: [up('{{stem}}.up'), gather] }],
    [
      'those of a later group',
      {
        tasks: [up('{{stem}}.up'), { name: 'between', depends_on: 'up', command: 'true' }],
        groups: [inGroup],
      },
    ],
    ['them in a cross', { tasks: [up('{{stem}}_{{n}}.txt', { cross: ['*.txt', { n: [1, 2] }] })] }],
    [
      'them in a dependent with the same glob',
      { tasks: [up('{{stem}}_up.txt'), { each: '*.txt', depends_on: 'up', command: 'true' }] },
    ],
    [
      'the outputs of rows whose files they consumed',
      { tasks: [{ each: 's*', outputs: '{{item}}.gz', command: 'gzip $item' }] },
    ],
  ])('%s', async (_, jobspec) => {
    const project = projectWith({ 'j.yaml': jobspec, 's1.txt': 'a', 's2.txt': 'b' });
    expect((await project.resume()).status).toBe('completed');
    expect(ranIn(await project.resume())).toEqual([]);
    writeFileSync(project.path('s3.txt'), 'c');
    const { status, tasks } = await project.resume();
    const items = tasks.flatMap(({ cached, row }) => (row && !cached ? row.item : []));
    expect([status, new Set(items)]).toEqual(['completed', new Set(['s3.txt'])]);
  });
});

test.each([
  [
    'folders that hold their own outputs',
    [{ each: 'in/*', outputs: '{{item}}/out', command: 'touch $item/out' }],
  ],
  [
    'what an earlier task made',
    [
      { name: 'split', outputs: 'in', command: 'mkdir -p in/a in/b' },
      { depends_on: 'split', each: 'in/*', command: 'true' },
    ],
  ],
])('an each glob does take %s', async (_, tasks) => {
  const project = projectOf(tasks, { 'in/a/x': '', 'in/b/x': '' });
  await project.resume();
  expect((await project.resume()).tasks.filter(({ row }) => row)).toHaveLength(2);
});

test('an each glob takes a link to a folder, as it does a folder', async () => {
  const project = projectOf([{ each: './in/*', command: 'true' }], {
    'in/a/x': '',
    'in/c': '',
    'far/x': '',
  });
  symlinkSync('../far', project.path('in/b'));
  expect((await project.resume()).tasks.map(({ row }) => row.item)).toEqual([
    'in/a/',
    'in/b/',
    'in/c',
  ]);
});

test.each([
  'in/{{s}}_*.fq',
  'in/*{{s}}*',
  'in/{{s}}*{{n}}.fq',
  './in/{{s}}_{1,2}*',
  'in/{{{s}},S1}_*',
  '*/{{s}}/*',
  'in/**/{{s}}*.fq',
  'in/{{s}}/*/',
])('the rows that share a search for %s each get what a search of their own gives', (glob) => {
  const samples = ['S1', 'S10', 'S1_1', '[a]', 'a (b)', '.dot', 'x/y', 'é+', '!n'];
  const rows = samples.flatMap((s) => ['1', '2', ''].map((n) => ({ s, n })));
  const names = samples.flatMap((s) => [`${s}_1.fq`, `${s}_2.fq`, `${s}/${s}.fq`, `z${s}.txt`]);
  const { dir } = projectWith(Object.fromEntries(names.map((name) => [join('in', name), ''])));
  const measures = new InputMeasures(dir, 'run');
  const found = rows.map((row) =>
    measures
      .of({ row, stage: { inputs: [glob], rows } })
      .files.map(([path]) => path)
      .sort(),
  );
  const alone = rows.map((row) => {
    const own = filledIn(glob, row, escapePath);
    const matches = globSync(own, { cwd: dir, onlyFiles: false, expandDirectories: false });
    const all = matches.flatMap((path) =>
      path.endsWith('/')
        ? globSync('**', { cwd: join(dir, path), dot: true }).map((inner) => path + inner)
        : path,
    );
    return [...new Set(all)].sort();
  });
  expect(found).toEqual(alone);
  expect(found.flat()).not.toEqual([]);
});

test("a row's glob has the files that its own dependency has just made", async () => {
  const each = Array.from({ length: 12 }, (_, index) => `S${index}`);
  const clutter = Array.from({ length: 2000 }, (_, index) => [`out/other${index}_1`, '']);
  const project = projectOf(
    [
      { name: 'a', each, command: 'printf 123 > out/${item}_1; printf 45 > out/${item}_2' },
      { each, depends_on: 'a', inputs: 'out/{{item}}_*', command: 'true' },
    ],
    Object.fromEntries(clutter),
  );
  const { tasks } = await project.resume();
  expect(tasks.slice(12).map(({ attempts }) => attempts[0].inputSize)).toEqual(Array(12).fill(5));
  expect([ranIn(await project.resume()), readdirSync(project.path('out')).length]).toEqual([
    [],
    2024,
  ]);
});
