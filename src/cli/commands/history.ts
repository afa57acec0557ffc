import { existsSync } from 'node:fs';
import { learntFrom, pastRuns } from '../../analysis/learnt.ts';
import { foldersIn, runFilesIn } from '../../history/places.ts';
import { recall } from '../../history/remember.ts';
import { defined } from '../../lib/plain.ts';
import { invalid } from '../../model/errors.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { EngineFlags } from '../engine-policy.ts';
import { enterProject, nextRunIn } from '../next-run.ts';
import { pricesOf } from '../prices.ts';
import { printJson, printLines, printWarning as warn } from '../print.ts';
import { folderLines, type LearntFolder, runLines } from '../text/history.ts';

export default async function history(
  dir: string | undefined,
  flags: EngineFlags & { price?: string },
): Promise<number> {
  const prices = flags.price === undefined ? undefined : pricesOf(flags.price);
  if (dir !== undefined && !existsSync(dir))
    throw invalid('there is no such folder. Name one where a pipeline ran.', { file: dir });
  const { remember, records } = await enterProject(flags, dir);

  const histories: LearntFolder[] = [];
  const remembered: TraceRecord[][] = [];
  for (const folder of foldersIn(remember)) {
    const next = await nextRunIn(folder, flags);
    // Making the policy has read the folder already, and warned of any damage.
    const own = recall(folder.dir, () => {});
    const { pipeline, profile } = next.last ?? {};
    const policy = next.policy.plugins.map(({ name }) => name);
    const processes = await learntFrom(own, next);
    histories.push(defined({ dir: folder.dir, pipeline, profile, policy, processes }));
    remembered.push(own);
  }
  const files = records === undefined ? [] : runFilesIn(records);
  const { runs, total } = await pastRuns(files, remembered.flat(), { prices, warn });

  if (flags.json) printJson({ histories, runs, total });
  else
    printLines([
      ...histories.flatMap(folderLines),
      ...(histories.length > 0 ? [] : [`Nothing is remembered in ${remember}.`]),
      ...runLines(runs, total),
    ]);
  return 0;
}
