// What the policy saved in the run of an engine.
import { savingLines, savingOf } from '../../analysis/saving.ts';
import { isOfResource } from '../../model/reductions.ts';
import { type Facts, type Section, section } from '../facts.ts';
import { markup } from '../markup.ts';

/** A jobspec may leave its requests to the policy, so a run folder has nothing to compare with. */
export function saving({ subject, records }: Facts): Section | undefined {
  if (subject.trace.source.adviceFormat === 'allot') return undefined;
  if (!records.some(({ reasons }) => reasons.some(isOfResource))) return undefined;
  return section(
    'saving',
    'What the policy saved',
    markup`<p class="note">Against the pipeline’s own requests, over the same run times. An attempt that failed with less than its request counts against the policy.</p>`,
    savingLines(savingOf(records, subject.prices)).map((line) => markup`<p>${line}</p>`),
  );
}
