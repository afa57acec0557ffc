// Finds amounts that a policy's retries drive up with no cap.
import { DIMENSIONS, FLAT_FIELDS } from '../../model/dimensions.ts';
import type { Plugin } from '../../plugin/define.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { TraceRecord } from '../../model/record.ts';
import { simulate, type SimulatedTask, type SimulationOptions } from '../../simulation/simulate.ts';
import { abridged, type Finding } from './finding.ts';
import { withTaps } from '../../plugin/wrap.ts';

/** No machine has this much, so no cap lies beyond. */
const absurd = (field: Field): number =>
  ({ count: 1e6, bytes: 2 ** 56, milliseconds: 1e13 })[DIMENSIONS[field].unit];

const FIELDS = [...FLAT_FIELDS, 'acceleratorMemory' as const];
type Field = (typeof FIELDS)[number];

export const MOST_ATTEMPTS = 1000;
/** An amount that has not grown for so many attempts has stopped. */
const PLATEAU = 25;
/** So many doublings in a row take a large request past most machines, within any usual budget. */
const DOUBLINGS = 3;
/** The search for a cap skips ahead by this factor, and so gets to attempt two billion in `STRIDES`. */
const STRIDE = 1.25;
const STRIDES = 96;

export interface Retried {
  readonly task: SimulatedTask;
  readonly cause: string;
  /** The attempts that the policy itself makes. */
  readonly attempts: readonly TraceRecord[];
  /** `unset` if no plugin decides on retries, so that whatever runs the tasks will. */
  readonly budget: 'limited' | 'endless' | 'unset';
}

/** `known` fields are not followed. */
export async function findUncapped(
  { task, cause, attempts: own, budget }: Retried,
  known: readonly (string | undefined)[],
  { cluster, ...options }: SimulationOptions,
): Promise<Omit<Finding, 'subject'>[]> {
  const fields = FIELDS.filter((field) => !known.includes(field));
  const attempts = budget === 'unset' ? await insist(task, fields, options) : own;
  const why = {
    limited: `It doubles at each retry after ${cause}`,
    endless: `Retries after ${cause} never end`,
    unset: `No plugin limits the retries after ${cause}`,
  }[budget];

  const found: Omit<Finding, 'subject'>[] = [];
  for (const field of fields) {
    const runsAway = budget === 'limited' ? doubles(attempts, field) : grows(attempts, field);
    if (!runsAway || (await hasCap(task, field, options))) continue;
    const message = `${field} keeps growing with no cap, and may outgrow every node. ${why}. Cap it, as with the limits plugin or Nextflow's resourceLimits.`;
    found.push({ kind: 'uncapped', field, message, attempts: abridged(attempts) });
  }
  return found;
}

function amountsOf(attempts: readonly TraceRecord[], field: Field): number[] {
  return attempts.filter(({ start }) => start !== undefined).map((record) => record[field] ?? 0);
}

function doubles(attempts: readonly TraceRecord[], field: Field): boolean {
  const last = amountsOf(attempts, field).slice(-DOUBLINGS - 1);
  return (
    last.length > DOUBLINGS &&
    last.every((amount, i) => i === 0 || (amount > 0 && amount >= 2 * last[i - 1]!))
  );
}

function grows(attempts: readonly TraceRecord[], field: Field): boolean {
  const amounts = amountsOf(attempts, field);
  const last = amounts.at(-1)!;
  return last > (last >= absurd(field) ? amounts[0]! : (amounts.at(-PLATEAU) ?? amounts[0]!));
}

/** Retries a task for as long as one of the fields grows. */
async function insist(
  task: SimulatedTask,
  fields: readonly Field[],
  { plugins = [], maxAttempts = MOST_ATTEMPTS, ...options }: SimulationOptions,
): Promise<TraceRecord[]> {
  const records: TraceRecord[] = [];
  const isOpen = (field: Field): boolean =>
    records.at(-1)![field]! < absurd(field) &&
    records.at(-1)![field]! > records.at(-PLATEAU)![field]!;
  const retrying: Plugin = {
    name: 'check',
    enforce: 'post',
    setup: () => ({
      onTrace: (record) => void records.push(record),
      onFailure: () => ({
        action: records.length < PLATEAU || fields.some(isOpen) ? 'retry' : 'finish',
      }),
    }),
  };
  const { attempts } = await simulate(task, {
    ...options,
    maxAttempts,
    plugins: [...plugins, retrying],
  });
  return attempts.filter(({ start }) => start !== undefined);
}

/** A slow growth may meet its cap only after thousands of retries, so the plugins are shown later attempts. */
async function hasCap(
  task: SimulatedTask,
  field: Field,
  options: SimulationOptions,
): Promise<boolean> {
  const plugins = options.plugins?.map((plugin) =>
    withTaps(plugin, (taps) => ({
      onFailure: undefined,
      beforeSubmit: taps.beforeSubmit && ((attempt) => taps.beforeSubmit!(later(attempt, field))),
    })),
  );
  const amounts = amountsOf(
    await insist(task, [field], { ...options, plugins, maxAttempts: STRIDES }),
    field,
  );
  return amounts.at(-1)! < absurd(field) && amounts.at(-1)! <= amounts.at(-2)!;
}

/** A policy grows an amount by the attempt's number or from the last failure, and both are raised. */
function later(attempt: Attempt, field: Field): Attempt {
  const number = Math.max(attempt.number, Math.floor(STRIDE ** attempt.number));
  const failures = attempt.failures.map((failure, index, all) => {
    const amount = field === 'acceleratorMemory' ? undefined : failure.resources[field];
    if (!amount || index < all.length - 1) return failure;
    return { ...failure, resources: { ...failure.resources, [field]: Math.ceil(amount * STRIDE) } };
  });
  return { ...attempt, number, failures };
}
