import { appendFileSync, cpSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readJobspec } from 'allot';
import { loadJobspec } from 'allot/node';
import { describe, expect, test } from 'vitest';
import { formatRow } from '../../src/model/row.ts';
import { ROOT } from '../support/cli.ts';
import { projectWith, until } from '../support/runs.ts';
import { HOSTILE_SHEET, HOSTILE_TASKS, HOSTILE_VALUES } from '../support/sheets.ts';

function load(task, files = {}) {
  const { path } = projectWith({
    'j.yaml': { tasks: [{ name: 't', each: 's.csv', command: 'true', ...task }] },
    ...files,
  });
  return loadJobspec(path('j.yaml'));
}

const sheet = (text) =>
  load({}, { 's.csv': text }).tasks.map(({ id, tag, env }) => [id, tag, env.sample, env.note]);

describe('a sheet', () => {
  test.each([
    ['a BOM, CRLF and empty rows', '\uFEFFsample,note\r\n\r\na,"x, y"\r\n,\r\n007,\r\n\r\n'],
    ['semicolons', 'sample;note\na;x, y\n007;\n;\n'],
    ['tabs', 'sample\tnote\na\tx, y\n007\t\n'],
    ['every cell quoted, and no last newline', '"sample","note"\n"a","x, y"\n"007",""'],
    ['spaces around cells', 'sample , note\na , "x, y"\n007 , \n'],
    ['a title', 'Samples, batch 2;;\n;;\nsample;note;\na;x, y;\n007;;\n'],
    ["Excel's hint", 'sep=;\nsample;note\na;x, y\n007;\n'],
    ['a header in capitals', 'SAMPLE,Note\na,"x, y"\n007,\n'],
    ['a Markdown fence', '```csv\nsample,note\na,"x, y"\n007,\n```\n'],
    [
      'comments',
      '# from the lab, on "Monday\nsample,note\n#\na,"x, y"\n# b is gone, sadly\n007,\n',
    ],
    ['CR alone', 'sample,note\ra,"x, y"\r007,\r'],
  ])('with %s gives the same tasks as a clean one', (_, text) => {
    const clean = sheet('sample,note\na,"x, y"\n007,\n');
    expect(clean.map((cells) => cells.slice(1))).toEqual([
      ['a', 'a', 'x, y'],
      ['007', '007', ''],
    ]);
    expect(sheet(text)).toEqual(clean);
  });

  test.each([
    ['a,b\n1,"2\n3"\n4,5\n1,"2\n3"', /s.csv:5: this is the same as line 2/],
    ['id,PATH\n1,2', /s.csv:1: the column "PATH" would replace the variable PATH/],
    ['HOME\n1', /the column "HOME" would replace/],
    ['a,b\n,2', /s.csv:2: its a is empty, but the first column is the tag/],
    ['SRR1\nSRR22\n', /s.csv:1: this looks like a row. Add a line above it/],
    ['a,A\n1,2', /two columns are named "A"/],
    [',a,b\n1,2,3', /column 1 needs a name/],
    ['a,b\n1,2\n3\n4,5', /s.csv:3: this row has 1 cell, and the header 2/],
    [
      'a,b\n1,2\n3,4,5\n6,7',
      /s.csv:3: this row has 3 cells, and the header 2. Quote a value that holds ","/,
    ],
    ['a,b\n1,2\n3,"4\n5,6', /s.csv:3: a quote on this row is not closed/],
    ['liver,500\nlung,60', /s.csv:1: this looks like a row.*columns: .*header: 1/],
    [',sample\n0,a\n1,b', /s.csv:1: column 1 needs a name.*index=False/],
    ['a,b\n', /there are no rows/],
    ['\n', /this is empty/],
    ['a\0,\0b\0', /not UTF-8 text/],
  ])('%j is refused', (text, message) => {
    expect(() => sheet(text)).toThrow(message);
  });

  test.each([
    ['a valid header like a row', 'lab,group1\na,group2\n', '$lab', {}, ['lab=a, group1=group2']],
    ['an unused header', 'id,group1\na,group2\n', '', {}, ['id=a, group1=group2']],
    [
      'columns named',
      'liver;1\nlung;2',
      '',
      { columns: ['s', 'n'] },
      ['s=liver, n=1', 's=lung, n=2'],
    ],
    ['a header named', 'x,y\nS1,1\nS2,2', '', { header: 2 }, ['S1=S2, _1=2']],
    ['one column with ;', 'clade\na;b\nc;d\n', '$clade', {}, ['clade=a;b', 'clade=c;d']],
    ['one column and empty ones', 'id;\na;\n', '', {}, ['id=a']],
    ['a title of one word', 'Batch\na;b\nc;d\n', '$b', {}, ['a=c, b=d'], /as a title/],
    ['a colour', 'id\n#fff\nred', '', {}, ['id=#fff', 'id=red']],
    ['a row commented out', '#id\n#lung\na', '', { comment: '#', header: 1 }, ['id=a']],
    ['a # within quotes', 'id\n"a\n# b"\n', '', {}, ['id=a\n# b']],
  ])('with %s is read rightly', (_, text, used, settings, rows, warning?) => {
    const { stages, warnings } = load(
      { each: { sheet: 's.csv', ...settings }, command: `echo ${used}` },
      { 's.csv': text },
    );
    expect(stages[0].rows.map(formatRow)).toEqual(rows);
    expect(warnings).toEqual(warning ? [expect.stringMatching(warning)] : []);
  });

  test('keeps the letters of accented headers, and the ids and variables that runs have stored', () => {
    const { tasks, sheets } = load(
      { command: ['echo', '{{Nom échantillon}}', '{{grosse}}', '{{名前}}'] },
      { 's.csv': 'Nom échantillon,Größe,名前\na,2,x\n' },
    );
    expect(sheets).toEqual([
      { path: 's.csv', rows: 1, columns: ['Nom échantillon', 'Größe', '名前'] },
    ]);
    expect(tasks[0]).toMatchObject({
      command: ['echo', 'a', '2', 'x'],
      env: { nom_echantillon: 'a', Grosse: '2', Nom_chantillon: 'a', Gr_e: '2' },
    });
    const idWith = (header) =>
      load({ each: { sheet: 's.csv', header: 1 } }, { 's.csv': `${header}\na\n` }).tasks[0].id;
    expect(idWith('Nom échantillon')).toBe(idWith('Nom_chantillon'));
  });

  test('past the limit is refused, and not cut', () => {
    expect(() => sheet(`sample\n${'a\n'.repeat(2_000_200)}`)).toThrow(/more rows than the limit/);
  });

  test('is described as the run starts', async () => {
    const project = projectWith({
      'j.yaml': { tasks: [{ each: 's.csv', command: 'true' }] },
      's.csv': 'sample,reads\na,1\nb,2\n',
    });
    expect((await project.run('--dry-run')).stderr).toBe('s.csv: 2 rows of sample, reads\n');
  });

  test('keeps its values as text, in variables and in arguments', async () => {
    const project = projectWith({ 'j.yaml': { tasks: HOSTILE_TASKS }, 's.csv': HOSTILE_SHEET });
    expect((await project.resume()).status).toBe('completed');
    HOSTILE_VALUES.forEach((value, id) =>
      expect([project.read(`${id}.env`), project.read(`${id}.arg`)]).toEqual([value, `<${value}>`]),
    );
    expect(existsSync(project.path('x'))).toBe(false);
  });
});

test('each also takes a list of values, a list of maps, or a glob', () => {
  const of = (each) =>
    load({ each, command: ['echo', '{{ item }}'] }, { 'in/b.fq.gz': '', 'in/a.fq.gz': '' }).tasks;
  expect(of(['x', 2])).toMatchObject([{ tag: 'x', command: ['echo', 'x'] }, { tag: '2' }]);
  expect(
    of([
      { n: 1, item: 'p' },
      { n: 1, item: 'q' },
    ]),
  ).toMatchObject([
    { tag: '1', env: { item: 'p' } },
    { tag: '1', env: { item: 'q' } },
  ]);
  expect(of('in/*.gz').map(({ env }) => env)).toEqual([
    { item: 'in/a.fq.gz', stem: 'a' },
    { item: 'in/b.fq.gz', stem: 'b' },
  ]);
  expect(
    readJobspec('tasks: [{ each: [1.10, 007], command: x }]').tasks.map(({ tag }) => tag),
  ).toEqual(['1.10', '007']);
});

test.each([
  [
    { each: ['a'], command: 'echo {{item}}' },
    /command: \{\{item\}\} is filled in only in a list command, inputs, outputs, image and tag. In a script, write "\$item"/,
  ],
  [
    { each: ['a'], inputs: '{{itme}}.txt' },
    /inputs: there is no column "itme". Did you mean "item"/,
  ],
  [{ each: ['a', 'b', 'a'] }, /each\[2\]: this is the same as item 1/],
  [{ each: 'none/*.fq' }, /no file matches this/],
  [{ each: 'none.csv' }, /none.csv: there is no such file/],
])('%j is refused', (task, message) => {
  expect(() => load(task)).toThrow(message);
});

test('tasks with the same each are linked row by row, and a merge is told which rows got through', async () => {
  const each = [
    { id: 'slow', lane: 1 },
    { id: 'bad', lane: 'a\tb' },
    { id: 'quick', lane: 2 },
  ];
  const tasks = [
    { name: 'a', each, command: `case $id in slow) ${until('quick.done')};; bad) exit 1;; esac` },
    { name: 'b', each: each.toReversed(), depends_on: 'a', command: 'touch $id.done' },
    {
      name: 'merge',
      depends_on: 'b',
      allow_failed: true,
      command: 'cp "$ALLOT_SUCCEEDED" good; cp "$ALLOT_FAILED" bad',
    },
    { name: 'strict', depends_on: 'b', command: 'true' },
  ];
  const project = projectWith({ 'j.yaml': { tasks } });
  const result = await project.resume({ keepGoing: true });
  expect(result.tasks.filter(({ status }) => status === 'skipped')).toMatchObject([
    { name: 'b', tag: 'bad', reason: 'a (bad) failed' },
    { name: 'strict' },
  ]);
  expect([project.read('good'), project.read('bad')]).toEqual([
    'b\tquick\t2\nb\tslow\t1\n',
    'b\tbad\ta\\tb\n',
  ]);
});

test('inputs are measured once the dependencies have ended, and one that is missing fails its task alone', async () => {
  const tasks = [
    {
      name: 'make',
      command: 'mkdir -p d/e; printf 12345 > "[a].1"; printf 1 > a.1; printf 12 > d/e/f',
    },
    {
      name: 'use',
      each: ['[a]', 'none'],
      depends_on: 'make',
      inputs: ['{{item}}.1', '{{item}}.*', 'd'],
      command: 'true',
    },
  ];
  const {
    tasks: [, found, missing],
  } = await projectWith({ 'j.yaml': { tasks } }).resume({ keepGoing: true });
  expect(found.attempts).toMatchObject([{ status: 'COMPLETED', inputSize: 12 }]);
  expect(missing.attempts[0].message).toMatch(/its input .*none.1 does not exist/);
});

test('in the example, sorting the sheet runs nothing again, and a new or changed row only itself and the merge', async () => {
  const project = projectWith({});
  cpSync(join(ROOT, 'examples/samples'), project.dir, { recursive: true });
  rmSync(project.path('results'), { recursive: true, force: true });
  cpSync(project.path('jobspec.yaml'), project.path('j.yaml'));
  const ran = async () =>
    (await project.resume()).tasks
      .filter(({ cached }) => !cached)
      .map(({ name, tag = '', status }) => `${name} ${tag} ${status}`);
  expect(await ran()).toHaveLength(10);

  const [header, ...rows] = project.lines('samples.csv');
  writeFileSync(project.path('samples.csv'), `${[header, ...rows.sort()].join('\r\n')}\r\n`);
  expect(await ran()).toEqual([]);
  appendFileSync(project.path('samples.csv'), 'skin,500,0.4\n');
  expect(await ran()).toEqual([
    'simulate skin completed',
    'filter skin completed',
    'count skin completed',
    'merge  completed',
  ]);
  expect(project.lines('results/gc.tsv').map((line) => line.split('\t')[0])).toEqual([
    'kidney',
    'liver',
    'lung',
    'skin',
  ]);

  writeFileSync(
    project.path('samples.csv'),
    project.read('samples.csv').replace('skin,500', 'skin,600'),
  );
  expect((await project.run('--resume', '--dry-run')).stdout).toMatch(
    /^run {4}simulate \(skin\): .*because its row changed\n(.*\n){3}Dry run: 13 tasks, 4 to run, 9 done already.\n$/,
  );
});

test('a row that is changed and changed back runs each time', async () => {
  const project = projectWith({
    'j.yaml': { tasks: [{ each: 's.csv', command: 'echo $v >> log' }] },
  });
  for (const value of [1, 2, 1, 1]) {
    writeFileSync(project.path('s.csv'), `sample,v\na,${value}\n`);
    await project.resume();
  }
  expect(project.lines('log')).toEqual(['1', '2', '1']);
});
