import { counted } from '../lib/counted.ts';
import { loadJobspec } from '../load/jobspec.ts';
import { checkSubsystems } from '../load/subsystems.ts';
import type { Jobspec } from '../model/jobspec.ts';
import { hideSecrets, secretsOf } from '../model/secrets.ts';
import type { PolicyFlags } from './policy.ts';
import { printLines, printWarning } from './print.ts';

export interface JobspecFlags extends PolicyFlags {
  subsystems?: string;
}

/** Reads a jobspec, prints what its sheets hold and its warnings, and says what software it is missing. */
export function openJobspec(
  file: string,
  { subsystems }: JobspecFlags,
): { jobspec: Jobspec; missing: readonly string[] } {
  const jobspec = loadJobspec(file);
  for (const task of jobspec.tasks) hideSecrets(secretsOf(task));
  const { missing, warnings } = checkSubsystems(jobspec, subsystems);
  const sheetLines = (jobspec.sheets ?? []).map(
    ({ path, rows, columns }) => `${path}: ${counted(rows, 'row')} of ${columns.join(', ')}`,
  );
  printLines(sheetLines, process.stderr);
  [...jobspec.warnings, ...warnings].forEach(printWarning);
  return { jobspec, missing };
}
