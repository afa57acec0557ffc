import { loadJobspec } from '../load/jobspec.ts';
import { checkSubsystems } from '../load/subsystems.ts';
import type { Jobspec } from '../model/jobspec.ts';
import type { PolicyFlags } from './policy.ts';
import { printWarning } from './print.ts';

export interface JobspecFlags extends PolicyFlags {
  subsystems?: string;
}

/** Reads a jobspec, prints its warnings, and says what software it is missing. */
export function openJobspec(
  file: string,
  { subsystems }: JobspecFlags,
): { jobspec: Jobspec; missing: readonly string[] } {
  const jobspec = loadJobspec(file);
  const { missing, warnings } = checkSubsystems(jobspec, subsystems);
  [...jobspec.warnings, ...warnings].forEach(printWarning);
  return { jobspec, missing };
}
