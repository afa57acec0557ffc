// An attempt's outcome, in its folder. It is on the disk before its Job is deleted, so a driver
// that dies before it has journalled the record leaves the next one proof of what ran.
import { rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parsedJson } from '../../lib/plain.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Outcome } from '../../model/outcome.ts';
import { maskSecrets } from '../../model/secrets.ts';
import { privateMode } from '../private-files.ts';
import { readIn } from '../workdir.ts';

const FILE = 'outcome.json';

export async function saveOutcome(
  workdir: string,
  outcome: Outcome,
  { id, env }: Attempt,
): Promise<void> {
  const file = join(workdir, FILE);
  const text = JSON.stringify({
    id,
    outcome: { ...outcome, message: maskSecrets(outcome.message, env) },
  });
  await writeFile(`${file}.new`, text, { mode: privateMode(workdir), flush: true });
  await rename(`${file}.new`, file);
}

export function savedOutcome(workdir: string, attempt: Attempt): Outcome | undefined {
  const saved = parsedJson(readIn(workdir, FILE)?.text ?? '') as
    { id: string; outcome: Outcome } | undefined;
  return saved?.id === attempt.id ? saved.outcome : undefined;
}
