// What a driver that dies leaves the next one, in an attempt's folder. Each file is on the disk before the step that it tells of.
import { rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parsedJson } from '../../lib/plain.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Outcome } from '../../model/outcome.ts';
import { maskSecrets } from '../../model/secrets.ts';
import { privateMode } from '../private-files.ts';
import { readIn } from '../workdir.ts';

/** Each is saved in a JSON file of its name. */
interface Saved {
  /** Where the Job is about to be asked for. The next driver's context may name another place. */
  readonly destination: { readonly server: string; readonly namespace: string };
  /** Proof of what ran, for when the Job has been deleted and its record is not in the journal. */
  readonly outcome: Outcome;
}

export async function save<Name extends keyof Saved>(
  name: Name,
  value: Saved[Name],
  { id }: Attempt,
  workdir: string,
): Promise<void> {
  const file = join(workdir, `${name}.json`);
  const text = JSON.stringify({ id, [name]: value });
  await writeFile(`${file}.new`, text, { mode: privateMode(workdir), flush: true });
  await rename(`${file}.new`, file);
}

export function saveOutcome(outcome: Outcome, attempt: Attempt, workdir: string): Promise<void> {
  const message = maskSecrets(outcome.message, attempt.env);
  return save('outcome', { ...outcome, message }, attempt, workdir);
}

export function saved<Name extends keyof Saved>(
  name: Name,
  { id }: Attempt,
  workdir: string,
): Saved[Name] | undefined {
  const found = parsedJson(readIn(workdir, `${name}.json`)?.text ?? '') as
    (Saved & { id: string }) | undefined;
  return found?.id === id ? found[name] : undefined;
}
