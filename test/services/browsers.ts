import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { launch } from 'puppeteer-core';

function onPath(program) {
  const path = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, program))
    .find(existsSync);
  if (!path) throw new Error(`${program} is not on PATH. Run: apt install ${program}`);
  return path;
}

/** Each starts Debian's browser, headless, with no background networking and no name lookups. */
export const BROWSERS = {
  Chromium: ({ dark = false } = {}) =>
    launch({
      executablePath: onPath('chromium'),
      pipe: true,
      timeout: 120_000,
      args: [
        // Its sandbox does not start as root, which a container's user often is.
        '--no-sandbox',
        '--disable-gpu',
        '--disable-background-networking',
        '--disable-component-update',
        '--disable-quic',
        '--no-proxy-server',
        '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
        `--blink-settings=preferredColorScheme=${dark ? 0 : 1}`,
      ],
    }),
  Firefox: ({ dark = false } = {}) =>
    launch({
      browser: 'firefox',
      executablePath: onPath('firefox-esr'),
      timeout: 120_000,
      extraPrefsFirefox: {
        'network.dns.disabled': true,
        'network.trr.mode': 5,
        'network.proxy.type': 0,
        'network.captive-portal-service.enabled': false,
        'network.connectivity-service.enabled': false,
        'dom.push.connection.enabled': false,
        'browser.region.network.url': '',
        'layout.css.prefers-color-scheme.content-override': dark ? 0 : 1,
      },
    }),
};

/** A new page, with every error that it logs or throws and every URL that it asks for. */
export async function watchedPage(browser) {
  const page = await browser.newPage();
  const [errors, requests] = [[], []];
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('request', (request) => requests.push(request.url()));
  const texts = (selector) =>
    page.$$eval(selector, (all) => all.map((one) => one.textContent.replace(/ {2,}/g, ' ').trim()));
  return { page, errors, requests, texts };
}
