// Whether a policy's history is of the samples that it is tried on. That flatters it, since a real run has new ones.
import type { RecordedTask } from '../../history/trace.ts';
import type { TraceRecord } from '../../model/record.ts';

/** `unknown` is for a trace or a history with no tags. */
export type HistoryOf = 'none' | 'same-samples' | 'other-samples' | 'unknown';

/** Tasks that build an index have the same tag in every run, so a few in common say nothing. */
const SAME = 0.25;

export function samplesIn(
  history: readonly TraceRecord[],
  tasks: readonly RecordedTask[],
): HistoryOf {
  if (history.length === 0) return 'none';
  const seen = new Set(history.flatMap(({ tag }) => tag ?? []));
  const tags = tasks.flatMap(([first]) => first!.tag ?? []);
  if (seen.size === 0 || tags.length === 0) return 'unknown';
  const shared = tags.filter((tag) => seen.has(tag)).length;
  return shared >= SAME * tags.length ? 'same-samples' : 'other-samples';
}

export const HISTORY_NOTES: Record<HistoryOf, string | false> = {
  none: false,
  'same-samples':
    'The history is of the same samples, going by their tags. Expect to save less on new ones.',
  'other-samples': 'The history is of other samples, going by their tags.',
  unknown:
    'With no tags, nothing shows whether the history is of the same samples. If it is, expect to save less on new ones.',
};
