// The flags that add to a trace what it does not record: labels, and a user's own causes.
import { type Labels, labelsFrom } from '../analysis/replay/labels.ts';
import { readDocument } from '../formats/document.ts';
import type { Trace } from '../history/readers/read.ts';
import { loadSettings } from '../load/config.ts';
import { readText } from '../load/files.ts';
import { loadTraces } from '../history/traces.ts';
import { applyCauses } from '../model/causes.ts';
import { printWarning } from './print.ts';

/** Prints the warnings of reading, and keeps them for a report, whose reader does not see the terminal. */
export async function loadWithWarnings(
  paths: readonly string[],
): Promise<{ trace: Trace; warnings: string[] }> {
  const warnings: string[] = [];
  const trace = await loadTraces(paths, (message) => {
    warnings.push(message);
    printWarning(message);
  });
  return { trace, warnings };
}

export function loadLabels(file: string | undefined, { records }: Trace): Labels | undefined {
  if (file === undefined) return undefined;
  const processes = [...new Set(records.map(({ process }) => process))];
  return labelsFrom(readDocument(readText(file), { file }), processes, printWarning);
}

/** For a command that takes no policy, and so reads a config only when one is named. */
export async function applyConfigCauses(trace: Trace, file?: string): Promise<Trace> {
  if (file !== undefined) applyCauses(trace.records, (await loadSettings(file)).causes);
  return trace;
}
