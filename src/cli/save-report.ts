import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { toldApart } from '../analysis/people.ts';
import type { WhatIf } from '../analysis/replay/what-if.ts';
import { privateMode } from '../executors/private-files.ts';
import { type LoadedHistory, subjectOf } from '../report/subject.ts';
import { invalid, messageOf } from '../model/errors.ts';
import { masked } from '../model/secrets.ts';
import { printLines } from './print.ts';
import { SIGNATURE } from '../report/document.ts';
import { pageOf } from '../report/page.ts';

interface Contents extends LoadedHistory {
  readonly paths: readonly string[];
  readonly replay?: WhatIf;
}

/** With no file, the page goes to stdout; or to `report.html`, if that is a terminal. */
export async function saveReport(
  { paths, replay, ...loaded }: Contents,
  given?: string,
): Promise<void> {
  const page = await pageOf(
    await subjectOf({ ...loaded, trace: toldApart(loaded.trace) }, paths),
    replay && masked(replay),
  );
  const file = given ?? (process.stdout.isTTY ? 'report.html' : undefined);
  if (file === undefined) return void process.stdout.write(page);
  try {
    if (holdsOtherData(file)) throw new Error('it exists, and is not a report');
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, page, { mode: privateMode(dirname(file)) });
  } catch (error) {
    throw invalid(`cannot be written: ${messageOf(error)}. Name another file.`, { file });
  }
  printLines([`Report: ${file}`], process.stderr);
}

/** Whether a file has something in it that is not a report, and so must not be replaced. */
export function holdsOtherData(file: string): boolean {
  const holdsData = existsSync(file) && statSync(file).size > 0;
  return holdsData && !readFileSync(file, 'latin1').startsWith(SIGNATURE);
}
