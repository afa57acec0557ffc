// What a replay's figures are summed by: the process, or who used the resources.
import type { RecordedTask, Trace } from '../../history/trace.ts';
import { invalid } from '../../model/errors.ts';
import { namesIn, namesNo } from '../people.ts';

export type Grouping = 'process' | 'user' | 'account' | 'partition';

export type GroupOf = (task: RecordedTask) => string;

/** It throws if no task of the trace has such a field. */
export function groupsIn(trace: Trace, by: Grouping = 'process'): GroupOf {
  if (by === 'process') {
    const nameOf = namesIn(trace);
    return ([first]) => nameOf(first!);
  }
  const { records, file } = trace;
  const field = by === 'partition' ? 'queue' : by;
  if (!records.some((record) => record[field]))
    throw invalid(`--by ${by}: ${namesNo(by)}`, { file });
  return ([first]) => first![field] ?? `(no ${by})`;
}
