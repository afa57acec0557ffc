import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build, createLogger, preview } from 'vite';
import { expect, onTestFinished, test } from 'vitest';
import { folderWith, ROOT } from '../support/cli.ts';
import { BROWSERS, watchedPage } from './browsers.ts';

test('bundled by Vite with no settings, allot matches a shape and runs a retry in Chromium', async () => {
  const { dir: root } = folderWith();
  cpSync(join(ROOT, 'examples/browser'), root, { recursive: true });
  mkdirSync(join(root, 'node_modules'));
  symlinkSync(ROOT, join(root, 'node_modules/allot'));
  const warnings = [];
  const customLogger = { ...createLogger('silent'), warn: (text) => warnings.push(text) };
  await build({ root, customLogger });
  expect(warnings).toEqual([]);

  const server = await preview({ root, customLogger, preview: { host: '127.0.0.1', port: 0 } });
  onTestFinished(() => server.close());
  const browser = await BROWSERS.Chromium();
  onTestFinished(() => browser.close());
  const { page, errors, texts } = await watchedPage(browser);
  await page.goto(server.resolvedUrls.local[0]);
  await expect
    .poll(async () => [errors, await texts('li')], { timeout: 30_000 })
    .toEqual([
      [],
      [
        'Two nodes with a GPU: gpu1, gpu2',
        'Attempt 1 with 2 cpus, 4 GB: out-of-memory',
        'Attempt 2 with 4 cpus, 8 GB: done',
      ],
    ]);

  const assets = join(root, 'dist/assets');
  const bundle = Buffer.concat(readdirSync(assets).map((name) => readFileSync(join(assets, name))));
  const [, plain, zipped] = /(\d+) kB, or (\d+) kB gzipped/.exec(
    readFileSync(join(ROOT, 'docs/guides/embedding.md'), 'utf8').replaceAll('\n', ' '),
  );
  // The manual's figures are right to within 5%.
  expect(bundle.length / 1000 / plain).toBeCloseTo(1, 1);
  expect(gzipSync(bundle).length / 1000 / zipped).toBeCloseTo(1, 1);
});
