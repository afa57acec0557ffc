// Tells an exporter of a run that is over, as a host would have told it at the time.
import { systemClock } from '../lib/clock.ts';
import type { Summary } from '../plugin/events.ts';
import { Hooks } from '../plugin/hooks.ts';
import type { Plugin } from '../plugin/define.ts';
import { install, type Installed } from '../plugin/install.ts';
import { contextsFor } from '../host/context.ts';
import { AllotError } from '../model/errors.ts';
import type { RecordedRun } from '../history/journal/run.ts';

export interface ExportOptions {
  readonly hookTimeout: number;
  /** Whether a plugin that also decides, as a budget does, should hear of the same attempts again. */
  readonly evenPolicies: boolean;
  readonly warn: (message: string) => void;
}

/** What went wrong, each thing once. Undefined for a plugin that is no exporter. */
export async function exportRun(
  recorded: RecordedRun,
  plugin: Plugin,
  { hookTimeout, evenPolicies, warn }: ExportOptions,
): Promise<string[] | undefined> {
  const deadline = { timeout: hookTimeout, clock: systemClock };
  const context = contextsFor({
    clock: systemClock,
    history: [],
    simulated: false,
    backfill: true,
  })(warn);
  let installed: Installed;
  try {
    installed = await install(plugin, context, deadline);
  } catch (error) {
    if (error instanceof AllotError) return [error.message];
    throw error;
  }
  try {
    const { taps } = installed;
    const decides = taps.beforeSubmit ?? taps.beforeAcquire ?? taps.beforeStart ?? taps.onFailure;
    if (!taps.onTrace || (decides && !evenPolicies)) return undefined;

    const hooks = new Hooks(deadline, [installed]);
    const problems = new Set<string>();
    const note = (errors: readonly AllotError[]): void =>
      errors.forEach(({ message }) => problems.add(message));
    note(await hooks.notify('onStart', recorded.run));
    for (const record of recorded.records) note(await hooks.notify('onTrace', record));
    note(await hooks.notify('onClose', summaryOf(recorded)));
    return [...problems];
  } finally {
    installed.tenure.end();
  }
}

/** A run with no end is given as cancelled at its last record, so that nothing shows it as a success. */
function summaryOf({ run, records, end }: RecordedRun): Summary {
  const attempts = { COMPLETED: 0, FAILED: 0, ABORTED: 0 };
  for (const { status } of records) attempts[status]++;
  const complete = end?.time ?? records.at(-1)?.complete ?? run.start;
  return { ...run, complete, status: end?.status ?? 'cancelled', attempts };
}
