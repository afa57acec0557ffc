import { writeFileSync } from 'node:fs';
import { readJobspec } from 'allot';
import { expect, test } from 'vitest';
import { projectWith, until } from '../support/runs.ts';

const read = (...tasks) =>
  readJobspec(JSON.stringify({ tasks: tasks.map((task) => ({ command: 'x', ...task })) }));
const samples = { name: 'sort', each: [{ sample: 'a' }, { sample: 'b' }] };
const calls = { name: 'call', each: { cross: [samples.each, { region: [1, 2] }] } };

test('cross gives every combination, and a tag with columns leaves the id as written', () => {
  expect(read(calls).tasks.map(({ tag }) => tag)).toEqual(['a 1', 'a 2', 'b 1', 'b 2']);
  expect(read({ ...calls, tag: '{{region}}/{{sample}}' }).tasks[1]).toMatchObject({
    tag: '2/a',
    id: expect.stringMatching(/^call \(\{\{region\}\}\/\{\{sample\}\}\) \w{16}$/),
    env: { sample: 'a', region: '2' },
  });
});

test('a cross of too many rows is refused', () => {
  const many = Array.from({ length: 200 }, (_, index) => index);
  expect(() => read({ each: { cross: [{ a: many }, { b: many }, { c: many }] } })).toThrow(
    /1000000 tasks at most/,
  );
});

test.each([
  [{ each: { cross: [['a'], ['b']] } }, /cross\[1\]: an earlier source has the column "item" too/],
  [{ each: { cros: [] } }, /Did you mean "cross"/],
  [{ ...calls, tag: '{{regoin}}' }, /tag: there is no column "regoin"/],
  [{ ...calls, depends_on: { task: 'sort', by: 'region' } }, /"sort" has no column "region"/],
  [{ depends_on: { task: 'sort', by: 'sample' } }, /has no each/],
  [{ ...calls, depends_on: ['sort', { task: 'sort', by: 'sample' }] }, /listed twice/],
  [
    { each: [{ sample: 'A' }, { sample: 'b' }], depends_on: { task: 'sort', by: 'sample' } },
    /depends_on\[0\]: the row sample=A .* no row of "sort" with the same sample.*optional: true/,
  ],
  [{ ...calls, depends_on: { task: 'sort', optional: true } }, /needs the columns in by/],
  [
    { ...calls, command: 'x $smaple' },
    /nothing sets \$smaple. Did you mean \$sample.*\$\{smaple\?\}/,
  ],
  [{ ...calls, command: 'x "${REGION}"' }, /\$REGION. Did you mean \$region/],
  [{ each: [{ Größe: 1 }], command: 'x $Größe' }, /Did you mean \$Grosse/],
])('%j is refused', (task, message) => {
  expect(() => read(samples, task)).toThrow(message);
});

test.each([
  [{ ...calls, depends_on: 'sort' }, /every row of "call" waits for every row.*by: sample/],
  [{ ...calls, depends_on: { task: 'sort', by: [] } }],
  [{ ...samples, name: 'same', depends_on: 'sort' }],
  [{ each: [{ sample: 'c' }], depends_on: { task: 'sort', by: 'sample', optional: true } }],
  [
    { ...calls, command: 'source site.sh; x $samples' },
    /nothing sets \$samples. Did you mean \$sample/,
  ],
  [{ ...calls, command: "Rscript -e 'table$samples'" }, /nothing sets \$samples/],
  [{ ...calls, command: "perl <<'END'\nprint $regions\nEND" }, /nothing sets \$regions/],
  [{ ...calls, command: 'x ${samples?} ${REGION:-eu}' }],
  [{ each: [{ random: 1, group: 2 }], command: 'x $RANDOM $GROUPS' }],
  [{ ...calls, command: 'samples=1; for regions in a; do x $samples $regions $other; done' }],
])('%j is warned of as %s', (task, warning?) => {
  expect(read(samples, task).warnings).toEqual(warning ? [expect.stringMatching(warning)] : []);
});

test('with by, a task waits only for the rows that agree, and is told of those', async () => {
  const tasks = [
    { ...samples, command: `[ $sample = b ] || { ${until('b.tsv')}; }` },
    { ...calls, depends_on: { task: 'sort', by: 'sample' }, command: 'true' },
    {
      ...samples,
      name: 'gather',
      depends_on: { task: 'call', by: 'sample' },
      command: 'cp "$ALLOT_SUCCEEDED" $sample.tsv',
    },
  ];
  const project = projectWith({ 'j.yaml': { tasks } });
  expect((await project.resume()).status).toBe('completed');
  expect(project.lines('a.tsv')).toEqual(['call\ta\t1', 'call\ta\t2']);
});

test('tasks that wait for the same rows share one list, and one with no partner gets an empty one', async () => {
  const each = ['a', 'b', 'c', 'd'].map((sample, at) => ({ sample, batch: at % 2 }));
  const tasks = [
    { name: 'qc', each, command: 'true' },
    {
      name: 'norm',
      each: [...each, { sample: 'e', batch: 7 }],
      depends_on: { task: 'qc', by: 'batch', optional: true },
      command: 'echo "$ALLOT_SUCCEEDED" > $sample.path; cut -f2 "$ALLOT_SUCCEEDED" > $sample.list',
    },
  ];
  const project = projectWith({ 'j.yaml': { tasks } });
  expect((await project.resume()).status).toBe('completed');
  const filesOf = (ending) =>
    'abcde'.split('').map((sample) => project.read(`${sample}.${ending}`));
  expect(filesOf('list')).toEqual(['a\nc\n', 'b\nd\n', 'a\nc\n', 'b\nd\n', '']);
  expect(new Set(filesOf('path')).size).toBe(3);
});

test('before runs first, in the same shell, and limit_threads is no reason to run again', async () => {
  const jobspec = {
    before: 'export A=top',
    tasks: [
      { before: 'f() { echo "$@" >> log; }', command: 'f $A ${OMP_NUM_THREADS-unset}' },
      { depends_on: 'task-1', command: ['sh', '-c', 'echo $A "$0" >> log', '$(x) *'] },
    ],
  };
  const project = projectWith({ 'j.yaml': jobspec }, undefined, { OMP_NUM_THREADS: '64' });
  await project.run();
  const added = { depends_on: 'task-2', resources: { cpus: 3 }, env: { MKL_NUM_THREADS: 1 } };
  const command = 'echo $OMP_NUM_THREADS $MKL_NUM_THREADS >> log';
  const tasks = [...jobspec.tasks, { ...added, command }];
  writeFileSync(project.path('j.yaml'), JSON.stringify({ ...jobspec, limit_threads: true, tasks }));
  await project.run('--resume');
  expect(project.lines('log')).toEqual(['top 64', 'top $(x) *', '3 1']);
});
