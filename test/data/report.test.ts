import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { screens } from '../services/screens.ts';
import { folderWith } from '../support/cli.ts';
import { DATA } from './shared.ts';

const onEachScreen = screens();

async function reportOf(path) {
  const { dir, allot, read } = folderWith();
  expect(await allot('report', join(DATA, path), '-o', 'out.html')).toMatchObject({ code: 0 });
  return { file: join(dir, 'out.html'), page: read('out.html') };
}

test('the 53 lanes of a real rnaseq run have whole names, and its controls stay in sight', async () => {
  const { file } = await reportOf('traces/large/ichnos_rnaseq_run1.csv');
  await onEachScreen(file, async ({ texts, ...reader }) => {
    expect(new Set(await texts('.lanes .name')).size).toBe(53);
    expect(await reader.cutLabels()).toEqual([]);
    await reader.scrollTo('.lanes .lane:nth-child(30)');
    for (const part of ['#unzoom', '.axis span']) expect(await reader.isInSight(part)).toBe(true);
    await reader.screenshot('rnaseq');
    await reader.expectUsable();
  });
});

test('a trace that keeps only completed attempts shows its ten retried tasks', async () => {
  const { file } = await reportOf('traces/large/sizey_eager.csv');
  await onEachScreen(file, async ({ page, texts, screenshot }) => {
    expect((await texts('.lead'))[0]).toContain('10 after a retry');
    await screenshot('eager');
    await page.select('#tasks select', 'retried');
    expect(await texts('#count')).toEqual(['10 of 10']);
  });
});

test('every public history gives a page with no figure that is not a number', async () => {
  const paths = ['histories', 'traces/wild'].flatMap((folder) =>
    readdirSync(join(DATA, folder)).map((name) => join(folder, name)),
  );
  expect(paths.length).toBeGreaterThan(15);
  for (const path of paths) {
    const [main] = /<main>.*<\/main>/s.exec((await reportOf(path)).page);
    expect([path, main.match(/.{0,40}(NaN|Infinity|undefined|\[object).{0,40}/g)]).toEqual([
      path,
      null,
    ]);
  }
});
