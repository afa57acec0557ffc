import { cpSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createHost, GB, MB } from 'allot';
import { expect, test } from 'vitest';
import { forgetIn, MOST_OF_A_PROCESS, recall, rememberIn } from '../../src/history/remember.ts';
import { CLI, folderWith, ROOT } from '../support/cli.ts';
import { attemptOf } from '../support/engine-records.ts';
import { HOUR } from '../support/hosts.ts';

/** Gives a tenth more than the largest peak of the same variant, and leaves a file to show that it was loaded. */
const MOST = `import { writeFileSync } from 'node:fs';
  writeFileSync('loaded', '');
  export default { name: 'most', setup: ({ history }) => ({ beforeSubmit({ task }) {
    const same = history.filter((one) => one.process === task.name && one.variant === task.variant);
    const peak = Math.max(0, ...same.map((one) => one.peakRss ?? 0));
    return peak ? { resources: { memory: Math.ceil(1.1 * peak) }, reason: 'a tenth more' } : undefined;
  } }) };`;
const REQUEST = { resources: { cpus: 2, memory: 16 * GB } };
const TASKS = [
  ['WF:ALIGN', 2 * GB, {}],
  ['WF:TINY', 10 * MB, {}],
  ['WF:BRANCHES', GB, { notLowered: { memory: 'its script branches on it' } }],
];
const jsonLines = (records) => records.map((one) => `${JSON.stringify(one)}\n`).join('');

/** Plays an engine that runs each task for an hour. Gives the memory that each got, and the summary. */
async function engineRun(dir, ...flags) {
  const child = spawn(process.execPath, [CLI, 'serve', '--engine', ...flags], { cwd: dir });
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
  const call = async (method, params) => {
    child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })}\n`);
    const { result, error } = JSON.parse((await answers.next()).value);
    expect(error).toBeUndefined();
    return result;
  };
  await call('start', { pipeline: 'nf-core/demo', profile: 'docker' });
  const sizes = {};
  for (const [id, peakRss, bounds] of TASKS) {
    const task = { name: id, variant: 'v1' };
    sizes[id] = (
      await call('size', { id, task, request: { ...REQUEST, ...bounds } })
    ).resources.memory;
    await call('submit', { id });
    await call('end', { id, outcome: { exitCode: 0, usage: { peakRss, realtime: HOUR } } });
  }
  const { summary } = await call('close', { status: 'completed' });
  child.stdin.end();
  await once(child, 'close');
  return { sizes, summary };
}

const nextIn = ({ histories }) =>
  Object.fromEntries(histories[0].processes.map((one) => [one.process, one.next.resources.memory]));

test('history and preview give the sizes that the next run gets, until a process is forgotten', async () => {
  const { dir, allot } = folderWith({ 'most.mjs': MOST });
  const flags = ['--plugin', './most.mjs', '--min-memory', '512MB'];
  await engineRun(dir, ...flags);
  const [foretold, previewed] = await Promise.all([
    allot('history', '--json'),
    allot('preview', '--name', 'ALIGN', '--fail', '137,0', '--json'),
  ]);
  const second = await engineRun(dir, ...flags);
  expect(second.sizes).toEqual({ 'WF:ALIGN': 3 * GB, 'WF:TINY': 512 * MB, 'WF:BRANCHES': 16 * GB });
  expect(nextIn(foretold.json)).toEqual(second.sizes);
  expect(previewed.json.map(({ memory }) => memory)).toEqual([3 * GB, 16 * GB]);

  const { stdout, stderr } = await allot('history');
  expect(stderr).toBe('');
  expect(stdout).toMatch(/^nf-core\/demo, profile docker \(.*\)\nPolicy: most\n/);
  expect(stdout).toMatch(/ALIGN\n {2}seen {2}2 tasks completed\n +peak 2 GB, time 1h\n/);
  expect(stdout).toMatch(/next {2}2 cpus, 3 GB\n.*most: a tenth more\n.*rounded up/);
  expect(stdout).toContain('its script branches on it');
  expect(second.summary).toContain(
    '  Cost: 0.338 in place of 0.48 (30% less), at 0.04 a cpu-hour and 0.005 a GB-hour.',
  );
  expect(stdout).toMatch(/ 3 +0 +28\.5 +0 +0\.338 +0\.14\d +30% less\nin all +6 +0 +28\.5 /);

  const forgot = await allot('history', 'forget', 'AL.*');
  expect(forgot.stdout).toMatch(/^Forgot, in .*:\n {2}WF:ALIGN: 2 records\nTo undo this, delete /);
  expect((await allot('preview', '--name', 'ALIGN')).stderr).toContain('no process named "ALIGN"');
  expect((await engineRun(dir, ...flags)).sizes).toEqual({ ...second.sizes, 'WF:ALIGN': 16 * GB });
  rmSync(join(dir, /delete (.*)/.exec(forgot.stdout)[1]));
  const { json } = await allot('history', '--json', '--price', 'gb=1');
  expect(json.histories[0].processes[0].seen.completed).toBe(3);
  expect(json.runs.map(({ cost }) => cost.saved)).toEqual([0, 28.5, 15.5]);
  expect(json.total.cost).toEqual({ reserved: 100, requested: 144, saved: 44 });
}, 180_000);

test('a project elsewhere has its policy, a copy runs none of its code, and no secret of a flag is kept', async () => {
  const project = folderWith({
    'most.mjs': MOST,
    'send.mjs': 'export default () => ({ name: "send", setup: () => ({}) })',
  });
  const plugins = [
    'limits={"cpus":1}',
    join(project.dir, 'most.mjs'),
    './send.mjs={"token":"hunter2hunter2"}',
  ];
  await engineRun(project.dir, ...plugins.map((one) => `--plugin=${one}`));
  const [pipeline] = readdirSync(join(project.dir, '.allot/history'));
  expect(project.read('.allot/history', pipeline, 'v1-last-run.json')).not.toContain('hunter2');

  const { dir, allot } = folderWith();
  cpSync(project.dir, join(dir, 'copy'), { recursive: true });
  rmSync(join(dir, 'copy/loaded'));
  const [own, { json, stderr }] = await Promise.all(
    [project.dir, 'copy'].map((one) => allot('history', one, '--json')),
  );
  expect(own.json.histories[0].policy).toEqual(['limits', 'most']);
  expect(own.stderr).toContain('also had send.');
  expect(json).toMatchObject({ histories: [{ policy: ['limits'] }], total: { cpu: { saved: 3 } } });
  expect(stderr).toContain('also had most, send.');
  expect(['loaded', 'copy/loaded'].filter((one) => existsSync(join(dir, one)))).toEqual([]);
});

test('what a release left is shown, with the requests that its reasons began from', async () => {
  const { dir, allot } = folderWith();
  cpSync(join(ROOT, 'test/released/nextflow-1'), join(dir, '.allot'), { recursive: true });
  const { json } = await allot('history', '.allot', '--json');
  expect(json.histories[0].processes).toMatchObject([
    { process: 'ALIGN', seen: { completed: 2, outOfMemory: 1 }, declared: { memory: 2 * GB } },
  ]);
  expect(json.runs).toMatchObject([{ attempts: 3, failures: 1 }]);
  expect(json.total.memory.saved).toBeLessThan(0);
});

test("a config's own folder is found, and forgetting takes no more than its pattern names", async () => {
  const names = ['WF:ALIGN', 'WF:SORT', 'align+sort', 'alignsort'];
  const { allot } = folderWith({
    'allot.config.yaml': 'remember: kept\nplugins: [{ name: limits, options: { cpus: 3 } }]',
    'kept/v1-a.jsonl': jsonLines(names.map((process) => attemptOf({ process, memory: 4 * GB }))),
  });
  const wouldForget = async (pattern) => {
    const { json, stderr } = await allot('history', 'forget', pattern, '--dry-run', '--json');
    return json?.forgotten[0].processes.map(({ process }) => process) ?? stderr;
  };
  expect(await Promise.all(['align+sort', '!ALIGN', '*', 'SROT'].map(wouldForget))).toEqual([
    ['align+sort'],
    names.slice(1),
    expect.stringContaining('write .* and not *'),
    expect.stringContaining('Did you mean "SORT"?'),
  ]);
  const { json } = await allot('history', '--json');
  expect(json.histories[0].processes.map(({ next }) => next.resources.cpus)).toEqual([3, 3, 3, 3]);
  expect(json.runs).toMatchObject([{ memory: { saved: 48 } }]);
});

test('forgetting holds while a run goes on and merges, and beyond the bound on a process', async () => {
  const old = Array.from({ length: MOST_OF_A_PROCESS + 5 }, () => attemptOf({ process: 'a' }));
  const { dir } = folderWith({ 'v1-a.jsonl': jsonLines(old) });
  const host = await createHost({ plugins: [rememberIn(dir)] });
  const run = (name, tag) => host.run({ name, tag }, () => ({}));
  const names = () => recall(dir, expect.unreachable).map(({ name }) => name);
  await run('a', 'before');
  await run('b', 'before');
  forgetIn(dir, ['a']);
  expect(names()).toEqual(['b (before)']);
  await run('a', 'after');
  await host.close();
  expect(names().sort()).toEqual(['a (after)', 'b (before)']);
});
