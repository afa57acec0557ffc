import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { folderWith, ROOT } from '../support/cli.ts';
import { reportPage, reportTask, SACCT, seqeraPage, seqeraTask } from '../support/histories.ts';
import { screens } from './screens.ts';

const onEachScreen = screens();
const PATIENTLY = { timeout: 30_000 };

const [MINUTE, GB, START] = [60_000, 2 ** 30, Date.UTC(2026, 0, 5)];

/** A trace of so many tasks over five processes. Every tenth task runs out of memory once. */
function traceOf(tasks) {
  const lines = [
    'name status exit attempt cpus memory time accelerator accelerator_ids hostname submit start complete realtime %cpu peak_rss'.split(
      ' ',
    ),
  ];
  for (let i = 0; i < tasks; i++) {
    const step = i % 5;
    const attempts = i % 10 === 0 ? 2 : 1;
    for (let attempt = 1; attempt <= attempts; attempt++) {
      const [failed, ran] = [attempt < attempts, (10 + (i % 7)) * MINUTE];
      const submit = START + i * 20_000 + (attempt - 1) * (ran + 5000);
      const gpu = step === 4 ? [1, i % 2] : ['-', '-'];
      // prettier-ignore
      lines.push([
        `WF:STEP${step} (sample${i})`, failed ? 'FAILED' : 'COMPLETED', failed ? 137 : 0, attempt,
        4, (step + 2) * attempt * GB, 60 * MINUTE, ...gpu, 'n1', submit, submit + 1000, submit + 1000 + ran,
        ran, 100 + (i % 200), failed ? '-' : GB + i * 1000,
      ]);
    }
  }
  return lines.map((cells) => `${cells.join('\t')}\n`).join('');
}

/** The report of a trace with these lines. */
async function reportOf(...lines) {
  const { dir, start } = folderWith({ 'trace.csv': lines.flat().join('\n') + '\n' });
  const { ended } = start(['report', 'trace.csv', '-o', 'out.html'], { TZ: 'Europe/Berlin' });
  expect(await ended).toMatchObject({ code: 0 });
  return join(dir, 'out.html');
}

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

/** Figures are shown whole from 100, and to three digits below that. */
const about = (amount) => expect.closeTo(amount, amount >= 100 ? 0 : amount >= 10 ? 1 : 2);

test("the page's figures are replay's", async () => {
  const { dir, allot } = folderWith({ 'trace.tsv': traceOf(200) });
  const replay = ['replay', 'trace.tsv', '--plugin', 'tower', '--price', 'cpu=0.04,gb=0.005'];
  const { recorded, baseline, policies } = (await allot(...replay, '--json')).json;
  const { tasks, failedAttempts, memory, cpu, time, cost } = recorded.total;
  const worst = recorded.processes.toSorted((a, b) => b.memory.wasted - a.memory.wasted);
  const tiles = [
    tasks,
    ...[memory, cpu].map(({ wasted }) => about(wasted)),
    NaN,
    Math.round((100 * time.used) / time.limit),
  ];

  await allot('report', 'trace.tsv', '--output', 'out.html');
  await onEachScreen(join(dir, 'out.html'), async ({ texts, numbers }) => {
    expect(await numbers('.tile strong')).toEqual(tiles);
    expect(await numbers('[data-figure=tasks] .note')).toEqual([failedAttempts]);
    expect(await texts('[data-ranking=memory] .name')).toEqual(
      worst.map(({ process }) => process.replace('WF:', '')),
    );
    expect(await numbers('[data-ranking=memory] .amount b')).toEqual(
      worst.map((account) => about(account.memory.wasted)),
    );
    expect(await texts('[data-figure=gpu] strong, [data-ranking=gpu] b')).toEqual([
      'unknown',
      'unknown',
    ]);
    expect(await numbers('[data-ranking=memory] .split')).toEqual([
      about(worst.find((account) => account.memory.lost).memory.unused),
    ]);
    expect(await texts('#accelerators span.name')).toEqual(['n1 gpu 0', 'n1 gpu 1']);
    // Attempts overlap on each device, and hold it for all but the edges of the run.
    for (const share of await numbers('#accelerators .card:last-child b'))
      expect(Math.abs(share - 85)).toBeLessThan(15);
  });

  await allot(...replay, '--html', 'out.html');
  await onEachScreen(join(dir, 'out.html'), async ({ numbers, expectUsable, screenshot }) => {
    expect(await numbers('.tile strong')).toEqual([...tiles, about(cost.wasted)]);
    expect(await numbers('#policies .gauge b')).toEqual(
      [baseline, ...policies].flatMap(({ total }) =>
        ['memory', 'cpu', 'gpu', 'cost'].map((key) => about(total[key].reserved)),
      ),
    );
    await screenshot('replay');
    await expectUsable();
  });
});

test("each process has advise's amounts and saving, or its reason, and the config can be copied", async () => {
  const lines = [
    'name,status,cpus,memory,time,realtime,%cpu,peak_rss',
    ...times(10, (i) => `greedy (${i}),COMPLETED,8,64 GB,4h,1h,100%,2 GB`),
    ...times(10, (i) => `full (${i}),COMPLETED,2,10 GB,4h,1h,190%,9 GB`),
  ];
  const { dir, allot } = folderWith({ 'trace.csv': `${lines.join('\n')}\n` });
  const config = (await allot('advise', 'trace.csv')).stdout;
  const { processes, saving } = (await allot('advise', 'trace.csv', '--json')).json;
  const asked = processes[0].memory[0] / GB;
  await allot('report', 'trace.csv', '-o', 'out.html');
  await onEachScreen(join(dir, 'out.html'), async ({ page, texts, ...reader }) => {
    const [greedy, full] = await texts('[data-ranking=memory] .advice');
    expect(greedy).toBe(
      `Ask for ${asked} GB instead of 64 GB. That saves ${Math.round(saving.memory.saved)} GB-hours.`,
    );
    expect(full).toMatch(/^Keep 10 GB: .*not lowered, since a tool may fill/);
    expect((await texts('[data-ranking=cpu] .advice'))[0]).toBe(
      'Ask for 1 cpu instead of 8 cpus. That saves 70 cpu-hours.',
    );

    await page.click('[data-copy]');
    await expect.poll(() => texts('[data-copy]'), PATIENTLY).toEqual(['Copied']);
    await reader.screenshot('advice');
    await reader.expectUsable();
    await page.evaluate(() =>
      document.body.appendChild(document.createElement('textarea')).focus(),
    );
    await page.keyboard.down('Control');
    await page.keyboard.press('v');
    await expect.poll(() => page.$eval('textarea', ({ value }) => value), PATIENTLY).toBe(config);
  });
});

test('a history from Seqera shows its bill, one from sacct its users and #SBATCH lines', async () => {
  const { dir, allot } = folderWith({
    'tasks.json': seqeraPage([seqeraTask(1), seqeraTask(2, { cost: 2 })]),
    'sacct.txt': SACCT,
    'execution_report.html': reportPage([reportTask(1)]),
  });
  const check = async (history, look) => {
    await allot('report', history, '-o', 'out.html');
    await onEachScreen(join(dir, 'out.html'), look);
  };
  await check('tasks.json', async ({ numbers }) => {
    expect(await numbers('[data-figure=billed] strong, [data-ranking=billed] b')).toEqual([
      2.5, 2.5,
    ]);
  });
  await check('execution_report.html', async ({ texts }) => {
    expect(await texts('[data-ranking=memory] .advice')).toEqual([
      expect.stringMatching(/^Ask for .* instead of 6 GB/),
    ]);
  });
  const lines = (await allot('advise', 'sacct.txt', '--format', 'slurm')).stdout;
  await check('sacct.txt', async ({ page, texts, search, ...reader }) => {
    expect(await page.$eval('#config', ({ textContent }) => textContent)).toBe(lines);
    expect(await texts('#users .name')).toEqual(['bob', 'ann']);
    expect(await texts('#accounts .name')).toEqual(['bio', 'phys']);
    await reader.scrollTo('#users');
    await reader.screenshot('sacct');
    await reader.expectUsable();
    await search('bob phys');
    expect(await texts('#count')).toEqual(['1 of 1']);
  });
});

test("a replay of a cluster's jobs draws their waits in each scenario", async () => {
  const { dir, allot } = folderWith({ more: 'NodeName=n[1-3] CPUTot=16 RealMemory=65536' });
  const [jobs, nodes] = ['sacct.txt', 'nodes.txt'].map((name) =>
    join(ROOT, 'examples/cluster', name),
  );
  await allot('replay', jobs, '--cluster', nodes, '--cluster', 'more', '--html', 'out.html');
  await onEachScreen(join(dir, 'out.html'), async ({ texts, boxOf, ...reader }) => {
    expect(await texts('#waits .legend span')).toEqual([
      'recorded',
      'simulated on nodes.txt',
      'simulated on more',
    ]);
    const [present, larger] = [
      await boxOf('[data-plot=wait] .tone0'),
      await boxOf('[data-plot=wait] .tone1'),
    ];
    expect(larger.top).toBeGreaterThan(present.top + 20);
    await reader.scrollTo('[data-plot=wait]');
    await reader.screenshot('waits');
    await reader.expectUsable();
  });
});

test('with 100,000 attempts it opens, searches, sorts, zooms and picks', async () => {
  const { dir, allot } = folderWith({ 'trace.tsv': traceOf(90_909) });
  await allot('report', 'trace.tsv', '-o', 'out.html');
  await onEachScreen(join(dir, 'out.html'), async ({ page, texts, ...reader }) => {
    expect((await texts('header .note'))[0]).toContain('100,000 attempts');
    expect(await page.$$eval('*', (all) => all.length)).toBeLessThan(2000);

    await page.click('[data-sort=memory]');
    expect((await texts('#list .name'))[0]).toBe('STEP3 (sample90908)');
    await page.select('#tasks select', 'retried');
    await page.click('#more');
    expect(await texts('#count')).toEqual(['120 of 9,091']);
    await reader.search('SAMPLE70010 memory');
    await page.click('#list summary');
    await expect
      .poll(() => texts('.attempt b'), PATIENTLY)
      .toEqual(['Attempt 1 ran out of memory (exit 137)', 'Attempt 2 completed']);

    await reader.scrollTo('canvas');
    const { x, y, width } = await reader.boxOf('canvas');
    const [middle, top] = [Math.round(x + width / 2), Math.round(y + 8)];
    await page.mouse.move(middle, top);
    await page.mouse.down();
    await page.mouse.move(middle + 8, top);
    await page.mouse.up();
    await reader.point(middle, top);
    await expect.poll(() => reader.isInSight('#only'), PATIENTLY).toBe(true);
    const [, sample] = /^STEP0 \(sample(\d+)\)$/.exec((await texts('#list .name'))[0]);
    expect(Number(sample) / 90_909).toBeCloseTo(0.5 + 4 / width, 2);
  });
});

test('a failure gives every cure, a median is a median, and a peak stands by its own request', async () => {
  const file = await reportOf(
    'name,status,exit,attempt,memory,realtime,peak_rss,submit,error_action,error_plugin',
    [
      'grow (a),FAILED,137,1,100 MB,1m,-',
      'grow (a),COMPLETED,0,2,200 MB,1m,150 MB',
      'grow (b),FAILED,137,1,100 MB,1m,-',
      'grow (b),FAILED,137,2,200 MB,1m,-',
      'grow (b),COMPLETED,0,3,400 MB,1m,237 MB',
      ...times(3, (i) => `grow (small${i}),COMPLETED,0,1,100 MB,1m,50 MB`),
      'pair (a),COMPLETED,0,1,16 GB,1h,1 GB',
      'pair (b),COMPLETED,0,1,16 GB,1h,15 GB',
      'late (a),COMPLETED,0,3,6 GB,1m,5 GB',
    ].map(
      (line, i) =>
        `${line},${START + 2 * i * MINUTE},${line.includes('FAILED') ? 'RETRY,tower' : '-,-'}`,
    ),
  );
  await onEachScreen(file, async ({ page, texts, search, expectUsable, screenshot }) => {
    expect(await texts('.cures')).toEqual([
      '1 task completed with 400 MB; 1 task completed with 200 MB.',
      '1 task completed with 6 GB.',
    ]);
    expect((await texts('.failure .note'))[0]).toContain('then retry, decided by tower');
    const peaks = await texts('#processes [data-label="Peak memory"] :is(span, small)');
    expect(peaks).toEqual(
      expect.arrayContaining([
        '8 GB of 16 GB',
        'max 15 GB',
        '50 MB of 100 MB',
        'max 237 MB of 400 MB',
      ]),
    );
    expect((await texts('header .note'))[0]).toMatch(/^5 Jan 2026, 01:00 CET/);
    expect((await texts('#span'))[0]).toMatch(/01:00:00.*CET$/);

    // The trace has no row for the two failures of `late`.
    expect((await texts('.lead'))[0]).toContain('3 after a retry');
    expect(await texts('[data-figure=tasks] .note')).toEqual([
      '5 failed attempts, 2 with no record',
    ]);
    await screenshot('retries');
    await expectUsable();
    await page.click('.failure:last-of-type a');
    expect(await texts('#list summary small')).toEqual(['completed, after 3 attempts']);

    await page.click('#only');
    await search('out-of-memory');
    expect(await texts('#list .name')).toEqual(['grow (a)', 'grow (b)']);
  });
});

test("a run folder's page finds what never started, opens stderr at the error, and names who decided", async () => {
  const command = `seq 60 >&2; echo 'ValueError: no reads' >&2; yes '  at Error.frame' | head -n 40 >&2; exit 3`;
  const tasks = [
    { name: 'first', command },
    ...times(10, (i) => ({ name: `later${i}`, command: 'true', depends_on: 'first' })),
  ];
  const { dir, allot } = folderWith({ 'job.json': { tasks } });
  await allot('run', 'job.json', '--dir', 'run', '--plugin', 'tower');
  await allot('report', 'run', '-o', 'out.html');
  await onEachScreen(join(dir, 'out.html'), async ({ page, texts, ...reader }) => {
    expect(await texts('.failure mark')).toEqual(['ValueError: no reads']);
    expect(await texts('.failure p a')).toEqual(['4 more']);
    await page.click('.failure p a');
    expect(await texts('#list .name')).toEqual(times(10, (i) => `later${i}`));
    await page.click('#back');
    expect(await reader.isInSight('.failure p a')).toBe(true);

    await page.keyboard.press('/');
    await reader.search('later9');
    expect(await texts('#list summary small')).toEqual([
      'never started: skipped because first failed and was ignored',
    ]);

    await reader.search('ValueError');
    await page.click('#list summary');
    await page.waitForSelector('.attempt pre');
    await reader.scrollTo('.attempt pre');
    await expect.poll(() => reader.isInSight('.attempt mark'), PATIENTLY).toBe(true);
    const details = (await texts('.attempt dd')).join();
    expect(details).toContain('tower: default, attempt 1');
    expect(details).toContain('retry, decided by tower');
    await reader.screenshot('stderr');
    await reader.expectUsable();
  });
});

test('tasks that share a name are told apart by their rows', async () => {
  const { dir, allot } = folderWith({
    'sheet.csv': 'sample,region,lane\nS1,chr1,L7\nS1,chr2,L7\nS1,chr3,L7\n',
    'job.json': { tasks: [{ name: 'call', each: 'sheet.csv', command: '[ $region != chr2 ]' }] },
  });
  await allot('run', 'job.json', '--dir', 'run', '--plugin', 'tower');
  await allot('report', 'run', '-o', 'out.html');
  await onEachScreen(join(dir, 'out.html'), async ({ texts, search, screenshot }) => {
    const row = 'sample: S1 · region: chr2 · lane: L7';
    expect(await texts('.failure .note')).toContain(row);
    expect((await texts('#list .name')).sort()).toEqual(times(3, (i) => `call (S1) chr${i + 1}`));
    await search('region: chr2');
    expect(await texts('#list .cells')).toEqual([row]);
    await screenshot('rows');
  });
});

test('a live run counts the tasks that run and wait', async () => {
  const tasks = [
    { name: 'a', command: 'true' },
    { name: 'b', command: 'touch began; until [ -e go ]; do sleep 0.1; done', depends_on: 'a' },
    { name: 'c', command: 'true', depends_on: 'b' },
  ];
  const { dir, start, allot } = folderWith({ 'job.json': { tasks } });
  const { ended } = start(['run', 'job.json', '--dir', 'run']);
  onTestFinished(() => (writeFileSync(join(dir, 'go'), ''), ended));
  await expect.poll(() => existsSync(join(dir, 'began')), PATIENTLY).toBe(true);
  await allot('report', 'run', '-o', 'out.html');
  await onEachScreen(join(dir, 'out.html'), async ({ texts, expectUsable, screenshot }) => {
    expect(await texts('[data-figure=tasks] strong')).toEqual(['1 of 3']);
    expect((await texts('.lead'))[0]).toContain(
      'Of 3 tasks, 1 completed, 1 is running and 1 is still to run.',
    );
    expect(await texts('#list summary small')).toEqual(['running', 'completed']);
    await screenshot('live');
    await expectUsable();
  });
});

test('names stay text, and the page follows a dark setting', async () => {
  const names = [
    '<script>console.error(1)</script>',
    '"><img src=x onerror=console.error(2)>',
    '=1+1',
    'a\tb\nc',
    "it's <!-- $& &amp;",
  ];
  const tasks = names.map((name, i) => ({
    name,
    env: { SAID: name },
    command: `echo "$SAID" >&2; exit ${i === 0 ? 3 : 0}`,
  }));
  const { dir, allot } = folderWith({ 'job.json': { name: '</title><b>', tasks } });
  await allot('run', 'job.json', '--dir', 'run', '--plugin', 'tower');
  await allot('report', 'run', '-o', 'out.html');
  await onEachScreen(join(dir, 'out.html'), async ({ page, texts, dark }) => {
    expect(await page.title()).toBe('</title><b> · allot report');
    for (const place of ['#list', '#processes', '.lanes'])
      expect((await texts(`${place} .name`)).sort()).toEqual(names.toSorted());
    expect(await texts('.failure pre')).toEqual([names[0]]);
    await page.click('.failure a');
    await expect.poll(async () => (await texts('.attempt pre'))[0], PATIENTLY).toBe(names[0]);

    const background = await page.$eval('body', (body) => getComputedStyle(body).backgroundColor);
    expect(Math.max(...background.match(/\d+/g)) < 40).toBe(dark);
    expect(await page.$$eval('img, script', (all) => all.length)).toBe(2);
  });
});

/** Fifty processes whose long names differ only at the start, and then 300 tasks that run at once. */
function crowdedReport() {
  return reportOf(
    'name,memory,realtime,peak_rss,submit',
    times(
      50,
      (i) =>
        `WF:ALIGNER_${i}:BAM_SORT_STATS_SAMTOOLS:BAM_STATS_SAMTOOLS:FLAGSTAT (x),4 GB,2m,1 GB,${START + i * MINUTE}`,
    ),
    times(300, (i) => `WF:CROWD (s${i}),4 GB,30m,1 GB,${START + 50 * MINUTE + i}`),
  );
}

test('the timeline shows whole names, keeps its axis and controls in sight, and gives up any task', async () => {
  await onEachScreen(
    await crowdedReport(),
    async ({ page, texts, ...reader }) => {
      expect(new Set(await texts('.lanes .name')).size).toBe(51);
      expect(await reader.cutLabels()).toEqual([]);

      const crowd = '.lanes .lane:last-child canvas';
      for (const lane of ['.lanes .lane:nth-child(25)', crowd]) {
        await reader.scrollTo(lane);
        for (const part of ['#unzoom', '.axis span'])
          expect(await reader.isInSight(part)).toBe(true);
      }
      await reader.screenshot('timeline');
      const pointAt = async (down) => {
        const { x, y, width } = await reader.boxOf(crowd);
        await reader.point(x + 0.9 * width, y + down);
      };
      // The rows are under a pixel high, so the first click spreads them out.
      await pointAt(12);
      await page.waitForSelector('.label [aria-expanded=true]');
      for (const row of [0, 151, 299]) {
        const down = 3 + 14 * row + 7;
        await page.evaluate((by) => scrollBy(0, by), (await reader.boxOf(crowd)).y + down - 400);
        await pointAt(down);
        await expect
          .poll(() => texts('#list [open] .name'), PATIENTLY)
          .toEqual([`CROWD (s${row})`]);
        await page.click('#back');
      }
      await reader.screenshot('expanded');
      await reader.expectUsable();
    },
    { bothSizes: true },
  );
});

test('by keyboard it reaches the search at once, zooms, and never loses the focus', async () => {
  await onEachScreen(await crowdedReport(), async ({ page, texts }) => {
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const focused = () => page.evaluate(() => document.activeElement.textContent.trim());
    await press('Tab', 'Enter');
    await page.keyboard.type('wd');
    for (const next of [20, 120, 220]) {
      await page.focus('#more');
      await press('Enter');
      expect(await focused()).toContain((await texts('#list .name'))[next]);
    }
    expect(await texts('#count')).toEqual(['300 of 300']);

    const span = async () => (await texts('#span'))[0].match(/\d\d:\d\d(?=:)/g).join('-');
    await page.focus('.chart');
    const spans = [];
    for (const key of ['+', 'ArrowRight', '-', '0', '+', '+', 'ArrowLeft']) {
      await press(key);
      spans.push(await span());
    }
    // prettier-ignore
    expect(spans).toEqual([
      '01:20-02:00', '01:30-02:10', '01:00-02:20', '01:00-02:20', '01:20-02:00', '01:30-01:50', '01:25-01:45',
    ]);
    await press(...times(6, () => 'Tab'), 'Enter');
    expect(await texts('#count')).toEqual(['20 of 22']);
    expect(await focused()).toContain('ALIGNER_24');
  });
});
