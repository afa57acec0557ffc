// Opens a report in each browser, and drives it as its reader would.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import axe from 'axe-core';
import { afterAll, beforeAll, expect } from 'vitest';
import { BROWSERS, watchedPage } from './browsers.ts';

const VIEWPORTS = { desktop: { width: 1280, height: 800 }, phone: { width: 390, height: 760 } };
const SCREENS = {
  Chromium: { size: 'desktop', dark: false },
  Firefox: { size: 'phone', dark: true },
};

/**
 * Gives `onEachScreen(file, check)`, which checks once in each browser, or under `bothSizes` twice.
 * One browser of each kind lives as long as the test file that calls this.
 */
export function screens(setups = SCREENS) {
  const running = [];
  beforeAll(async () => {
    for (const [name, start] of Object.entries(BROWSERS))
      running.push({ name, ...setups[name], browser: await start(setups[name]) });
  }, 300_000);
  afterAll(() => Promise.all(running.map(({ browser }) => browser.close())), 120_000);

  return async (file, check, { bothSizes = false } = {}) => {
    expect(running).toHaveLength(2);
    const all = bothSizes
      ? running.flatMap((one) => Object.keys(VIEWPORTS).map((size) => ({ ...one, size })))
      : running;
    for (const { browser, ...screen } of all) {
      const { page, errors, requests, texts } = await watchedPage(browser);
      try {
        await page.setViewport(VIEWPORTS[screen.size]);
        await page.goto(pathToFileURL(file).href);
        await page.waitForSelector('#list details');
        await check({ ...screen, page, texts, ...actionsOn(page, texts, screen) });
        const fetched = requests.filter((url) => !/^data:|\.html(#\w+)?$/.test(url));
        expect([errors, fetched]).toEqual([[], []]);
      } catch (error) {
        error.message = `In ${screen.name} on a ${screen.size}: ${error.message}`;
        throw error;
      } finally {
        await page.close();
      }
    }
  };
}

function actionsOn(page, texts, { name, size }) {
  const boxOf = (selector) => page.$eval(selector, (one) => one.getBoundingClientRect().toJSON());
  return {
    boxOf,
    numbers: async (selector) =>
      (await texts(selector)).map((text) => Number.parseFloat(text.replaceAll(',', ''))),
    scrollTo: (selector) => page.$eval(selector, (one) => one.scrollIntoView({ block: 'center' })),
    /** With a mouse, or on a phone with a finger. */
    point: (x, y) =>
      size === 'phone'
        ? page.touchscreen.tap(Math.round(x), Math.round(y))
        : page.mouse.click(Math.round(x), Math.round(y)),
    search: async (words) => {
      await page.$eval('#tasks input', (input) => (input.focus(), input.select()));
      await page.keyboard.type(words);
    },
    /** Whether the reader can see the middle of it: on the screen, and under nothing else. */
    isInSight: (selector) =>
      page.$eval(selector, (one) => {
        const { x, y, width, height } = one.getClientRects()[0];
        return one.contains(document.elementFromPoint(x + width / 2, y + height / 2));
      }),
    /** The timeline's labels whose text does not all lie in their own box and lane. */
    cutLabels: () =>
      page.$$eval('.lanes .name', (labels) =>
        labels
          .filter((label) => {
            const range = new Range();
            range.selectNodeContents(label);
            const [text, box, lane] = [range, label, label.closest('.lane')].map((one) =>
              one.getBoundingClientRect(),
            );
            return (
              text.width > box.width + 1 || text.right > lane.right || text.bottom > lane.bottom
            );
          })
          .map((label) => label.textContent),
      ),
    /** The words that are split over two lines. */
    brokenWords: () =>
      page.$eval('main', (main) => {
        const [broken, walker] = [[], document.createTreeWalker(main, NodeFilter.SHOW_TEXT)];
        for (let node; (node = walker.nextNode());) {
          if (node.parentElement.closest('pre')) continue;
          for (const { 0: word, index } of node.data.matchAll(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g)) {
            const range = new Range();
            range.setStart(node, index);
            range.setEnd(node, index + word.length);
            const tops = [...range.getClientRects()]
              .filter(({ width }) => width > 0)
              .map(({ top }) => top);
            if (new Set(tops).size > 1) broken.push(`${word} in ${node.data}`);
          }
        }
        return broken;
      }),
    /** Checks that nothing sticks out sideways, and that axe-core has no serious finding. */
    expectUsable: async () => {
      await page.evaluate(axe.source);
      const { violations, passes } = await page.evaluate(async () => {
        const result = await window.axe.run({ resultTypes: ['violations'] });
        return { violations: result.violations, passes: result.passes.length };
      });
      const serious = violations
        .filter(({ impact }) => impact === 'serious' || impact === 'critical')
        .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
      expect(serious).toEqual([]);
      expect(passes).toBeGreaterThan(20);
      const root = await page.$eval('html', (html) => [html.scrollWidth, html.clientWidth]);
      expect(root[0]).toBe(root[1]);
    },
    /** Kept for a person to look at, if ALLOT_SCREENSHOTS names a folder. */
    screenshot: async (title, options) => {
      const folder = process.env.ALLOT_SCREENSHOTS;
      if (!folder) return;
      mkdirSync(folder, { recursive: true });
      await page.screenshot({ ...options, path: join(folder, `${title}-${name}-${size}.png`) });
    },
  };
}
