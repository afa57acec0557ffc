// What a replay's figures are summed by: the process, or who used the resources.
import type { RecordedTask, Trace } from '../../history/trace.ts';
import { invalid } from '../../model/errors.ts';

export type Grouping = 'process' | 'user' | 'account' | 'partition';

export type GroupOf = (task: RecordedTask) => string;

/** It throws if no task of the trace has such a field. */
export function groupsIn({ records, file }: Trace, by: Grouping = 'process'): GroupOf {
  const field = by === 'partition' ? 'queue' : by;
  if (by !== 'process' && !records.some((record) => record[field]))
    throw invalid(
      `--by ${by}: this history names no ${by}. The output of sacct does, given the columns User, Account and Partition.`,
      { file },
    );
  return ([first]) => first![field] ?? `(no ${by})`;
}
