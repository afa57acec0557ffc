import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { GB } from 'allot';
import { describe, expect, test } from 'vitest';
import { loadTraces } from '../../src/history/traces.ts';
import { folderWith } from '../support/cli.ts';
import { reportPage, reportTask, SACCT, seqeraTask } from '../support/histories.ts';

/** A trace with Nextflow's default columns, written in a zone of +05:30, of the report's tasks. */
const traceText = (...numbers) =>
  'task_id\thash\tname\tstatus\texit\tsubmit\trealtime\tpeak_rss\n' +
  numbers
    .map(
      (n) => `${n}\tcd/00000${n}\tSORT (${n})\tCOMPLETED\t0\t2023-11-15 03:43:20.250\t1h\t1.5 GB\n`,
    )
    .join('');
const reportText = (...numbers) => reportPage(numbers.map((n) => reportTask(n)));

async function loaded(dir, ...paths) {
  const warnings = [];
  const trace = await loadTraces(
    paths.map((path) => join(dir, path)),
    (message) => warnings.push(message.replaceAll(`${dir}/`, '')),
  );
  return { ...trace, warnings };
}

describe('packed files', () => {
  test('a .gz gives what the plain file does, and one that is cut short is refused', async () => {
    const { dir } = folderWith({ jobs: SACCT });
    writeFileSync(join(dir, 'jobs.gz'), gzipSync(SACCT));
    writeFileSync(join(dir, 'cut.gz'), gzipSync(SACCT).subarray(0, 200));
    expect((await loaded(dir, 'jobs.gz')).records).toEqual((await loaded(dir, 'jobs')).records);
    await expect(loaded(dir, 'cut.gz')).rejects.toThrow('cannot be unpacked');
    await expect(loaded(dir, 'none.gz')).rejects.toThrow('no such file');
    await expect(loaded(dir, 'run.tar.xz')).rejects.toThrow('Unpack it');
  });

  test('the limit on lines holds for what a .gz unpacks to', async () => {
    const { dir } = folderWith();
    writeFileSync(join(dir, 'a.gz'), gzipSync(SACCT + '\n'.repeat(2_000_001)));
    await expect(loaded(dir, 'a.gz')).rejects.toThrow('over 2,000,000 lines');
  });

  test('what tw runs dump writes is read, packed or not', async () => {
    const { dir } = folderWith({
      'dump/workflow.json': { configText: 'x'.repeat(300_000) },
      'dump/workflow-tasks.json': [seqeraTask(1), seqeraTask(2)],
      'dump/nextflow.log': 'x'.repeat(300_000),
    });
    const pack = (name, ...files) =>
      execFileSync('tar', ['-czf', name, '-C', 'dump', ...files], { cwd: dir });
    pack('run.tar.gz', 'workflow.json', 'workflow-tasks.json', 'nextflow.log');
    pack('other.tgz', 'nextflow.log');
    expect((await loaded(dir, 'run.tar.gz')).tasks).toHaveLength(2);
    expect((await loaded(dir, 'dump')).tasks).toHaveLength(2);
    await expect(loaded(dir, 'other.tgz')).rejects.toThrow('no workflow-tasks.json');
    await expect(loaded(dir, 'none.tgz')).rejects.toThrow('no such file');
  });
});

describe("Nextflow's files", () => {
  const FILES = {
    'out/pipeline_info/execution_report_1.html': reportText(1, 2),
    'out/pipeline_info/execution_trace_1.txt': traceText(1, 2),
    'out/pipeline_info/execution_timeline_1.html': '<html>',
  };

  test('a trace with no requests points to the report beside it', async () => {
    const { warnings } = await loaded(
      folderWith(FILES).dir,
      'out/pipeline_info/execution_trace_1.txt',
    );
    expect(warnings).toEqual([
      expect.stringContaining('give out/pipeline_info/execution_report_1.html'),
    ]);
  });

  test('a trace and the report of its run count each task once, with its request', async () => {
    const [report, trace] = Object.keys(FILES);
    const { records, warnings } = await loaded(folderWith(FILES).dir, trace, report);
    expect(records).toMatchObject([{ memory: 6 * GB }, { memory: 6 * GB }]);
    expect(warnings).toEqual([]);
  });

  test("allot's records of a run and Nextflow's trace of it count each task once", async () => {
    const own = [1, 2].map((n) => ({
      id: `0a224d97144a${n}`,
      taskId: `${n}`,
      process: 'SORT',
      submit: 1_700_000_000_000 - 5000,
      memory: 3 * GB,
      workdir: `/work/cd/00000${n}${'e'.repeat(24)}`,
    }));
    const { dir } = folderWith({
      'own.jsonl': own.map((record) => `${JSON.stringify(record)}\n`).join(''),
      'trace.txt': traceText(1, 2, 3),
    });
    const { records } = await loaded(dir, 'trace.txt', 'own.jsonl');
    expect(records.map(({ memory }) => memory)).toEqual([undefined, 3 * GB, 3 * GB]);
  });

  test('a folder gives the report of each run, or its trace where that has more', async () => {
    const { dir } = folderWith({
      ...FILES,
      'out/pipeline_info/execution_report_2.html': reportPage(null),
      'out/pipeline_info/execution_trace_2.txt': traceText(2, 3),
    });
    const { records, notes, warnings } = await loaded(dir, 'out');
    expect(records.map(({ memory }) => memory)).toEqual([6 * GB, 6 * GB, undefined]);
    expect(notes).toEqual([
      expect.stringMatching(/: execution_report_1.html, execution_trace_2.txt.$/),
    ]);
    expect(warnings).toEqual([expect.stringMatching(/^passed over .*_2.html.*report.maxTasks/)]);
  });

  test('a folder in which nothing can be read says why', async () => {
    const { dir } = folderWith({ 'info/execution_report.html': reportPage(null) });
    await expect(loaded(dir, 'info')).rejects.toThrow('report.maxTasks');
  });
});

test('a failure is kept when a later output repeats it with its retry, in either order', async () => {
  const early = 'JobID|State|Submit|Elapsed\n1|NODE_FAIL|100|00:01:00\n';
  const { dir } = folderWith({ early, late: `${early}1|COMPLETED|200|00:01:00\n` });
  for (const paths of [
    ['early', 'late'],
    ['late', 'early'],
  ])
    expect((await loaded(dir, ...paths)).tasks).toMatchObject([[{ attempt: 1 }, { attempt: 2 }]]);
});

describe('a task that an engine did not complete', () => {
  const runOn = (day, ...rows) =>
    'name\tstatus\texit\tmemory\tinput_size\tpeak_rss\trealtime\tattempt\tsubmit\n' +
    rows
      .map((row, i) => `${row.replaceAll(',', '\t')}\t5 GB\t1h\t1\t2026-01-0${day} 10:00:0${i}\n`)
      .join('');
  const aborted = (...names) => names.map((name) => `${name},ABORTED,-,8 GB,1`);
  const done = (name, input = 1) => `${name},COMPLETED,0,8 GB,${input}`;

  test('is one task with its resumes, but not with a twin of its own run or a task on other input', async () => {
    const { dir } = folderWith({
      first: runOn(1, ...aborted('twice', 'twin', 'twin', 'other'), 'failed,FAILED,1,8 GB,1'),
      second: runOn(2, ...aborted('twice'), done('twin'), done('other', 2), done('failed')),
      third: runOn(3, done('twice')),
    });
    const { tasks } = await loaded(dir, 'third', 'first', 'second');
    expect(tasks.map((task) => [task[0].name, ...task.map(({ status }) => status)])).toEqual([
      ['twice', 'ABORTED', 'ABORTED', 'COMPLETED'],
      ['twin', 'ABORTED', 'COMPLETED'],
      ['twin', 'ABORTED'],
      ['other', 'ABORTED'],
      ['failed', 'FAILED', 'COMPLETED'],
      ['other', 'COMPLETED'],
    ]);
  });

  test('stays lost if other tasks of its run have the same name and input', async () => {
    const { dir } = folderWith({
      first: runOn(1, done('untagged'), 'untagged,FAILED,1,8 GB,1'),
      second: runOn(2, done('untagged')),
    });
    expect((await loaded(dir, 'first', 'second')).tasks.map(({ length }) => length)).toEqual([
      1, 1, 1,
    ]);
  });

  test('finds its own resume in a remembered folder, though the engine numbers its tasks afresh', async () => {
    const records = [
      ['aaaaaaaaaaaa0', '1', 'liver', 'FAILED'],
      ['aaaaaaaaaaaa1', '2', 'lung', 'ABORTED'],
      ['bbbbbbbbbbbb0', '1', 'lung', 'COMPLETED'],
      ['bbbbbbbbbbbb1', '2', 'liver', 'COMPLETED'],
    ].map(([id, taskId, tag, status], submit) =>
      JSON.stringify({
        id,
        taskId,
        process: 'sort',
        tag,
        name: `sort (${tag})`,
        status,
        attempt: 1,
        submit,
        complete: submit + 1,
        labels: [],
        reasons: [],
        declared: {},
      }),
    );
    const { dir } = folderWith({ 'history/v1-a.jsonl': `${records.join('\n')}\n` });
    const { tasks } = await loaded(dir, 'history');
    expect(tasks.map((task) => task.map(({ tag }) => tag))).toEqual([
      ['liver', 'liver'],
      ['lung', 'lung'],
    ]);
  });

  test('is replayed with the request of its resume, and its exit is not taken for one that is retried', async () => {
    const { allot } = folderWith({
      first: runOn(1, 'raised,FAILED,137,4 GB,1', 'mended,FAILED,42,8 GB,1'),
      second: runOn(2, done('raised'), done('mended')),
    });
    const { json } = await allot('replay', 'first', 'second', '--plugin', 'limits', '--json');
    expect(json.recorded.total).toMatchObject({ tasks: 2, failedAttempts: 2, lostTasks: 0 });
    expect(json.policies[0]).toMatchObject({
      total: { failedAttempts: 0, lostTasks: 0 },
      saving: { memory: { of: 16, saved: 0 } },
    });
    const { processes } = (await allot('advise', 'first', 'second', '--json')).json;
    expect(processes[1]).toMatchObject({
      process: 'mended',
      retries: { exits: expect.not.arrayContaining([42]) },
    });
  });
});

test("Snakemake's runs under a policy get a profile, and each saving says what it is against", async () => {
  const run = '.allot/runs/20260101T100000-snakemake-0a44';
  const record = {
    id: 'a0',
    taskId: '1',
    process: 'sort',
    name: 'sort',
    labels: [],
    attempt: 1,
    status: 'COMPLETED',
    submit: 0,
    complete: 3_600_000,
    realtime: 3_600_000,
    pcpu: 100,
    cpus: 1,
    memory: 4 * GB,
    peakRss: 2 * GB,
    declared: { cpus: 1, memory: 32 * GB },
    reasons: [{ plugin: 'learn', field: 'memory', from: 32 * GB, to: 4 * GB }],
    workdir: `/data/project/${run}/0001-sort`,
  };
  const { allot } = folderWith({ [`${run}.jsonl`]: `${JSON.stringify(record)}\n` });
  const against = "against the pipeline's own requests";
  const advice = await allot('advise', '.allot');
  expect([advice.stdout, advice.stderr]).toEqual([
    expect.stringContaining('set-resources:'),
    expect.stringContaining(against),
  ]);
  expect(advice.stderr).not.toContain('A policy sized');
  expect((await allot('report', '.allot')).stdout).toMatch(
    new RegExp(`GB-hours ${against}[^]*--format snakemake`),
  );
  expect((await allot('replay', '.allot', '--plugin', 'learn')).stdout).toContain(
    'savings are against that policy',
  );
});
