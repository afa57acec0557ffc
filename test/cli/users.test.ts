// The commands that speak of one person, or to each.
import { chmodSync, existsSync, readdirSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fileNameOf } from '../../src/cli/save-user-pages.ts';
import { folderWith } from '../support/cli.ts';
import { sacctOf } from '../support/sacct.ts';
import { rowsIn, wordsIn } from './report-page.ts';

const USERS = ['zoe', 'Zoe', '../up', '<img src=x onerror=alert(1)>', 'yan'];
/** What only that user's jobs have. */
const marksOf = (at) => ({
  id: 77_001_000 + 1000 * at,
  name: `own${'abcde'[at]}name`,
  account: `own${'abcde'[at]}lab`,
});
const JOBS = sacctOf(
  USERS.flatMap((user, at) => {
    const { id, name, account } = marksOf(at);
    return [
      { user, account, id },
      { user, account, name, id: `${id + 1}_4`, state: 'OUT_OF_MEMORY', gpus: 2, load: 0 },
      { user, account, name, id: id + 2, state: 'RUNNING' },
    ];
  }),
);
/** A warning quotes the cell that it cannot read. */
const DAMAGED = `${JOBS}${JOBS.split('\n')[1].replace(/^\d+/, '9').replace('COMPLETED', 'yan')}\n`;

function expectOnly(text, at) {
  for (const [other, user] of USERS.entries()) {
    const { id, name, account } = marksOf(other);
    const own = [user.replace(/[<>]/g, ''), `${id}`, `${id + 1}`, name];
    for (const mark of own)
      expect(text.includes(mark), `${mark} for ${USERS[at]}`).toBe(other === at);
    if (other !== at) expect(text).not.toContain(account);
  }
}

test('each user gets a private page with their changes, and nothing of anyone else', async () => {
  const { allot, dir, read } = folderWith({ 'all/jobs.txt': DAMAGED, secret: '' });
  const write = () => allot('report', 'all/jobs.txt', '--by', 'user', '-o', 'all/pages');
  const modeOf = (path) => statSync(join(dir, 'all/pages', path)).mode & 0o777;
  chmodSync(join(dir, 'all'), 0o2775);
  const { code, stderr } = await write();
  expect([code, modeOf('.')]).toEqual([0, 0o700]);
  expect(stderr).toContain(`That of "Zoe" is all/pages/${fileNameOf('Zoe')}`);
  expect(readdirSync(join(dir, 'all'))).toEqual(['jobs.txt', 'pages']);
  expect(readdirSync(join(dir, 'all/pages'))).toEqual(USERS.map(fileNameOf).sort());

  for (const [at, user] of USERS.entries()) {
    const page = read(`all/pages/${fileNameOf(user)}`);
    expect(modeOf(fileNameOf(user))).toBe(0o600);
    // With no script there is no packed data, so the text is all that the page has.
    expect(page).not.toMatch(/<script|<img|script-src/);
    expectOnly(page, at);
    expect(page.match(/data-change/g)).toHaveLength(3);
    expect(wordsIn(page)).toMatch(
      /1 of 2 jobs completed.*GPU never used 4 GPU-hours.*Element 4 of array \d+ ran out.*sbatch --array=4 --mem=192G/,
    );
  }

  chmodSync(join(dir, 'all/pages/zoe.html'), 0o644);
  await write();
  expect(modeOf('zoe.html')).toBe(0o600);
});

test('no page is written where one would replace a file of another kind, or go through a link', async () => {
  const { allot, dir, read } = folderWith({ jobs: JOBS, 'a/yan.html': 'mine', 'b/empty': '' });
  const { code, stderr } = await allot('report', 'jobs', '--by', 'user', '-o', 'a');
  expect([code, stderr]).toEqual([
    2,
    expect.stringContaining('a/yan.html exists, and is not a report'),
  ]);
  expect([read('a/yan.html'), existsSync(join(dir, 'a/zoe.html'))]).toEqual(['mine', false]);
  symlinkSync('empty', join(dir, 'b/yan.html'));
  await allot('report', 'jobs', '--by', 'user', '-o', 'b');
  expect([read('b/empty'), read('b/yan.html')]).toEqual([
    '',
    expect.stringContaining('The jobs of yan'),
  ]);
});

test('no two users share a file, even where case is ignored, and each name is one plain word', () => {
  const long = 'x'.repeat(300);
  const users = [
    ...USERS,
    'a/b',
    'a_b',
    'a\\b',
    '.',
    '..',
    '-rf',
    'é',
    'è',
    'e\u0301',
    'index',
    `${long}a`,
    `${long}b`,
  ];
  const names = [...users, fileNameOf('Zoe').slice(0, -5)].map(fileNameOf);
  expect(new Set(names.map((name) => name.toLowerCase())).size).toBe(names.length);
  for (const name of names) expect(name).toMatch(/^(?!index\.)\w[\w~]{0,70}\.html$/);
});

test("a full report under --user has no other user's name or job, in its text or its data", async () => {
  const { stdout } = await folderWith({ jobs: DAMAGED }).allot('report', 'jobs', '--user', 'zoe');
  expectOnly(
    /<main>.*<\/footer>/s.exec(stdout)[0].replaceAll('<wbr>', '') + JSON.stringify(rowsIn(stdout)),
    0,
  );
  expect(stdout).toContain('Some rows of the history could not be read');
});

test('--by job lists each run with its shares, and takes no policy', async () => {
  const { allot } = folderWith({ jobs: JOBS });
  const { stdout } = await allot('replay', 'jobs', '--by', 'job', '--account', 'ownelab');
  expect(
    stdout
      .split('\n')
      .slice(0, 3)
      .map((line) => line.split(/ {2,}/)),
  ).toEqual([
    ['job', 'user', 'ended', 'cpus', 'memory', 'time limit', 'GPUs', 'GPU memory'],
    ['run.sh (77005000)', 'yan', 'completed', '6.3% of 16', '1.6% of 128 GB', '4.2% of 2d'],
    [
      'ownename (77005001_4)',
      'yan',
      'out-of-memory',
      '6.3% of 16',
      '1.6% of 128 GB',
      '4.2% of 2d',
      '0.0% of 2',
      '6 GB',
    ],
  ]);
  const { stderr } = await allot('replay', 'jobs', '--by', 'job', '--plugin', 'learn');
  expect(stderr).toContain('does not go with --plugin');
});

test("the waits on a cluster are not simulated from some users' jobs", async () => {
  const { allot } = folderWith({ jobs: JOBS, nodes: 'NodeName=n1 CPUTot=16 RealMemory=256000\n' });
  const { code, stderr } = await allot('replay', 'jobs', '--user', 'zoe,yan', '--cluster', 'nodes');
  expect([code, stderr]).toEqual([2, expect.stringContaining("depend on everyone's jobs")]);
});
