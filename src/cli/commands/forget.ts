import type { Command } from 'commander';
import { lastRunIn } from '../../history/last-run.ts';
import { foldersIn } from '../../history/places.ts';
import { forgetIn, isBeingWritten, recall } from '../../history/remember.ts';
import { counted } from '../../lib/counted.ts';
import { groupBy } from '../../lib/group-by.ts';
import { orUndefined } from '../../lib/or-undefined.ts';
import { defined } from '../../lib/plain.ts';
import { suggest } from '../../lib/suggest.ts';
import { invalid } from '../../model/errors.ts';
import { selects } from '../../plugin/selectors.ts';
import type { EngineFlags } from '../engine-policy.ts';
import { placesOf } from '../next-run.ts';
import { printJson, printLines, printWarning } from '../print.ts';

export default async function forget(
  pattern: string,
  given: string | undefined,
  _: unknown,
  command: Command,
): Promise<number> {
  const flags = command.optsWithGlobals<EngineFlags & { dryRun?: boolean }>();
  const { remember } = await placesOf(flags, given);
  const folders = foldersIn(remember).map(({ dir }) => ({
    dir,
    byProcess: groupBy(recall(dir, printWarning), ({ process }) => process),
  }));
  const known = new Set(folders.flatMap(({ byProcess }) => [...byProcess.keys()]));
  if (known.size === 0) throw invalid('nothing is remembered here.', { file: remember });
  const names = namesMatching(pattern, [...known]);

  const forgotten = folders.flatMap(({ dir, byProcess }) => {
    const processes = names.flatMap((process) =>
      byProcess.has(process) ? { process, records: byProcess.get(process)!.length } : [],
    );
    if (processes.length === 0) return [];
    return defined({ dir, processes, file: flags.dryRun ? undefined : forgetIn(dir, names) });
  });

  for (const { dir } of forgotten) {
    if (isBeingWritten(dir))
      printWarning(`a run that is going on in ${dir} keeps what it has learnt, and adds to it.`);
    const traces = lastRunIn(dir)?.flags.history;
    if (traces)
      printWarning(`the last run also read --history ${String(traces)}, which stays as it is.`);
  }
  if (flags.json) printJson({ forgotten });
  else
    printLines(
      forgotten.flatMap(({ dir, processes, file }) => [
        `${file ? 'Forgot' : 'Would forget'}, in ${dir}:`,
        ...processes.map(({ process, records }) => `  ${process}: ${counted(records, 'record')}`),
        ...(file ? [`To undo this, delete ${file}`] : []),
      ]),
    );
  return 0;
}

/** As `withName` matches, but a name such as `align+sort` first stands for itself. */
function namesMatching(pattern: string, known: readonly string[]): string[] {
  if (known.includes(pattern) && !pattern.match(/^\w+$/)) return [pattern];
  // A negated selector matches `WF:ALIGN` if either it or `ALIGN` differs, which would forget too much.
  const isNegated = /^!./.test(pattern);
  const selector = { by: 'withName', pattern: pattern.slice(Number(isNegated)) } as const;
  const names = orUndefined(() =>
    known.filter((name) => selects(selector, { name }) !== isNegated),
  );
  if (!names)
    throw invalid(`"${pattern}" is not a regular expression. For "anything", write .* and not *.`);
  if (names.length > 0) return names.sort();
  const hint = /[^.]\*/.test(pattern)
    ? 'For "anything", write .* and not *.'
    : suggest(pattern, new Set(known.map((name) => name.split(':').at(-1)!)));
  throw invalid(`no remembered process matches "${pattern}". ${hint}`);
}
