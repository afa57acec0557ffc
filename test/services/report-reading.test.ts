// What a reader takes from a report, on a screen and on paper. One browser of each kind serves every test.
import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { readPdf } from './printed.ts';
import { screens } from './screens.ts';

// Dark, so that a print shows whether it has left the dark colours behind.
const DARK = { size: 'desktop', dark: true };
const inEachBrowser = screens({ Chromium: DARK, Firefox: DARK });
const PHONE = { width: 390, height: 760 };
const PATIENTLY = { timeout: 30_000 };
const [MINUTE, HOUR, START] = [60_000, 3_600_000, Date.UTC(2026, 0, 5)];

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const linesOf = (...lines) => `${lines.flat().join('\n')}\n`;
const back = (page) => page.evaluate(() => history.back());

async function pageOf(files, ...args) {
  const { dir, allot } = folderWith(files);
  const flag = args[0] === 'replay' ? '--html' : '--output';
  expect(await allot(...args, flag, 'out.html')).toMatchObject({ code: 0 });
  return join(dir, 'out.html');
}

test('a resumed run marks earlier attempts, says why a task never started, and has no raw label', async () => {
  const job = (edited) => ({
    tasks: [
      { name: 'call', each: 'sheet.csv', command: 'test "$file" != BAD' },
      { name: 'again', command: 'true' },
      { name: 'edited', command: `exit ${edited}` },
      { name: 'last', command: 'true', depends_on: 'edited' },
    ],
  });
  const { dir, allot } = folderWith({
    'sheet.csv': 'sample,file\nS1,a\nS2,BAD\nS3,c\n',
    'job.json': job(1),
    'set.mjs': `export default { name: 'set', setup: () => ({ beforeSubmit: () => ({ expectedTime: '1m', env: { TMP: 'x' }, resources: { time: '1h' } }) }) };`,
  });
  const run = ['run', 'job.json', '--dir', 'run', '--keep-going', '--plugin', './set.mjs'];
  await allot(...run);
  writeFileSync(join(dir, 'sheet.csv'), 'sample,file\nS1,a\nS2,b\n');
  writeFileSync(join(dir, 'job.json'), JSON.stringify(job(2)));
  const { stdout, stderr } = await allot(...run, '--resume', '--rerun', 'again');
  expect(stdout + stderr).toMatch(
    /because edited failed: last[^]*5 tasks, 3 completed.*1 failed, 1 skipped/,
  );
  await allot('report', 'run', '-o', 'out.html');

  await inEachBrowser(join(dir, 'out.html'), async ({ page, texts, ...reader }) => {
    expect((await texts('.lead'))[0]).toContain(
      'Of 5 tasks, 3 completed, 1 failed and 1 was skipped.',
    );
    expect(await texts('.badge.failed:not(h1 *)')).toEqual(['1 task lost']);
    const [names, endings] = [
      await texts('#list .name'),
      await texts('#list summary > :first-child > small:last-child'),
    ];
    expect(Object.fromEntries(names.map((name, i) => [name, endings[i]]))).toEqual({
      edited: 'failed (exit 2) · 1 earlier attempt',
      last: 'never started: skipped because edited failed',
      again: 'completed · 1 earlier attempt',
      'call (S1)': 'completed',
      'call (S2) b': 'completed',
      'call (S2) BAD': 'no longer in the run because its row changed',
      'call (S3)': 'no longer in the run because it left the jobspec',
    });
    await reader.screenshot('resumed', { fullPage: true });

    await reader.search('again');
    await page.click('#list summary');
    await expect
      .poll(() => texts('.attempt b'), PATIENTLY)
      .toEqual(['Earlier attempt 1 completed', 'Attempt 1 completed']);
    expect((await texts('.attempt dd'))[0]).toBe('--rerun names it');
    const labels = await texts('dt, h2, h3, .legend span, .head > *, option');
    expect(labels).toEqual(expect.arrayContaining(['Expected time', 'Variable TMP', 'Time limit']));
    expect(labels.filter((label) => /[a-z][A-Z]|\w[_.]\w|out-of/.test(label))).toEqual([]);
    await reader.screenshot('earlier');
    await reader.expectUsable();
  });
});

/** A job of `sacct` that ran for ten hours on 8 cpus and 64 GB. */
function sacctJob(
  id,
  name,
  user,
  account,
  {
    state = 'COMPLETED',
    exit = 0,
    limit = '2-00:00:00',
    gpus = '',
    cpuTime = '3-06:00:00',
    peak = '60G',
    usage = '',
  } = {},
) {
  const dates = '2026-03-02T08:00:00|2026-03-02T08:00:00|2026-03-02T18:00:00';
  const tres = `cpu=8,mem=64G,node=1${gpus && `,gres/gpu=${gpus}`}`;
  return [
    `${id}|${name}|${user}|${account}|${state}|${exit}:0|${dates}|${limit}|${tres}|${cpuTime}||`,
    `${id}.batch|batch||${account}|${state}|${exit}:0|${dates}||${tres}|${cpuTime}|${peak}|${usage}`,
  ];
}

test("a user's or an account's row leads to their jobs and advice, and waste is split or unknown", async () => {
  const history = linesOf(
    'JobID|JobName|User|Account|State|ExitCode|Submit|Start|End|Timelimit|AllocTRES|TotalCPU|MaxRSS|TRESUsageInTot',
    ...times(4, (i) =>
      sacctJob(10 + i, 'run.sh', 'ann', 'bio', { cpuTime: '10:00:00', peak: '4G' }),
    ),
    ...times(6, (i) =>
      sacctJob(20 + i, 'run.sh', 'bob', 'phys', { state: 'TIMEOUT', limit: '10:00:00' }),
    ),
    sacctJob(30, 'train', 'cy', 'phys', { gpus: 4 }),
    sacctJob(31, 'fit', 'di', 'bio', { gpus: 2, usage: 'gres/gpuutil=0' }),
    sacctJob(40, 'solve', 'ann', 'bio', { state: 'FAILED', exit: 2 }),
    sacctJob(41, 'solve', 'cy', 'phys', { state: 'FAILED', exit: 2 }),
    sacctJob(42, 'mesh', 'cy', 'phys', { state: 'FAILED', exit: 3 }),
  );
  await inEachBrowser(
    await pageOf({ history }, 'report', 'history'),
    async ({ page, texts, ...reader }) => {
      const cards = (await texts('.failure h3 > :first-child')).sort();
      expect(cards).toEqual([
        'mesh of cy failed (exit 3)',
        'run.sh (bob) ran out of time',
        'solve (ann) failed (exit 2)',
        'solve (cy) failed (exit 2)',
      ]);
      // bob's jobs were busy until their limit, and cy's GPUs were not measured.
      expect(await texts('#users .name')).toEqual(['ann', 'di', 'bob', 'cy']);
      const column = (label, part = 'span') => texts(`#users [data-label^="${label}"] ${part}`);
      expect(await column('GPU')).toEqual(['–', '20 of 20', '–', 'unknown of 40']);
      expect([(await column('GB'))[2], (await column('GB', 'small'))[2]]).toEqual([
        '240 of 3,840',
        '3,600 lost',
      ]);
      expect(await column('Time limit')).toEqual(['21%', '21%', '100%', '21%']);
      expect((await texts('[data-ranking=memory] .name'))[0]).toBe('run.sh (ann)');
      expect((await texts('#processes .row:nth-child(2)'))[0]).toMatch(
        /bob.*none completed\s+60 GB of 64 GB/,
      );
      expect(await texts('[data-ranking=gpu] .amount b')).toEqual(['20', 'unknown']);
      expect(await texts('[data-figure=gpu] strong')).toEqual(['at least 20 GPU-hours']);
      await reader.screenshot('cluster', { fullPage: true });

      await page.click('#users .name');
      expect(await texts('#count')).toEqual(['5 of 5']);
      expect(await reader.isInSight('#about h3')).toBe(true);
      expect((await texts('#about li')).join()).toMatch(
        /run\.sh \(ann\): Ask for [\d.]+ GB of memory instead of 64 GB.*--mem=/,
      );
      expect((await texts('#tasks')).join()).not.toMatch(/bob|\bcy\b/);
      await reader.screenshot('user');
      await reader.expectUsable();

      await back(page);
      await expect.poll(() => texts('#about h3'), PATIENTLY).toEqual([]);
      await page.click('#accounts .name');
      expect(await texts('#about h3, #count')).toEqual(['What would help bio most', '6 of 6']);
      expect((await texts('#about li')).join()).toContain('fit (di): Ask for no GPU');

      await page.setViewport(PHONE);
      await reader.scrollTo('#users .grid');
      await reader.screenshot('users-narrow');
      expect(await reader.brokenWords()).toEqual([]);
    },
  );
});

/** 53 processes that take four hours, and a task that fails from the second hour to the third. */
const LONG_RUN = linesOf(
  'name,status,exit,cpus,memory,time,realtime,%cpu,peak_rss,submit',
  times(
    53,
    (i) =>
      `WF:STEP_${i}_END (x),COMPLETED,0,4,32 GB,8h,80m,100%,2 GB,${START + Math.round((i * 160) / 52) * MINUTE}`,
  ),
  `WF:BROKEN (x),FAILED,1,4,32 GB,8h,1h,-,-,${START + 2 * HOUR}`,
);

test('it prints its whole config, its folded rows and every task, under a true time axis', async () => {
  const file = await pageOf({ 't.csv': LONG_RUN }, 'report', 't.csv');
  await inEachBrowser(file, async ({ page, texts, name }) => {
    const path = `${file}.${name}.pdf`;
    await page.pdf({ path, format: 'A4', timeout: 240_000 });
    if (process.env.ALLOT_SCREENSHOTS)
      copyFileSync(path, join(process.env.ALLOT_SCREENSHOTS, `${name}.pdf`));
    const pdf = readPdf(path);

    const config = (await texts('#config'))[0].split('\n').map((line) => line.replace(/\s+/g, ''));
    expect(config.filter((line) => line.startsWith('withName'))).toHaveLength(53);
    expect(config.filter((line) => !pdf.text.includes(line))).toEqual([]);
    // In three rankings, the config, the processes, the timeline and the table.
    const mentions = times(53, (i) => pdf.text.split(`STEP_${i}_END`).length - 1);
    expect(Math.min(...mentions)).toBe(7);

    // The last mention of a name is in the table of tasks.
    const lane = pdf.words.filter(({ text }) => text === 'BROKEN').at(-2);
    // The lanes take several pages, and each has the axis.
    const labelOf = (wanted) =>
      pdf.words.find(({ text, page: its }) => text === wanted && its === lane.page);
    const [two, three] = [labelOf('2h'), labelOf('3h')];
    // This is the red of the light colours.
    const bar = pdf
      .placesOf(
        lane.page,
        (red, green, blue) => Math.abs(red - 191) + Math.abs(green - 37) + Math.abs(blue - 49) < 30,
      )
      .filter(({ y }) => Math.abs(y - lane.y) < 15)
      .map(({ x }) => x);
    // A label's text is a few points to the right of its tick.
    for (const [label, edge] of [
      [two, Math.min(...bar)],
      [three, Math.max(...bar)],
    ])
      expect(Math.abs(label.x - 4 - edge)).toBeLessThan(4);

    await expect.poll(() => texts('#count'), PATIENTLY).toEqual(['20 of 54']);
  });
});

test("the browser's Back and Forward go between the places that the reader has been", async () => {
  await inEachBrowser(
    await pageOf({ 't.csv': LONG_RUN }, 'report', 't.csv'),
    async ({ page, texts, ...reader }) => {
      const place = async () => [
        await page.evaluate(() => Math.round(scrollY)),
        ...(await texts('#count')),
      ];
      const places = [await place()];
      await page.click('nav a[href="#processes"]');
      // Firefox undoes a scroll that comes within a few frames of a jump to a fragment.
      await page.evaluate(async () => {
        const top = scrollY + 150;
        for (let turn = 0; turn < 10; turn++) {
          scrollTo({ top });
          await new Promise((resolve) => setTimeout(resolve, 100));
        }
      });
      places.push(await place());
      await page.click('#processes .row:nth-child(8) a');
      expect(await texts('#count')).toEqual(['1 of 1']);
      places.push(await place());
      await page.click('#only');
      await reader.search('step_1');
      places.push(await place());
      expect(places.at(-1)[1]).toBe('11 of 11');

      for (const earlier of places.slice(0, -1).reverse()) {
        await back(page);
        await expect.poll(place, PATIENTLY).toEqual(earlier);
      }
      for (const later of places.slice(1)) {
        await page.evaluate(() => history.forward());
        await expect.poll(place, PATIENTLY).toEqual(later);
      }
    },
  );
});

test('a bar shows staging apart from running, a kept request is exact, the unknown sorts last, and names break between words', async () => {
  const long = 'markDuplicatesAndRecalibrateBaseQualityScores.withKnownSites';
  const trace = linesOf(
    'name,status,memory,time,realtime,peak_rss,submit,start,complete',
    `staged (x),COMPLETED,8 GB,4h,19m,2 GB,${START},${START},${START + 153 * MINUTE}`,
    times(
      3,
      (i) => `full (${i}),COMPLETED,1075 MB,4h,1h,1000 MB,${START},${START},${START + HOUR}`,
    ),
    `${long} (GM12878_REPLICATE_ONE_LANE_TWO_TRIMMED_AND_FILTERED_READS),COMPLETED,8 GB,4h,1h,-,${START},${START},${START + HOUR}`,
  );
  await inEachBrowser(
    await pageOf({ 't.csv': trace }, 'report', 't.csv'),
    async ({ page, texts, ...reader }) => {
      await reader.scrollTo('canvas');
      const { x, y, width } = await reader.boxOf('canvas');
      await page.mouse.move(Math.round(x + width / 2), Math.round(y + 8));
      await expect
        .poll(async () => (await texts('.tip small'))[0], PATIENTLY)
        .toContain('Held 2h 33m, ran 19m of 4h');
      const solid = await page.$eval('canvas', (canvas) => {
        const { data } = canvas.getContext('2d').getImageData(0, 6, canvas.width, 1);
        return (
          data.filter((value, i) => i % 4 === 3 && value === 255 && data[i - 1] > 200).length /
          canvas.width
        );
      });
      expect(solid).toBeCloseTo(19 / 153, 2);
      expect((await texts('#list [data-label=Runtime]'))[0]).toBe('19m of 4hheld 2h 33m');
      await reader.screenshot('staging');

      expect((await texts('[data-ranking=memory] .advice')).join()).toContain('Keep 1075 MB:');
      for (const first of ['staged (x)', 'full (0)']) {
        await page.click('[data-sort=memory]');
        const names = await texts('#list .name');
        expect([names[0], names.at(-1)]).toEqual([first, expect.stringContaining(long)]);
      }
      expect((await texts('[data-ranking=memory] .amount b')).at(-1)).toBe('unknown');

      expect(await reader.brokenWords()).toEqual([]);
      await page.setViewport(PHONE);
      expect(await reader.brokenWords()).toEqual([]);
      await reader.screenshot('names', { fullPage: true });
    },
  );
});

test('a comparison says which history a policy had', async () => {
  const traceOf = (sample, from) =>
    linesOf(
      'name,status,cpus,memory,realtime,%cpu,peak_rss,submit',
      times(8, (i) => `align (${sample}${i}),COMPLETED,4,32 GB,1h,100%,2 GB,${from + i * HOUR}`),
    );
  const files = {
    now: traceOf('a', START),
    same: traceOf('a', START - 99 * HOUR),
    other: traceOf('b', START - 99 * HOUR),
  };
  for (const [history, told] of [
    [undefined, 'no history'],
    ['same', 'a history of 8 attempts of the same samples, from same'],
    ['other', 'a history of 8 attempts of other samples, from other'],
  ]) {
    const flags = history ? ['--history', history] : [];
    const file = await pageOf(files, 'replay', 'now', '--plugin', 'learn', ...flags);
    await inEachBrowser(file, async ({ texts, scrollTo, screenshot }) => {
      expect(await texts('[data-policy=learn] .history')).toEqual([`Began with ${told}`]);
      await scrollTo('#policies');
      await screenshot('comparison');
    });
  }
});
