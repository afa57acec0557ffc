import { join } from 'node:path';
import { createCluster, MB, readJobspec } from 'allot';
import { runWorkflow } from 'allot/node';
import { describe, expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';

const read = (text) => readJobspec(text, { file: 'j.yaml' });

describe('the next-generation dialect', () => {
  const FULL = `
version: 1
resources:
  big:
    type: node
    replicas: 2
    requires: { io.archspec: { cpu.target: amd64 } }
    with: { type: cores, count: 4 }
    attributes: { duration: 300, cwd: /data, environment: { A: one, B: two } }
tasks:
  - name: first
    resources: big
    labels: process_low
    attributes: { environment: { B: 1.10 } }
    command: [sleep, 010, true]
  - depends_on: first
    replicas: 2
    resources: { memory: 100 MB, accelerator: { count: 1, type: a100 } }
    command: echo hi
`;

  test('resolves resources, attributes and replicas, and keeps values as typed', () => {
    const { tasks, stages } = read(FULL);
    expect(tasks[0]).toEqual({
      id: 'first',
      name: 'first',
      labels: ['process_low'],
      command: ['sleep', '010', 'true'],
      shape: {
        type: 'node',
        replicas: 2,
        requires: [{ name: 'io.archspec', field: 'cpu.target', match: 'amd64' }],
        with: [{ type: 'core', count: 4 }],
      },
      resources: { time: 300_000 },
      env: { A: 'one', B: '1.10' },
      cwd: '/data',
    });
    expect(tasks.slice(1)).toMatchObject(
      ['0', '1'].map((tag) => ({
        name: 'task-2',
        tag,
        env: { ALLOT_REPLICA: tag },
        resources: { memory: 100 * MB },
      })),
    );
    expect(stages.map(({ dependsOn }) => dependsOn)).toEqual([[], [0]]);
  });

  test('a BOM, CRLF and CR change nothing, and JSON is read too', () => {
    expect(read(`\uFEFF${FULL.replaceAll('\n', '\r\n')}`)).toEqual(read(FULL));
    expect(read(FULL.replaceAll('\n', '\r'))).toEqual(read(FULL));
    expect(read('\uFEFF{\n\t"tasks": [{ "command": "true" }]\n}')).toEqual(
      read('tasks: [{ command: "true" }]'),
    );
  });

  test('a|b gives alternatives, whether shapes or flat amounts', () => {
    const { shape } = read(
      'resources: { a: { type: node }, b: { cpus: 2 } }\ntasks: [{ command: x, resources: a | b }]',
    ).tasks[0];
    expect(shape).toMatchObject([
      { type: 'node' },
      { type: 'node', with: [{ type: 'core', count: 2 }] },
    ]);
  });

  test('a dependency across groups becomes one between them, and a local task keeps the order', () => {
    const { stages } = read(`
tasks: [{ name: outside, command: x }]
groups:
  - name: g
    resources: { cpus: 1 }
    tasks:
      - { command: x }
      - { command: x, depends_on: outside }
      - { command: x, local: true }
      - { command: x }
`);
    expect(stages.map(({ name, dependsOn }) => [name, dependsOn])).toEqual([
      ['outside', []],
      ['g', [0]],
    ]);
    expect(stages[1].stages.map(({ dependsOn }) => dependsOn)).toEqual([[], [], [0, 1], [2]]);
  });

  test.each([
    [
      'tasks:\n  - name: a\n    comand: x',
      'j.yaml:3: tasks[0].comand: unknown key. Did you mean "command"?',
    ],
    [
      'tasks:\n  - command: x\n    resources:\n      memory: 4',
      'j.yaml:4: tasks[0].resources.memory: 4 would be 4 bytes. Add a unit, as in "4 GB".',
    ],
    [
      'tasks:\n  - command: x\n    resources: { cpus: -1 }',
      'j.yaml:3: tasks[0].resources.cpus: must be at least 0.001, not -1.',
    ],
    [
      'tasks:\n  - command: x\n    resources: { time: 30 }',
      'j.yaml:3: tasks[0].resources.time: 30 would be 30ms. Add a unit, as in "30m" or "30h".',
    ],
    [
      'resources: { big: {} }\ntasks:\n  - { command: x, resources: bgi }',
      'j.yaml:3: tasks[0].resources: nothing is defined under the name "bgi". Did you mean "big"?',
    ],
    [
      'tasks:\n  - { name: align, command: x }\n  - { command: x, depends_on: [algn] }',
      'j.yaml:3: tasks[1].depends_on[0]: no task or group is named "algn". Did you mean "align"?',
    ],
    [
      'tasks:\n  - { name: a, command: x, depends_on: b }\n  - { name: b, command: x, depends_on: a }',
      'j.yaml:2: tasks[0].depends_on: these wait for each other in a cycle: a → b → a. Remove one dependency.',
    ],
    [
      'tasks:\n  - { name: a, command: x, depends_on: a }',
      'j.yaml:2: tasks[0].depends_on[0]: this makes a cycle: "a" would wait for itself.',
    ],
    [
      'tasks:\n  - { name: a, command: x }\n  - { name: a, command: y }',
      'j.yaml:3: tasks[1].name: two tasks are named "a". Rename one, or give each a tag.',
    ],
    ['tasks:\n  - name: a', 'j.yaml:2: tasks[0]: needs a command, or the name of a group.'],
    [
      'tasks:\n  - command: x\n    resources: { type: node, with: { type: core }, cpus: 2 }',
      'j.yaml:3: tasks[0].resources: cpus is given both as a flat amount and in the shape. Keep one.',
    ],
    [
      'groups:\n  - name: g\n    resources: { cpus: 1 }\n    tasks: [{ group: g }]',
      'j.yaml:4: groups[0].tasks[0].group: this makes a cycle: "g" would hold itself.',
    ],
    [
      'groups:\n  - name: g\n    tasks: [{ command: x }]',
      'j.yaml:2: groups[0]: needs resources, which it holds for its tasks.',
    ],
    [
      'tasks:\n  - command: x\n    replicas: 1000000000000',
      'j.yaml:3: tasks[0].replicas: must be at most 1000000, not 1000000000000.',
    ],
    ['tasks:\n\t- command: x', /^j.yaml:2: this is not valid YAML or JSON: Tabs/],
    [
      '```yaml\ntasks: [{ command: x }]\n```',
      'j.yaml:1: this is not valid YAML or JSON: it has a Markdown fence.',
    ],
    [
      'tasks:\n  - name:\u00A0a\n    command: x',
      'j.yaml:2: this is not valid YAML or JSON: it has a no-break space.',
    ],
    ['tasks: [{ command: x, replicas: "2" }]', 'must be a number. Remove the quotes from "2".'],
    ['version: 1', 'j.yaml:1: tasks: there is nothing to run. Add a task with a command.'],
  ])('%j is refused', (text, message) => {
    expect(() => read(text)).toThrow(message);
  });
});

test('a shape that is nested without end is refused', () => {
  const resources = `${'{ "type": "a", "with": '.repeat(3000)}[]${'}'.repeat(3000)}`;
  expect(() => read(`{ "tasks": [{ "command": "x", "resources": ${resources} }] }`)).toThrow(
    'is nested too deeply.',
  );
});

describe("Flux's dialect", () => {
  const flux = (resources, system = {}) =>
    JSON.stringify({
      version: 1,
      resources,
      tasks: [{ command: ['app'], slot: 's', count: { per_slot: 1 } }],
      attributes: { system },
    });
  const slot = (count, ...inside) => ({ type: 'slot', count, label: 's', with: inside });

  test('system attributes become the task', () => {
    const system = {
      duration: 1.5,
      cwd: '/x',
      queue: 'debug',
      environment: { A: 'b' },
      job: { name: 'sim' },
    };
    expect(read(flux([slot(2, { type: 'core', count: 1 })], system)).tasks).toEqual([
      {
        id: 'task-1',
        name: 'sim',
        command: ['app'],
        shape: { with: [{ type: 'slot', count: 2, with: [{ type: 'core', count: 1 }] }] },
        resources: { time: 1500 },
        queue: 'debug',
        cwd: '/x',
        env: { A: 'b' },
      },
    ]);
  });

  test.each([
    [{ properties: ['ssd'] }, ['n0', 'n1']],
    [{ properties: ['^ssd'] }, ['n2', 'n3']],
    [{ hostlist: ['n[1-2]'] }, ['n1', 'n2']],
    [
      { or: [{ ranks: ['0', 3] }, { properties: ['ssd'], hostlist: ['n1,n2'] }] },
      ['n0', 'n1', 'n3'],
    ],
    [{ not: [{ and: [{ properties: ['ssd'] }, { ranks: ['1-3'] }] }] }, ['n0', 'n2', 'n3']],
    [{ or: [] }, ['n0', 'n1', 'n2', 'n3']],
    [{ not: [] }, undefined],
  ])('the constraint %j allows %j', (constraints, names) => {
    const cluster = createCluster({
      resources: [
        { type: 'node', names: 'n[0-1]', attributes: { ssd: true }, with: { type: 'core' } },
        { type: 'node', names: 'n[2-3]', with: { type: 'core' } },
      ],
    });
    const { shape } = read(flux([slot('1+', { type: 'core', count: 1 })], { constraints }))
      .tasks[0];
    expect(cluster.allocate(shape)?.nodes).toEqual(names);
  });

  test('a null variable is unset', () => {
    const environment = { KEPT: 'a', GONE: null };
    const [task] = read(flux([slot(1, { type: 'core', count: 1 })], { environment })).tasks;
    expect([task.command.slice(0, 4), task.env]).toEqual([
      ['env', '-u', 'GONE', '--'],
      { KEPT: 'a' },
    ]);
  });

  test('one that waits for other jobs is read, but not run', async () => {
    const dependencies = [{ scheme: 'afterok', value: '7' }];
    const jobspec = read(flux([slot(1, { type: 'core', count: 1 })], { dependencies }));
    const dir = join(folderWith({}).dir, 'run');
    await expect(runWorkflow(jobspec, { dir })).rejects.toThrow(/dependencies: allot cannot wait/);
  });

  test('a unit that Fluxion would ignore is warned of', () => {
    expect(read(flux([slot(1, { type: 'memory', count: 512, unit: 'MB' })])).warnings).toEqual([
      'j.yaml:1: resources[0].with[0].unit: as in Fluxion, the count is taken as GB, not MB.',
    ]);
  });
});
