import { loadTraces } from '../../history/traces.ts';
import { importLearn } from '../../load/bundled.ts';
import { invalid } from '../../model/errors.ts';
import type { TraceRecord } from '../../model/record.ts';
import { printJson, printWarning } from '../print.ts';

/** Each path is one set of samples. */
export default async function tools(paths: string[]): Promise<number> {
  const sets: (readonly TraceRecord[])[] = [];
  for (const path of paths) sets.push((await loadTraces([path], printWarning)).records);
  const { toolTableOf } = await importLearn();
  const table = toolTableOf(sets);
  if (Object.keys(table).length === 0)
    throw invalid(
      'no task of these histories completed with a peak after 3 minutes or more. Give those of real runs.',
    );
  printJson(table);
  return 0;
}
