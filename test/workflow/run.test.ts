import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { loadJobspec, runWorkflow } from 'allot/node';
import fairShare from 'allot/plugins/fair-share';
import { describe, expect, test } from 'vitest';
import { folderWith, rowsOf } from '../support/cli.ts';
import { mostAtOnce, nodes, plugin } from '../support/hosts.ts';
import { projectWith } from '../support/runs.ts';

async function run(jobspec, options = {}) {
  const folder = folderWith({ 'jobspec.json': jobspec });
  const result = await runWorkflow(loadJobspec(join(folder.dir, 'jobspec.json')), {
    dir: join(folder.dir, 'run'),
    cluster: nodes(1, 2),
    ...options,
  });
  return {
    ...result,
    ...folder,
    statuses: Object.fromEntries(result.tasks.map(({ name, status }) => [name, status])),
  };
}

const deciding = (decide) => ({
  plugins: [plugin('policy', { onFailure: ({ attempt }) => ({ action: decide(attempt) }) })],
});

test("tasks run in the jobspec's folder, after what they depend on, and replicas know their index", async () => {
  const { status, read } = await run({
    tasks: [
      { name: 'merge', depends_on: ['part'], command: 'cat part-* > all' },
      {
        name: 'part',
        replicas: 3,
        command: 'sleep 0.1; echo $ALLOT_REPLICA > part-$ALLOT_REPLICA',
      },
    ],
  });
  expect([status, read('all')]).toEqual(['completed', '0\n1\n2\n']);
});

test.each([
  [
    'ignore',
    'incomplete',
    { bad: 'ignored', slow: 'completed', waiting: 'completed', after: 'skipped' },
  ],
  ['finish', 'failed', { bad: 'failed', slow: 'completed', waiting: 'skipped', after: 'skipped' }],
  [
    'terminate',
    'failed',
    { bad: 'failed', slow: 'cancelled', waiting: 'skipped', after: 'skipped' },
  ],
])('%s leaves the run %s', async (action, status, statuses) => {
  const tasks = [
    { name: 'bad', command: 'exit 1' },
    { name: 'slow', command: `sleep ${action === 'terminate' ? 30 : 1}; test $ALLOT_ATTEMPT = 2` },
    { name: 'waiting', command: 'true' },
    { name: 'after', command: 'true', depends_on: 'bad' },
  ];
  expect(
    await run(
      { tasks },
      deciding(({ task }) => (task.name === 'bad' ? action : 'retry')),
    ),
  ).toMatchObject({ status, statuses });
});

test('of tasks that are ready together, the highest priority starts first', async () => {
  const tasks = [0, 9, 5].map((priority) => ({ priority, command: `echo ${priority} >> log` }));
  expect((await run({ tasks }, { cluster: nodes(1, 1) })).read('log')).toBe('9\n5\n0\n');
});

test('a task that can never fit is refused before what it depends on has run, unless a plugin lowers it', async () => {
  const tasks = [
    { name: 'a', command: 'true' },
    { name: 'b', command: 'true', depends_on: 'a', resources: { cpus: 3 } },
  ];
  expect((await run({ tasks })).tasks).toMatchObject([
    { status: 'skipped' },
    { status: 'failed', error: { code: 'misfit' }, attempts: [{ process: 'b' }] },
  ]);
  const plugins = [plugin('cap', { beforeSubmit: () => ({ resources: { cpus: 1 } }) })];
  expect((await run({ tasks }, { plugins })).status).toBe('completed');
});

test('a rejection that says ignore stops nothing else', async () => {
  const plugins = [
    plugin('gate', {
      beforeSubmit: ({ task }) =>
        task.name === 'a' ? { reject: 'no', action: 'ignore' } : undefined,
    }),
  ];
  const tasks = ['a', 'b'].map((name) => ({ name, command: 'true' }));
  expect(await run({ tasks }, { plugins })).toMatchObject({
    status: 'incomplete',
    statuses: { a: 'ignored', b: 'completed' },
  });
});

test('the run folder has a versioned journal, a trace of the same records, and nothing outside it', async () => {
  const names = ['../../x', '__proto__', '$(touch x)', 'a\tb'];
  const { dir, read, tasks } = await run({
    name: 'odd',
    tasks: names.map((name) => ({ name, command: ['echo', name] })),
  });
  const journal = read('run/journal.jsonl')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect([journal[0], journal.at(-1)]).toMatchObject([
    { type: 'run', version: 1, name: 'odd' },
    { type: 'end', status: 'completed' },
  ]);
  expect(journal.flatMap(({ record }) => record ?? [])).toEqual(
    expect.arrayContaining(tasks.flatMap(({ attempts }) => attempts)),
  );
  expect(rowsOf(read('run/trace.tsv'))).toHaveLength(4);
  expect(tasks.map(({ name }) => name)).toEqual(names);
  expect(read('run/attempts/0001-x/stdout')).toBe('../../x\n');
  expect([readdirSync(dir), statSync(join(dir, 'run/journal.jsonl')).mode & 0o777]).toEqual([
    ['jobspec.json', 'run'],
    0o600,
  ]);
});

describe('groups', () => {
  const whole = (count) => ({ type: 'node', count });

  test('tasks and nested groups stay within the allocation, and one with no resources takes it all', async () => {
    const { tasks, status } = await run(
      {
        tasks: [
          { name: 'other', command: 'sleep 0.5', resources: whole(1) },
          { name: 'last', command: 'true', depends_on: 'outer' },
        ],
        groups: [
          {
            name: 'outer',
            resources: whole(2),
            tasks: [
              { name: 'each', replicas: 4, resources: whole(1), command: 'sleep 0.1' },
              { name: 'all', command: 'true' },
              { group: 'inner' },
            ],
          },
          {
            name: 'inner',
            resources: { cpus: 1 },
            tasks: [{ name: 'nested', replicas: 2, command: 'sleep 0.1' }],
          },
        ],
      },
      { cluster: nodes(4, 2) },
    );
    const records = (name) =>
      tasks.filter((task) => task.name === name).map(({ attempts }) => attempts[0]);
    const inside = ['each', 'all', 'nested'].flatMap(records);
    expect([status, records('all')[0].nodes]).toEqual(['completed', ['node1', 'node2']]);
    expect(new Set(inside.flatMap((record) => record.nodes))).toEqual(new Set(['node1', 'node2']));
    expect([mostAtOnce(records('each')), mostAtOnce(records('nested'))]).toEqual([2, 1]);
    expect(records('last')[0].start).toBeGreaterThanOrEqual(
      Math.max(...inside.map(({ complete }) => complete)),
    );
  });

  test("a local task runs in the group's order and books nothing", async () => {
    const say = (word, more = {}) => ({
      name: word,
      command: `sleep 0.05; echo $WHO ${word} >> log`,
      ...more,
    });
    const group = {
      name: 'g',
      resources: { cpus: 2 },
      attributes: { environment: { WHO: 'g' } },
      tasks: [say('up', { local: true }), say('work'), say('down', { local: true })],
    };
    const { read, tasks } = await run({ groups: [group] });
    expect(read('log')).toBe('g up\ng work\ng down\n');
    expect(tasks.map(({ attempts }) => attempts[0].nodes)).toEqual([[], ['node0'], []]);
  });

  test.each([
    [{ resources: { cpus: 9 } }, { status: 'failed', error: { code: 'misfit' } }],
    [
      { resources: { cpus: 1 }, attributes: { duration: 0.2 } },
      { status: 'cancelled', reason: 'group g ran past its 200ms' },
    ],
  ])('the group %j fails the run', async (group, task) => {
    expect(
      await run({ groups: [{ name: 'g', ...group, tasks: [{ command: 'sleep 30' }] }] }),
    ).toMatchObject({ status: 'failed', tasks: [task] });
  });
});

test("a Flux jobspec's variables reach its command and run.sh, whatever their names", async () => {
  const environment = { 'BASH_FUNC_ml%%': '() { echo "ml $*"; }', 'a.b-c': "it's", PLAIN: '1' };
  const command = ['bash', '-c', '{ ml bwa; printenv a.b-c PLAIN; } >> log'];
  const project = projectWith({
    'j.yaml': {
      version: 1,
      resources: [{ type: 'slot', count: 1, label: 's', with: [{ type: 'core', count: 1 }] }],
      tasks: [{ command, slot: 's', count: { per_slot: 1 } }],
      attributes: { system: { duration: 0, environment } },
    },
  });
  expect((await project.resume()).status).toBe('completed');
  execFileSync(project.path('run/attempts/0001-bash/run.sh'));
  expect(project.read('log')).toBe("ml bwa\nit's\n1\n".repeat(2));
});

test('fair share orders the very first tasks, by what a remembered history shows', async () => {
  const now = Date.now();
  const history = [{ account: 'a', cpus: 1, start: now - 3_600_000, complete: now }];
  const tasks = ['a1', 'a2', 'b1', 'b2'].map((name) => ({
    name,
    account: name[0],
    command: `echo ${name} >> order`,
  }));
  const { read } = await run({ tasks }, { cluster: nodes(1, 1), history, plugins: [fairShare()] });
  expect(read('order')).toBe('b1\nb2\na1\na2\n');
});
