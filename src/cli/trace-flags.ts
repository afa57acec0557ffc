// A command's history, with the flags that add what it does not record: labels, and a user's own causes.
import { namesOwners, ownedBy, type Owners } from '../analysis/people.ts';
import { type Labels, labelsFrom } from '../analysis/replay/labels.ts';
import { readDocument } from '../formats/document.ts';
import type { Trace } from '../history/trace.ts';
import { loadTraces } from '../history/traces.ts';
import { type LoadedConfig, loadSettings } from '../load/config.ts';
import { readText } from '../load/files.ts';
import { applyCauses } from '../model/causes.ts';
import { printWarning } from './print.ts';

/** Prints the warnings of reading, and keeps them for a report, whose reader does not see the terminal. */
export async function loadHistory(
  paths: readonly string[],
  options: Pick<LoadedConfig, 'causes'> & Owners & { labels?: string; mayBeEmpty?: boolean },
): Promise<{ trace: Trace; warnings: string[]; labels?: Labels }> {
  const warnings: string[] = [];
  const warn = (message: string): void => {
    // A warning may quote anyone's row.
    if (!namesOwners(options)) warnings.push(message);
    printWarning(message);
  };
  const trace = ownedBy(await loadTraces(paths, warn, options), options);
  if (namesOwners(options) && trace.skipped.length > 0)
    warnings.push('Some rows of the history could not be read, so jobs may be missing.');
  applyCauses(trace.records, options.causes);
  const file = options.labels;
  if (file === undefined) return { trace, warnings };
  const processes = [...new Set(trace.records.map(({ process }) => process))];
  const labels = labelsFrom(readDocument(readText(file), { file }), processes, printWarning);
  return { trace, warnings, labels };
}

/** For a command that takes no policy, and so reads a config only when one is named. */
export async function causesIn(config?: string): Promise<LoadedConfig['causes']> {
  return config === undefined ? undefined : (await loadSettings(config)).causes;
}
