// Finds amounts with no cap, by retrying a task far past its budget.
import type { Plugin } from '../../plugin/define.ts';
import type { TraceRecord } from '../../model/record.ts';
import { simulate, type SimulatedTask, type SimulationOptions } from '../../simulation/simulate.ts';
import { abridged, type Finding } from './finding.ts';

/** No machine has this much, so no cap lies beyond. */
const ABSURD = {
  cpus: 1e6,
  memory: 2 ** 56,
  disk: 2 ** 60,
  time: 1e13,
  acceleratorMemory: 2 ** 56,
};
const FIELDS = Object.keys(ABSURD) as (keyof typeof ABSURD)[];

export const MOST_ATTEMPTS = 1000;
/** An amount that has not grown for so many attempts has stopped. */
const PLATEAU = 25;

/** Fit would hide what the policy asks for, so this uses no cluster. `known` fields are not followed. */
export async function findUncapped(
  task: SimulatedTask,
  failure: string,
  known: readonly (string | undefined)[],
  { cluster, ...options }: SimulationOptions,
): Promise<Omit<Finding, 'subject'>[]> {
  const fields = FIELDS.filter((field) => !known.includes(field));
  const records: TraceRecord[] = [];
  const runaways = new Map<keyof typeof ABSURD, TraceRecord[]>();
  const grows = (field: keyof typeof ABSURD): boolean =>
    (records.at(-1)![field] ?? 0) > (records.at(-PLATEAU)?.[field] ?? 0);

  const insist: Plugin = {
    name: 'check',
    enforce: 'post',
    setup: () => ({
      onTrace(record) {
        records.push(record);
        const absurd = fields.filter(
          (field) => record[field]! >= ABSURD[field] && record[field]! > records[0]![field]!,
        );
        for (const field of absurd) if (!runaways.has(field)) runaways.set(field, [...records]);
      },
      onFailure() {
        const goesOn =
          records.length < PLATEAU || fields.some((field) => !runaways.has(field) && grows(field));
        return { action: goesOn ? 'retry' : 'finish' };
      },
    }),
  };
  const plugins = [...(options.plugins ?? []), insist];
  const { endless, error } = await simulate(task, {
    ...options,
    plugins,
    maxAttempts: MOST_ATTEMPTS,
  });

  // Doubling for long enough overflows, which ends the probe while slower amounts still grow.
  if (endless || (error?.code === 'plugin-failed' && runaways.size > 0)) {
    records.pop();
    for (const field of fields)
      if (!runaways.has(field) && grows(field))
        runaways.set(field, runaways.size > 0 ? records.slice(0, PLATEAU) : records);
  }
  return [...runaways].map(([field, attempts]) => ({
    kind: 'uncapped',
    field,
    message: `${field} keeps growing with no cap, if retried past its budget after ${failure}. Cap it, as with the limits plugin or Nextflow's resourceLimits.`,
    attempts: abridged(attempts),
  }));
}
