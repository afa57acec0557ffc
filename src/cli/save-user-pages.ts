// A folder with a page for each user, which only its maker can read.
import { createHash } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { jobsByUser } from '../analysis/people.ts';
import type { Trace } from '../history/trace.ts';
import { counted } from '../lib/counted.ts';
import { invalid, messageOf } from '../model/errors.ts';
import { maskedFields } from '../model/secrets.ts';
import { userPageOf } from '../report/user-page.ts';
import { printLines, printWarning } from './print.ts';
import { holdsOtherData } from './save-report.ts';

/** A name that is safe as it is, also where letter case is ignored. A web server would hand `index.html` to anyone. */
const PLAIN = /^(?!index$)[a-z\d_][a-z\d_.@-]{0,63}$/;

/** No two users have the same, since a plain name has no `~`. */
export function fileNameOf(user: string): string {
  if (PLAIN.test(user)) return `${user}.html`;
  const digest = createHash('sha256').update(user).digest('hex').slice(0, 16);
  return `${user.slice(0, 40).replace(/\W/g, '_')}~${digest}.html`;
}

/** It writes nothing if a page would replace a file that is not a report. */
export function saveUserPages(trace: Trace, folder = 'reports'): void {
  const pages = Array.from(jobsByUser(trace), ([user, jobs]) => ({
    user,
    jobs,
    file: join(folder, fileNameOf(user)),
  }));
  try {
    const taken = pages.find(({ file }) => holdsOtherData(file));
    if (taken) throw new Error(`${taken.file} exists, and is not a report`);
    mkdirSync(dirname(folder), { recursive: true });
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    for (const { user, jobs, file } of pages) {
      // An earlier page may have been opened to others, or be a link, and a new one takes on neither.
      rmSync(file, { force: true });
      const page = userPageOf(user, maskedFields(jobs), trace.timed);
      writeFileSync(file, page, { mode: 0o600, flag: 'wx' });
    }
  } catch (error) {
    throw invalid(`cannot be written: ${messageOf(error)}. Name another folder.`, { file: folder });
  }
  const nameless = trace.tasks.filter(([first]) => first!.user === undefined).length;
  if (nameless > 0) printWarning(`no page has the ${counted(nameless, 'job')} with no user.`);
  const renamed = pages.filter(({ user }) => !PLAIN.test(user));
  printLines(
    [
      `Wrote ${counted(pages.length, 'page')} to ${folder}, one for each user. Only you can read them.`,
      ...renamed.map(({ user, file }) => `  That of ${JSON.stringify(user)} is ${file}`),
    ],
    process.stderr,
  );
}
