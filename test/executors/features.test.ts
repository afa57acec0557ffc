import { readFileSync, writeFileSync } from 'node:fs';
import { defineExecutor, loadJobspec } from 'allot/node';
import retry from 'allot/plugins/retry';
import sage from 'allot/plugins/sage';
import tower from 'allot/plugins/tower';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { nodes, plugin } from '../support/hosts.ts';
import { projectWith } from '../support/runs.ts';

const HOSTNAME = { field: 'hostname', match: 'node0' };
const imaging = (image) => plugin('images', { beforeSubmit: () => ({ image }) });

/** A project on an executor whose jobs succeed at once. `run` writes the jobspec, and resumes. */
function pretending(members = {}) {
  const project = projectWith({});
  const [started, warnings, runIds] = [[], [], []];
  const executorWith = (more, name = 'mine') =>
    defineExecutor({
      name,
      taskOptions: z.object({ account: z.string(), pod: z.json() }).partial(),
      setup: (_, { runId }) => ({
        start: async (attempt) => (started.push(attempt), {}),
        adopt: async () => undefined,
        ...(runIds.push(runId), members),
        ...more,
      }),
    })();
  const run = (tasks, options = {}, top = {}) => {
    const named = [tasks].flat().map((task) => ({ name: 'a', command: 'true', ...task }));
    writeFileSync(project.path('j.yaml'), JSON.stringify({ ...top, tasks: named }));
    const warn = (message) => /no run to resume/.test(message) || warnings.push(message);
    return project.resume({ cluster: {}, executor: executorWith(), warn, ...options });
  };
  const reruns = async (...args) => !(await run(...args)).tasks[0].cached;
  return { ...project, run, reruns, executorWith, started, warnings, runIds };
}

describe('on resuming', () => {
  test('a new image runs a task again, with its dependents, and each record names its own', async () => {
    const { run, started, entries } = pretending({ supports: ['image'] });
    const tasks = (image) => [
      { image, variant: 'v' },
      { name: 'b', depends_on: 'a' },
      { name: 'c' },
    ];
    for (const image of ['tool:1', 'tool:1', 'tool:2', undefined]) await run(tasks(image));
    expect(started.map(({ task }) => task.name).join('')).toBe('acbabab');
    const records = entries('record').filter(({ record }) => record.process === 'a');
    expect(records.map(({ record }) => [record.image, record.variant])).toEqual([
      ['tool:1', 'v'],
      ['tool:2', 'v'],
      [undefined, 'v'],
    ]);
  });

  test("so does a new image from a plugin, or from the executor's own, which hears of one run only", async () => {
    const { reruns, executorWith } = pretending({ supports: ['image'] });
    const byPlugin = (image) => reruns({}, { plugins: [imaging(image)] });
    expect([await byPlugin('a:1'), await byPlugin('a:1'), await byPlugin('a:2')]).toEqual([
      true,
      false,
      true,
    ]);

    const closes = [];
    const byExecutor = (image) => {
      const own = plugin('own', {
        beforeSubmit: () => ({ image }),
        onClose: () => void closes.push(image),
      });
      return reruns({}, { executor: executorWith({ plugins: [own], maxJobs: 2 }) });
    };
    expect([await byExecutor('a:2'), await byExecutor('a:3'), closes.length]).toEqual([
      false,
      true,
      2,
    ]);
  });

  test('an image that a plugin chose after a failure is no change, nor is a refusal now', async () => {
    const start = async ({ number }) => ({ exitCode: number === 1 ? 1 : 0 });
    const { reruns } = pretending({ supports: ['image'], start });
    const byAttempt = plugin('p', { beforeSubmit: ({ number }) => ({ image: `a:${number}` }) });
    const refusing = plugin('p', { beforeSubmit: () => ({ reject: 'closed' }) });
    const under = (one) => reruns({}, { plugins: [retry(), one] });
    expect([await under(byAttempt), await under(byAttempt), await under(refusing)]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("options count, but for neutral ones, another executor's, and the order of keys", async () => {
    const { reruns, executorWith } = pretending({ neutralOptions: ['account'] });
    const given = (mine, more, options) => reruns({ executorOptions: { mine, ...more } }, options);
    expect(await reruns({})).toBe(true);
    expect(await given({ account: 'red' }, { slurm: { before: 'x' } })).toBe(false);
    expect(await given({ pod: { a: 1, b: [1, 2] } })).toBe(true);
    expect(await given({ account: 'blue', pod: { b: [1, 2], a: 1 } })).toBe(false);
    expect(await given({ pod: { a: 1, b: [2, 1] } })).toBe(true);
    const elsewhere = { executor: executorWith({}, 'other') };
    expect(await given({ pod: { a: 1, b: [2, 1] } }, { other: { pod: 1 } }, elsewhere)).toBe(false);
  });

  test('what an older journal did not record is no change', async () => {
    const { reruns, path } = pretending({ supports: ['image'] });
    await reruns({});
    const journal = readFileSync(path('run/journal.jsonl'), 'utf8');
    const older = journal.replace(',"image":"","options":""', '');
    expect(older).not.toBe(journal);
    writeFileSync(path('run/journal.jsonl'), older);
    expect(await reruns({ image: 'a:1', executorOptions: { mine: { pod: 1 } } })).toBe(false);
  });

  test('the executor is told the id that the run began with', async () => {
    const { run, runIds, entries } = pretending();
    await run({});
    await run({});
    expect(runIds).toEqual([entries('run')[0].id, entries('run')[0].id]);
  });
});

describe('what would be ignored', () => {
  const slurm = { executor: 'slurm', slurm: { fit: false } };
  const local = { executor: 'local', cluster: nodes(1, 4, '4 GB') };
  const shape = { type: 'node', requires: HOSTNAME, with: { type: 'core' } };

  test.each([
    [{ image: 'a:1' }, {}, '"mine" would ignore the image a:1'],
    [{ image: 'a:1' }, local, '"local" would ignore the image a:1'],
    [{ image: 'a:1' }, slurm, '"slurm" would ignore the image a:1'],
    [{ requires: [HOSTNAME] }, {}, 'it requires hostname = node0, which the executor "mine"'],
    [{ shape }, {}, 'it requires hostname = node0'],
    [{ local: true, image: 'a:1' }, {}, 'its image would be ignored, since a local task'],
    [{ local: true, requires: [HOSTNAME] }, local, 'its requires would be ignored'],
  ])('%j is refused before anything starts: %#', async (fields, options, error) => {
    const { run, entries } = pretending({ fleet: nodes(2, 1, '1 GB') });
    const refused = run([{ name: 'first' }, { ...fields, depends_on: 'first' }], options);
    await expect(refused).rejects.toThrow(new RegExp(`^task "a": .*${error}`));
    expect(entries('start')).toEqual([]);
  });

  test.each([{}, local])("a plugin's image refuses the attempt: %#", async (options) => {
    const { run, entries } = pretending();
    const { tasks } = await run({}, { ...options, plugins: [imaging('a:1')] });
    expect(tasks[0].error.message).toContain('would ignore the image a:1');
    expect(entries('start')).toEqual([]);
  });

  test("a task's wishes and a plugin's requires are warned of, once", async () => {
    const { run, warnings } = pretending({ supports: ['queue'] });
    const plugins = [plugin('p', { beforeSubmit: () => ({ requires: HOSTNAME }) })];
    const { status } = await run(
      { prefers: HOSTNAME, priority: 1, queue: 'q', replicas: 2 },
      { plugins },
    );
    expect([status, ...warnings]).toEqual([
      'completed',
      'a task has prefers, which the executor "mine" ignores.',
      'a task has priority, which the executor "mine" ignores.',
      'a plugin sets requires, which the executor "mine" ignores.',
    ]);
  });

  test.each([{ supports: ['requires', 'prefers'], maxJobs: 1 }, { cluster: nodes(2, 1, '1 GB') }])(
    'nothing is said where the executor obeys, or allot does: %#',
    async (members) => {
      const { run, warnings } = pretending(members);
      const { status } = await run({ requires: [HOSTNAME], prefers: HOSTNAME, priority: 1 });
      expect([status, warnings]).toEqual(['completed', []]);
    },
  );

  test('a slip in supports is named', async () => {
    await expect(pretending({ supports: ['images'] }).run({})).rejects.toThrow(
      /mine.supports.*image/,
    );
  });
});

test("a local task gets neither the jobspec's image nor a plugin's, and its executor cannot demand one", async () => {
  const beforeSubmit = ({ image }) => (image ? undefined : { reject: 'it has no image.' });
  const { run } = pretending({ supports: ['image'], plugins: [plugin('own', { beforeSubmit })] });
  const tasks = [{ local: true }, { name: 'b' }];
  const imagesOf = (result) =>
    result.tasks.map(({ status, attempts }) => attempts.at(-1).image ?? status);
  expect(imagesOf(await run(tasks, {}, { image: 'a:1' }))).toEqual(['completed', 'a:1']);
  const patched = await run(tasks, { plugins: [imaging('a:2')], rerun: ['a'] });
  expect(imagesOf(patched)).toEqual(['completed', 'a:2']);
});

test('the innermost image counts, and a column is filled into it', () => {
  const imagesOf = (spec) =>
    loadJobspec(projectWith({ 'j.yaml': spec }).path('j.yaml')).tasks.map(({ image }) => image);
  const command = 'true';
  const groups = [{ name: 'g', image: 'group', resources: { cpus: 1 }, tasks: [{ command }] }];
  const swept = (each) => ({ command, image: 'tool:{{item}}', each });
  expect(imagesOf({ image: 'top', groups, tasks: [{ command }, swept(['1.10', '2'])] })).toEqual([
    'top',
    'tool:1.10',
    'tool:2',
    'group',
  ]);
  expect(() => imagesOf({ tasks: [swept(['1', 'a b'])] })).toThrow('names no image');
  expect(() => imagesOf({ tasks: [swept()] })).toThrow('the task has no each');
  expect(() => imagesOf({ tasks: [{ command, image: 'a b' }] })).toThrow('with no spaces');
});

test.each([
  ['retry', () => [retry({ retries: 5, otherwise: 'ignore' })], 'IGNORE'],
  ['tower', () => [tower()], 'IGNORE'],
  ['sage', () => [sage()], 'FINISH'],
  ["a user's policy", () => [plugin('p', { onFailure: () => ({ action: 'retry' }) })], 'FINISH'],
  [
    'a lowered size',
    () => [plugin('p', { beforeSubmit: () => ({ resources: { cpus: 1 } }) })],
    'FINISH',
  ],
])('an invalid attempt is not retried under %s', async (_, plugins, errorAction) => {
  const { run } = pretending({ start: async () => ({ cause: 'invalid' }) });
  const { tasks } = await run({ resources: { cpus: 2 } }, { plugins: plugins() });
  expect(tasks[0].attempts).toMatchObject([{ cause: 'invalid', errorAction }]);
});
