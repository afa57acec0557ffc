import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GB } from 'allot';
import { expect, test } from 'vitest';
import { folderWith, ROOT } from '../support/cli.ts';
import { times, traceText } from '../support/traces.ts';

const TRACE = traceText(times(4));

test('replay compares the recorded run with the policy and each rival', async () => {
  const { allot } = folderWith({
    't.txt': `${TRACE}cut sho`,
    'b.yaml': 'plugins: [{ name: limits, options: { memory: 3 GB } }]',
    'labels.yaml': 'al.*: process_low\nsort: x',
  });
  const rivals = ['b.yaml', 'limits={"memory":"1.5 GB","cpus":1},retry'].flatMap((one) => [
    '--vs',
    one,
  ]);
  const flags = ['--plugin', 'tower', ...rivals, '--labels', 'labels.yaml', '--price', 'gb=2'];
  const { code, json, stderr } = await allot('replay', 't.txt', ...flags, '--json');
  expect(code).toBe(0);
  expect([json.recorded, ...json.policies].map(({ total }) => total.cost.reserved)).toEqual([
    32, 16, 24, 12,
  ]);
  expect(stderr).toContain('t.txt: could not read 1 row, at line 6: it is cut short.');
  expect(stderr).toContain('labels.yaml:2: sort: matches no process');
});

test('with no requests in the trace, replay shows what was used and how to record more', async () => {
  const { allot } = folderWith({ 't.txt': traceText([{ cpus: '-', memory: '-' }]) });
  const { stdout } = await allot('replay', 't.txt', '--plugin', 'learn');
  expect(stdout).toMatch(/used +used.*\nrecorded +1 +1 +1 +0 +0\n/);
  expect(stdout).toContain('trace.fields = ');
  expect(stdout).not.toContain('saves');
});

test.each([
  [['replay', 't.txt', '--price', 'ram=1'], '--price: cannot read "ram=1"'],
  [['replay', 't.txt', '--labels', 'bad.yaml'], 'bad.yaml:1: ["*"]: is not a regular expression'],
  [['advise', 'failed.txt'], 'failed.txt: no task shows what it needs: 1 task never completed.'],
])('%j exits 2', async (args, message) => {
  const failed = traceText([{ status: 'FAILED' }]);
  const { allot } = folderWith({ 't.txt': TRACE, 'failed.txt': failed, 'bad.yaml': '"*": x' });
  expect(await allot(...args)).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test('advise prints a config that saves what it says', async () => {
  const { allot, dir } = folderWith({ 't.txt': TRACE });
  const { stdout, stderr } = await allot('advise', 't.txt', '--format', 'allot');
  writeFileSync(join(dir, 'a.yaml'), stdout);
  const savings = 'saves 11 GB-hours (69%), saves 4 cpu-hours (50%)';
  expect(stderr).toContain(savings);
  expect((await allot('replay', 't.txt', '--config', 'a.yaml')).stdout).toContain(savings);
});

test('--history takes traces and their folders', async () => {
  const { allot } = folderWith({
    't.txt': TRACE,
    'run/trace.tsv': traceText([{ peak_rss: 2 * GB }]),
  });
  const history = ['--history', 't.txt', '--history', 'run'];
  const { stdout } = await allot('preview', '--plugin', 'learn', '--name', 'align', ...history);
  expect(stdout).toContain('learn: from 5 peaks, largest 2 GB');
});

test('the sample trace is what its script makes', () => {
  const made = execFileSync(process.execPath, [join(ROOT, 'examples/trace/make.mjs')], {
    env: { TZ: 'UTC' },
    encoding: 'utf8',
  });
  expect(made).toBe(readFileSync(join(ROOT, 'examples/trace/trace.txt'), 'utf8'));
});

test('a total that leaves out unknown requests is marked as partial', async () => {
  const { allot } = folderWith({ 't.txt': traceText(times(3, { memory: '-' })) });
  const { stdout } = await allot('replay', 't.txt', '--plugin', 'learn');
  expect(stdout).toMatch(/\nlearn +3 +[\d.]+\* [^]*\* Partial/);
});

test('replay and advise count the measurements that cannot be true', async () => {
  const { allot } = folderWith({ 't.txt': traceText([{ '%cpu': 2300, peak_rss: '1.3 MB' }]) });
  const note = 'Left out: the measurements of 1 task, which cannot be true.';
  expect((await allot('replay', 't.txt', '--plugin', 'learn')).stdout).toContain(note);
  expect((await allot('advise', 't.txt')).stderr).toContain(note);
});

test('a policy that reads inputSize is told when the trace has none', async () => {
  const { allot } = folderWith({
    't.txt': TRACE,
    'sized.txt': traceText(times(4, { input_size: GB })),
    'by-input.js': `export default () => ({ name: 'by-input', setup: () => ({
      beforeSubmit: ({ task }) => ({ resources: { memory: 2 * (task.inputSize ?? 2 ** 30) } }) }) });`,
  });
  const notesOf = async (file, plugin) =>
    (await allot('replay', file, '--plugin', plugin, '--json')).json.notes.join();
  expect(await notesOf('t.txt', './by-input.js')).toContain('by-input reads inputSize');
  expect(await notesOf('sized.txt', './by-input.js')).not.toContain('inputSize');
  expect(await notesOf('t.txt', 'learn')).not.toContain('inputSize');
});

test("advise takes a user's own exit codes from --config", async () => {
  const { allot } = folderWith({
    't.txt': traceText([{ status: 'FAILED', exit: 250 }, ...times(20)]),
    'c.yaml': 'causes: { out-of-memory: 250 }',
  });
  const firstOf = async (...flags) =>
    (await allot('advise', 't.txt', '--json', ...flags)).json.processes[0].memory[0] / GB;
  expect([await firstOf(), await firstOf('--config', 'c.yaml')]).toEqual([1.25, 4]);
});

test("a site's table of tools sizes a first run, whose replay has an engine's floor and its slots", async () => {
  const row = { memory: 16 * GB, peak_rss: 0.1 * GB, submit: 0 };
  const { allot, dir } = folderWith({ 't.txt': traceText(times(8, row)) });
  const replayed = async (...flags) => (await allot('replay', 't.txt', ...flags)).stdout;
  writeFileSync(join(dir, 'tools.json'), (await allot('tools', 't.txt')).stdout);
  expect(await replayed('--plugin', 'learn={"tools":"tools.json"}')).toMatch(
    /\nlearn +8 +24 [^]*Simulated time to finish with 8 tasks at a time:\n {2}recorded: 1h/,
  );
  expect(await replayed('--plugin', 'learn', '--slots', '2')).toMatch(/\nlearn +8 +39 /);
  expect((await allot('replay', 't.txt', '--slots', '0')).stderr).toContain('--slots: cannot read');
});
