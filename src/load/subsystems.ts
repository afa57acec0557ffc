import { existsSync, readdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { checkSoftware, readSubsystem } from '../formats/subsystem.ts';
import { invalid } from '../model/errors.ts';
import type { Jobspec } from '../model/jobspec.ts';
import { readText } from './files.ts';

/** Which of the software that a jobspec requires is missing. */
export interface SoftwareCheck {
  /** A sentence for each of the jobspec's `requires` that is not met. */
  readonly missing: readonly string[];
  /** One for each subsystem that has no file, and so could not be checked. */
  readonly warnings: readonly string[];
}

/** Checks a jobspec's `requires` against the JGF files under a folder, by default `~/.compspec/subsystems`. */
export function checkSubsystems({ requires }: Jobspec, folder?: string): SoftwareCheck {
  if (folder !== undefined && !statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw invalid('there is no such folder of subsystems.', { file: folder });
  }
  const root = folder ?? join(homedir(), '.compspec', 'subsystems');
  const names =
    requires.length > 0 && existsSync(root)
      ? readdirSync(root, { recursive: true, encoding: 'utf8' })
      : [];
  const files = names.filter((name) => name.endsWith('.json')).map((name) => join(root, name));

  const { missing, unknown } = checkSoftware(
    requires,
    files.map((file) => readSubsystem(readText(file), { file })),
  );
  const warnings = unknown.map(
    (name) => `subsystem "${name}" has no file in ${root}, so it is not checked.`,
  );
  return { missing, warnings };
}
