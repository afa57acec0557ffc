// Each folder here was written by that release, and is never edited: only its host's name and its own
// path were replaced. Every later release must open it whole.
import { cpSync, readdirSync, renameSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MB } from 'allot';
import { describe, expect, test } from 'vitest';
import { loadTraces } from '../../src/history/traces.ts';
import { projectWith } from '../support/runs.ts';

describe('what release 0.1 stored', () => {
  /** Git keeps no dates, so these are put back. */
  function stored() {
    const project = projectWith({});
    cpSync(join(import.meta.dirname, '0.1'), project.dir, { recursive: true });
    for (const file of ['reads.txt', 'run/drivers/1'])
      utimesSync(project.path(file), 1_700_000_000, 1_700_000_000);
    return project;
  }

  test.each(['trace.txt', 'run'])('the trace of %s is read', async (path) => {
    const { tasks, skipped } = await loadTraces([stored().path(path)], expect.unreachable);
    expect(skipped).toEqual([]);
    expect(tasks).toMatchObject([
      [{ name: 'done (liver)', status: 'COMPLETED', inputSize: 5, realtime: 17 }],
      [{ name: 'done (lung)', status: 'COMPLETED' }],
      [100, 200].map((megabytes) => ({
        process: 'grows',
        cause: 'out-of-memory',
        memory: megabytes * MB,
      })),
    ]);
  });

  test('the run folder is shown, reported and exported', async () => {
    const { allot, lines } = stored();
    expect((await allot('status', 'run', '--json')).json).toMatchObject({
      status: 'interrupted',
      running: [{ name: 'collected' }, { name: 'grows', attempt: 3 }],
    });
    expect((await allot('report', 'run')).stdout).toContain('released');
    await allot('export', 'run', '--plugin', 'trace-file={"file":"all.jsonl"}');
    expect(lines('all.jsonl')).toHaveLength(4);
  });

  test('the run is resumed under its config, and only what was left runs', async () => {
    const { allot, path, lines } = stored();
    writeFileSync(path('resumed'), '');
    expect((await allot('run', 'jobspec.yaml', '--dir', 'run', '--resume')).code).toBe(0);
    expect(lines('log')).toEqual(['grows 400', 'merge']);
    expect([lines('trace.txt').length, lines('run/trace.tsv').length]).toEqual([9, 9]);
  });
});

describe('a run folder with rows, outputs, a rerun and a cancellation, as release 0.2 stores it', () => {
  function stored() {
    const project = projectWith({});
    cpSync(join(import.meta.dirname, '0.2'), project.dir, { recursive: true });
    utimesSync(project.path('reads.txt'), 1_700_000_000, 1_700_000_000);
    return project;
  }

  test('is shown, with its logs', async () => {
    const { allot } = stored();
    expect((await allot('status', 'run', '--json')).json).toMatchObject({
      status: 'cancelled',
      unfinished: [{ row: { échantillon: 'lung', region: 'chr2' } }],
    });
    expect((await allot('logs', 'run', 'lung chr2')).stdout).toContain('|| sleep 60');
  });

  test('is resumed, and only what was left runs', async () => {
    const { allot, lines } = stored();
    expect((await allot('run', 'jobspec.yaml', '--dir', 'run', '--resume')).code).toBe(0);
    expect([lines('log'), lines('run/trace.tsv').length]).toEqual([['call lung chr2'], 11]);
  });
});

// The links by which Slurm wrote the output are left out, since allot never reads them.
test('a job array that ended after its driver had died, as release 0.2 stores it, is collected', async () => {
  const { dir, path, start } = projectWith({ 'bin/squeue': '#!/bin/sh' });
  cpSync(join(import.meta.dirname, '0.2-slurm'), dir, { recursive: true });
  utimesSync(path('run/drivers/1'), 1_700_000_000, 1_700_000_000);
  const args = ['run', 'jobspec.yaml', '--dir', 'run', '--resume', '--keep-going', '--json'];
  const { json } = await start(args, { PATH: path('bin') }).ended;
  expect(json.tasks.map(({ attempts }) => attempts)).toMatchObject([
    [{ status: 'COMPLETED', nativeId: '1_0', nodes: ['n1'] }],
    [{ status: 'FAILED', nativeId: '1_1', exit: 3, message: 'ending with 3' }],
  ]);
});

test("a run under a user's executor, as release 0.2 stores it, names that executor and its job", async () => {
  const { allot, dir, path, entries } = projectWith({
    'node_modules/elsewhere/package.json': { exports: './index.mjs' },
  });
  cpSync(join(import.meta.dirname, '0.2-executor'), dir, { recursive: true });
  cpSync(path('elsewhere.mjs'), path('node_modules/elsewhere/index.mjs'));
  utimesSync(path('run/drivers/1'), 1_700_000_000, 1_700_000_000);

  expect((await allot('status', 'run')).stdout).toContain('no spot capacity');
  expect((await allot('run', 'jobspec.yaml', '--dir', 'run', '--resume')).code).toBe(0);
  expect(entries('record').map(({ record }) => record)).toMatchObject([
    { nativeId: 'north/alpine/job-7', cpus: 0.5, account: 'lab', annotations: { study: 'liver' } },
  ]);
});

describe('two runs with one output, and their secret, as release 0.3 stores them', () => {
  function stored() {
    const project = projectWith({});
    const { dir, path } = project;
    cpSync(join(import.meta.dirname, '0.3'), dir, { recursive: true });
    renameSync(path('run/drivers/masks-0'), path(`run/drivers/masks-${process.getuid()}`));
    return project;
  }

  test('the secret is masked, though no variable holds it now', async () => {
    expect((await stored().allot('logs', 'run', 'count')).stdout).toContain('in with [secure]');
  });

  test('a resume makes again just what the other run overwrote', async () => {
    const { allot, lines } = stored();
    expect((await allot('run', 'jobspec.yaml', '--dir', 'run', '--resume')).code).toBe(0);
    expect([lines('log'), lines('plot.txt')]).toEqual([['plot'], ['first']]);
  });

  test('each run cleans only what it set aside', async () => {
    const { allot, path } = stored();
    expect((await allot('clean', 'run')).stdout).toContain('count.txt');
    expect(readdirSync(path('.allot-kept'))).toEqual(['20261231-092926-25f3d6e1-1']);
  });
});
