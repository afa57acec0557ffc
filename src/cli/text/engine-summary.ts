import type { Reserved, Totals } from '../../serve/engine/totals.ts';
import { counted } from '../../lib/counted.ts';
import { GB } from '../../model/units.ts';
import { printable } from '../print.ts';

const HOUR = 3_600_000;

/** How a run inside a workflow engine ends. `file` has its records. */
export function engineSummary(totals: Totals, file: string, hasPolicy: boolean): string[] {
  const { attempts, failures, reducedFailures, fallbacks, withoutMemory, refusals } = totals;
  if (attempts + refusals === 0) return ['allot: no task ran.'];
  const lines = [
    reservedLine('Memory', totals.memory, GB * HOUR, 'GB-hours'),
    withoutMemory > 0 && `Memory leaves out ${counted(withoutMemory, 'attempt')} with no request.`,
    reservedLine('Cpus', totals.cpus, HOUR, 'cpu-hours'),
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
    !hasPolicy && `What a policy would have done: allot replay ${file} --plugin learn`,
  ];
  return [
    `allot: ${counted(attempts, 'attempt')}, ${failures} failed.`,
    ...lines.flatMap((line) => (line ? `  ${printable(line)}` : [])),
  ];
}

function reservedLine(title: string, amounts: Reserved, per: number, unit: string): string {
  const { reserved, requested } = amounts;
  if (reserved === 0) return '';
  const show = (amount: number): string =>
    (amount / per).toLocaleString('en', { maximumSignificantDigits: 3 });
  const percent = requested && Math.round((100 * (reserved - requested)) / requested);
  const change = percent ? ` (${Math.abs(percent)}% ${percent < 0 ? 'less' : 'more'})` : '';
  return `${title}: reserved ${show(reserved)} ${unit}, where the pipeline asks for ${show(requested)}${change}.`;
}
