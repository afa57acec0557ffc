// The page, `allot status` and the run's own result are three accounts of one run, which must agree.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineExecutor, loadJobspec, runWorkflow } from 'allot/node';
import { expect, test } from 'vitest';
import { ownedBy } from '../../src/analysis/people.ts';
import { loadTraces } from '../../src/history/traces.ts';
import { pageOf } from '../../src/report/page.ts';
import { subjectOf } from '../../src/report/subject.ts';
import { STATES } from '../../src/workflow/standings.ts';
import { readOverview } from '../../src/workflow/status.ts';
import { rowsIn, wordsIn } from '../cli/report-page.ts';
import { folderWith, ROOT } from '../support/cli.ts';
import { nodes } from '../support/hosts.ts';
import { createRandom } from '../support/random.js';

const titleOf = ({ name, tag }) => (tag ? `${name} (${tag})` : name);
const stateOf = ({ fate }) => ({ retried: 'completed', unstarted: 'skipped' })[fate] ?? fate;
const current = ({ attempts }) => attempts.filter(({ earlier }) => !earlier);

async function reportOf(dirs, owners = {}) {
  const paths = [dirs].flat();
  const trace = ownedBy(await loadTraces(paths, () => {}, { mayBeEmpty: true }), owners);
  const page = await pageOf(await subjectOf({ trace, warnings: [] }, paths));
  return { page, words: wordsIn(page), rows: rowsIn(page) };
}

/** A project on two cpus whose commands are not run: `exitOf` says how each attempt ends. */
function project(exitOf) {
  const { dir } = folderWith();
  const run = join(dir, 'run');
  let jobs = 0;
  const executor = defineExecutor({
    name: 'pretend',
    setup: () => ({
      files: 'none',
      cluster: nodes(1, 2, '4 GB'),
      async start(attempt, lease, { onStarted }) {
        onStarted();
        const nativeId = String(++jobs);
        await new Promise(setImmediate);
        return { nativeId, exitCode: exitOf(attempt), message: 'Error: no' };
      },
      adopt: async () => undefined,
    }),
  })();
  return {
    run,
    drive: (tasks, sheet, options = {}) => {
      writeFileSync(join(dir, 'sheet.csv'), ['sample,file', ...sheet, ''].join('\n'));
      writeFileSync(join(dir, 'j.json'), JSON.stringify({ tasks }));
      const settings = { dir: run, resume: true, executor, warn() {}, ...options };
      return runWorkflow(loadJobspec(join(dir, 'j.json')), settings);
    },
    editJournal: (edit) => {
      const file = join(run, 'journal.jsonl');
      const entries = readFileSync(file, 'utf8')
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line));
      writeFileSync(
        file,
        edit(entries)
          .map((entry) => `${JSON.stringify(entry)}\n`)
          .join(''),
      );
    },
  };
}

async function expectAgreementWithStatus(run) {
  const [{ words, rows }, status] = [await reportOf(run), await readOverview(run)];
  const sum = (state) => status.counts.reduce((total, counts) => total + counts[state], 0);
  const all = STATES.reduce((total, state) => total + sum(state), 0);
  expect(words).toMatch(new RegExp(`Of ${all} tasks?, ${sum('completed')} completed`));
  for (const counts of status.counts) {
    const own = rows.filter(({ process }) => process === counts.name).map(stateOf);
    const listed = (state) => own.filter((one) => one === state).length;
    // A task that no driver has come to is counted, and has no row.
    for (const state of STATES.filter((one) => one !== 'waiting'))
      expect([counts.name, state, listed(state)]).toEqual([counts.name, state, counts[state]]);
    expect(listed('waiting')).toBeLessThanOrEqual(counts.waiting);
  }
  const rowOf = (task) =>
    rows.find((row) => row.fate !== 'removed' && row.name.startsWith(titleOf(task)));
  for (const task of status.unfinished) {
    expect(stateOf(rowOf(task))).toBe(task.status);
    expect(rowOf(task).fare).toContain(task.reason ?? '');
  }
  const lost = Array.from(words.matchAll(/(\d+) tasks? lost/g), ([, count]) => Number(count));
  expect(lost.reduce((a, b) => a + b, 0)).toBe(sum('failed') + sum('ignored'));
  return { rows, rowOf };
}

test('through failures, edits, reruns, cancels, crashes and resumes, the page agrees with status on every task', async () => {
  const seen = new Set();
  for (let seed = 1; seed <= 12; seed++) {
    const { chance, pick, between } = createRandom(seed);
    let [started, cancelAt, controller] = [0, 0, new AbortController()];
    const { run, drive, editJournal } = project(() => {
      if (++started === cancelAt) controller.abort();
      return chance(0.2) ? 1 : 0;
    });
    const policy = {
      name: 'fickle',
      setup: () => ({
        onFailure: () => ({ action: pick(['retry', 'retry', 'ignore', 'finish', 'terminate']) }),
      }),
    };
    const versions = { fetch: 0, call: 0, merge: 0, side: 0, S1: 0, S2: 0, S3: 0, S4: 0 };
    for (let driver = 0; driver < 5; driver++) {
      if (chance(0.7)) versions[pick(Object.keys(versions))] ^= 1;
      const task = (name, more) => ({ name, command: `true ${versions[name]}`, ...more });
      const tasks = [
        task('fetch'),
        task('call', { each: 'sheet.csv', depends_on: 'fetch' }),
        task('merge', { depends_on: 'call' }),
        ...(chance(0.8) ? [task('side', { resources: { cpus: chance(0.15) ? 64 : 1 } })] : []),
      ];
      const samples = ['S1', 'S2', 'S3', 'S4'].filter((_, at) => at === 0 || chance(0.85));
      [started, cancelAt, controller] = [
        0,
        chance(0.25) ? between(1, 4) : 0,
        new AbortController(),
      ];
      const result = await drive(
        tasks,
        samples.map((sample) => `${sample},v${versions[sample]}`),
        {
          plugins: [policy],
          keepGoing: chance(0.5),
          signal: controller.signal,
          rerun: driver > 0 && chance(0.3) ? [pick(['fetch', 'call', 'S1', 'merge'])] : [],
        },
      );

      try {
        const { rows, rowOf } = await expectAgreementWithStatus(run);
        expect(rows.filter(({ fate }) => fate !== 'removed')).toHaveLength(result.tasks.length);
        for (const one of result.tasks) {
          const jobsOf = (all) => all.filter(Boolean);
          expect([titleOf(one), stateOf(rowOf(one))]).toEqual([titleOf(one), one.status]);
          if (one.status !== 'skipped')
            expect(jobsOf(current(rowOf(one)).map(({ details }) => details.Job))).toEqual(
              jobsOf(one.attempts.map(({ nativeId }) => nativeId)),
            );
        }
        const crashed = [];
        if (chance(0.4)) {
          editJournal((entries) => {
            const first = entries.findLastIndex(({ type }) => type === 'run');
            return entries.slice(0, between(first + 1, entries.length - 1));
          });
          crashed.push(...(await expectAgreementWithStatus(run)).rows);
        }
        for (const { fate, attempts } of [...rows, ...crashed])
          for (const kind of [fate, ...attempts.map(({ earlier }) => earlier)]) seen.add(kind);
      } catch (error) {
        error.message = `Seed ${seed}, driver ${driver}: ${error.message}`;
        throw error;
      }
    }
  }
  // prettier-ignore
  expect([...seen]).toEqual(expect.arrayContaining([
    'completed', 'retried', 'failed', 'ignored', 'cancelled', 'unstarted', 'running', 'waiting', 'removed',
    'its command changed', 'its row changed', 'it left the jobspec', '--rerun names it', 'it failed',
  ]));
});

test('a task that waited for room when the run stopped never started, and the page says why', async () => {
  const { run, drive } = project(({ task }) => (task.name === 'fetch' ? 22 : 0));
  const tasks = [
    { name: 'fetch', command: 'exit 22' },
    { name: 'work', replicas: 6, command: 'sleep 1' },
    { name: 'last', depends_on: 'work', command: 'true' },
  ];
  await drive(tasks, []);
  const { words, rows } = await reportOf(run);
  expect(words).toContain('Of 8 tasks, 1 completed, 1 failed and 6 were skipped.');
  expect(words).toContain('Never started: skipped because fetch failed 6 tasks');
  expect(words).toContain('work 1 completed, 5 skipped');
  expect(words).toContain('2 attempts');
  expect(rows.flatMap(({ attempts }) => attempts)).toHaveLength(2);
});

test.each([
  ['this release', (entry) => entry, 'its row changed'],
  ['an older one', ({ afresh, removed, ...entry }) => entry, 'it left the jobspec'],
])(
  'after a bad row is mended and the run resumed, no task is lost, in a journal of %s',
  async (_, asWritten, why) => {
    const { run, drive, editJournal } = project(({ env }) => (env.file === 'BAD' ? 1 : 0));
    const tasks = [
      { name: 'call', each: 'sheet.csv', command: 'true' },
      { name: 'merge', depends_on: 'call', command: 'true' },
    ];
    await drive(tasks, ['S1,a', 'S2,BAD', 'S3,c'], { keepGoing: true });
    await drive(tasks, ['S1,a', 'S2,b', 'S3,c']);
    editJournal((entries) => entries.map(asWritten));
    await expectAgreementWithStatus(run);
    const { words, rows } = await reportOf(run);
    expect(words).toContain('Of 4 tasks, 4 completed.');
    expect(words).toContain(
      `call failed (exit 1) 1 earlier attempt This no longer counts: ${why}.`,
    );
    expect(rows.at(-1)).toMatchObject({
      name: 'call (S2) BAD',
      fare: `no longer in the run because ${why}`,
    });
  },
);

test('a mended task is not lost beside other histories, an older copy of its run, or under --account', async () => {
  const exitOf = ({ env }) => (env.file === 'BAD' ? 1 : 0);
  const [mended, broken] = [project(exitOf), project(exitOf)];
  const call = { name: 'call', each: 'sheet.csv', command: 'true', account: 'bio' };
  const tasks = [call, { name: 'classified', command: 'true', account: 'phys' }];
  await mended.drive(tasks, ['S1,a', 'S2,BAD'], { keepGoing: true });
  cpSync(mended.run, `${mended.run}-copy`, { recursive: true });
  await mended.drive(tasks, ['S1,a', 'S2,b']);
  await broken.drive([call], ['S1,BAD']);
  const trace = join(
    folderWith({ 't.csv': 'name,status,realtime\nx,COMPLETED,1m\n' }).dir,
    't.csv',
  );

  const all = await reportOf([mended.run, `${mended.run}-copy`, broken.run, trace]);
  expect(all.words).toContain('1 run completed 1 run failed');
  expect(all.words).toContain('Of 5 tasks, 4 completed, 1 failed.');
  expect(all.words.match(/\d+ tasks? lost/g)).toEqual(['1 task lost']);
  expect(all.rows.filter(({ name }) => name === 'call (S1) in run')).toHaveLength(2);

  const own = await reportOf(mended.run, { account: ['bio'] });
  expect(own.words).toContain('Of 2 tasks, 2 completed.');
  expect(own.words).not.toMatch(/tasks? lost/);
  expect(own.page + JSON.stringify(own.rows)).not.toContain('classified');
});

test('a task that was refused never started, and is told apart from one that ran and failed', async () => {
  const { run, drive } = project(() => 0);
  await drive([{ name: 'big', command: 'true', resources: { accelerator: 1 } }], []);
  const { words, rows } = await reportOf(run);
  expect(words).toContain('big was refused, and never started 1 task lost');
  expect(rows[0].fare).toMatch(/^never started: it was refused\. .*gpu/);
});

test.each(['0.1', '0.2', '0.2-executor', '0.2-slurm'])(
  'the run folder of %s agrees too',
  (release) => expectAgreementWithStatus(join(ROOT, 'test/released', release, 'run')),
);
