import { type RunSaving, savingLines } from '../../analysis/saving.ts';
import type { Totals } from '../../serve/engine/totals.ts';
import { counted } from '../../lib/counted.ts';
import { printable } from '../print.ts';

/** How a run inside a workflow engine ends. `file` has its records. */
export function engineSummary(
  totals: Totals,
  saving: RunSaving,
  file: string,
  hasPolicy: boolean,
): string[] {
  const { attempts, failures, reducedFailures, fallbacks, refusals } = totals;
  if (attempts + refusals === 0) return ['allot: no task ran.'];
  const lines = [
    ...savingLines(saving),
    reducedFailures > 0 &&
      `${counted(reducedFailures, 'attempt')} failed with less than the pipeline's request.`,
    totals.stops > 0 && `Plugins stopped ${counted(totals.stops, 'attempt')}.`,
    fallbacks > 0 &&
      `The policy gave up on ${counted(fallbacks, 'task')}, which then got the pipeline's request.`,
    ...[...totals.capped].map(
      ([plugin, held]) =>
        `A cap beat the safety rules: ${plugin} held ${counted(held.attempts, 'attempt')} ` +
        `under the pipeline's request, and ${held.failures} failed.`,
    ),
    refusals > 0 &&
      `A refusal beat the safety rules for ${counted(refusals, 'task')}. The first: ${totals.firstRefusal}`,
    `Every attempt, with its reasons: allot report ${file}`,
    hasPolicy && 'What the next run gets, and what all have saved: allot history',
    !hasPolicy && `What a policy would have done: allot replay ${file} --plugin learn`,
  ];
  return [
    `allot: ${counted(attempts, 'attempt')}, ${failures} failed.`,
    ...lines.flatMap((line) => (line ? `  ${printable(line)}` : [])),
  ];
}
