import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { launchChromium, watchedPage } from './chromium.ts';

let browser;
beforeAll(async () => (browser = await launchChromium()));
afterAll(() => browser.close());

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

/** Opens `out.html`. `expectQuiet` checks that it logged no error and asked for nothing else. */
async function open(dir, options = {}) {
  const { page, errors, requests } = await watchedPage(browser, options);
  const url = pathToFileURL(join(dir, 'out.html')).href;
  await page.goto(url);
  await page.waitForSelector('#list details');
  const texts = (selector) => page.locator(selector).allTextContents();
  const numbers = async (selector) =>
    (await texts(selector)).map((text) => Number.parseFloat(text.replaceAll(',', '')));
  return {
    page,
    texts,
    numbers,
    expectQuiet: () => expect([errors, requests]).toEqual([[], [url]]),
  };
}

/** Figures are shown whole from 100, and to three digits below that. */
const about = (amount) => expect.closeTo(amount, amount >= 100 ? 0 : amount >= 10 ? 1 : 2);

test("the page's figures are replay's, and it works offline", async () => {
  const { dir, allot } = folderWith({ 'trace.tsv': traceOf(200) });
  const replay = ['replay', 'trace.tsv', '--plugin', 'tower', '--price', 'cpu=0.04,gb=0.005'];
  const { recorded, baseline, policies } = (await allot(...replay, '--json')).json;
  const { tasks, failedAttempts, memory, cpu, gpu, cost } = recorded.total;
  const worst = recorded.processes.toSorted((a, b) => b.memory.wasted - a.memory.wasted);
  const tiles = [tasks, ...[memory, cpu, gpu].map(({ wasted }) => about(wasted))];

  await allot('report', 'trace.tsv', '--output', 'out.html');
  const report = await open(dir);
  expect(await report.numbers('.tile strong')).toEqual(tiles);
  expect(await report.numbers('[data-figure=tasks] .note')).toEqual([failedAttempts]);
  expect(await report.texts('[data-ranking=memory] a')).toEqual(
    worst.map(({ process }) => process.replace('WF:', '')),
  );
  expect(await report.numbers('[data-ranking=memory] b')).toEqual(
    worst.map((account) => about(account.memory.wasted)),
  );
  expect(await report.numbers('[data-ranking=gpu] b')).toEqual([about(gpu.reserved)]);
  expect(await report.texts('#accelerators span.name')).toEqual(['n1 gpu 0', 'n1 gpu 1']);
  // Attempts overlap on each device, and hold it for all but the edges of the run.
  for (const share of await report.numbers('#accelerators .card:last-child b'))
    expect(Math.abs(share - 85)).toBeLessThan(15);
  report.expectQuiet();

  await allot(...replay, '--html', 'out.html');
  const replayed = await open(dir);
  expect(await replayed.numbers('.tile strong')).toEqual([...tiles, about(cost.wasted)]);
  expect(await replayed.numbers('#policies .gauge b')).toEqual(
    [baseline, ...policies].flatMap(({ total }) =>
      ['memory', 'cpu', 'gpu', 'cost'].map((key) => about(total[key].reserved)),
    ),
  );
  replayed.expectQuiet();
});

test('with 100,000 attempts it opens, searches, sorts, zooms and opens a task', async () => {
  const { dir, allot } = folderWith({ 'trace.tsv': traceOf(90_909) });
  await allot('report', 'trace.tsv', '-o', 'out.html');
  const { page, texts, expectQuiet } = await open(dir);
  expect((await texts('header .note'))[0]).toContain('100,000 attempts');
  expect(await page.locator('*').count()).toBeLessThan(2000);

  await page.click('[data-sort=memory]');
  expect((await texts('#list .name'))[0]).toBe('STEP3 (sample90908)');
  await page.selectOption('#tasks select', 'retried');
  await page.click('#more');
  expect(await texts('#count')).toEqual(['120 of 9,091']);
  await page.fill('#tasks input', 'SAMPLE70010 memory');
  await page.click('#list summary');
  await expect
    .poll(() => texts('.attempt b'))
    .toEqual(['Attempt 1 ran out of memory (exit 137)', 'Attempt 2 completed']);

  await page.locator('canvas').scrollIntoViewIfNeeded();
  const { x, y, width } = await page.locator('canvas').boundingBox();
  await page.mouse.move(x + width / 2, y + 30);
  await page.mouse.down();
  await page.mouse.move(x + width / 2 + 20, y + 30);
  await page.mouse.up();
  expect(await page.isVisible('#unzoom')).toBe(true);
  await page.mouse.click(x + width / 2, y + 30);
  const [, sample] = /^STEP0 \(sample(\d+)\)$/.exec((await texts('#list [open] .name')).join());
  expect(Number(sample) / 90_909).toBeCloseTo(0.51, 1);
  expectQuiet();
});

test("a run folder's page shows reasons, keeps names as text, and fits a dark phone", async () => {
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
  const phone = { colorScheme: 'dark', viewport: { width: 360, height: 700 } };
  const { page, texts, expectQuiet } = await open(dir, phone);

  expect(await page.title()).toBe('</title><b> · allot report');
  for (const place of ['#list', '#processes', '.lanes'])
    expect((await texts(`${place} .name`)).sort()).toEqual(names.toSorted());
  expect(await texts('.failure pre')).toEqual([names[0]]);
  await page.click('.failure a');
  await page.click('#list summary');
  await expect.poll(async () => (await texts('.attempt pre'))[0]).toBe(names[0]);
  expect((await texts('.attempt dd')).join()).toContain('tower: default, attempt 1');

  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(Math.max(...background.match(/\d+/g))).toBeLessThan(40);
  expect(await page.locator('img, script').count()).toBe(2);
  expectQuiet();
});
