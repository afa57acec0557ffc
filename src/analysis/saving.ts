// What a policy did save in a run, against the pipeline's own requests over the same run times.
import { declaredIn, givenTo, isExtra } from '../history/own-requests.ts';
import { counted } from '../lib/counted.ts';
import { runtimeOf } from '../model/measurements.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Resources } from '../model/resources.ts';
import { GB, HOUR } from '../model/units.ts';
import type { Plugin } from '../plugin/define.ts';
import { costOf, type Measure, MEASURES, type Prices } from './replay/account.ts';

/** About what a cloud charges, in dollars. */
export const USUAL_PRICES: Prices = { cpu: 0.04, memory: 0.005, gpu: 1 };

/** GB-hours, cpu-hours, GPU-hours or money. */
export interface Compared {
  /** By every attempt, failed ones too. */
  readonly reserved: number;
  /** By the attempts that the pipeline would have made without the policy. */
  readonly requested: number;
  /** Below 0 where the policy cost more. */
  readonly saved: number;
}

export interface RunSaving extends Record<Measure | 'cost', Compared> {
  readonly attempts: number;
  readonly failures: number;
  /** Attempts that are left out of `memory`, since they or the pipeline state none. */
  readonly withoutMemory: number;
  /** Completed attempts that had fewer cpus than they asked for, and may have run longer for it. */
  readonly withFewerCpus: number;
  readonly prices: Prices;
}

const AMOUNT_OF: Record<Measure, (resources: Resources) => number | undefined> = {
  memory: ({ memory }) => (memory ? memory / GB : undefined),
  cpu: ({ cpus }) => cpus,
  gpu: ({ accelerator }) => accelerator?.count ?? 0,
};

/** Takes records one at a time, so that a long run need not keep them. */
export class SavingTally {
  /** Adds each record of its host. */
  readonly plugin: Plugin = {
    name: 'allot:saving',
    setup: () => ({ onTrace: (record) => this.add(record) }),
  };
  readonly #counts = { attempts: 0, failures: 0, withoutMemory: 0, withFewerCpus: 0 };
  readonly #reserved = { memory: 0, cpu: 0, gpu: 0 };
  readonly #requested = { memory: 0, cpu: 0, gpu: 0 };

  add(record: TraceRecord): void {
    const { status, start, realtime } = record;
    // It was refused, or withdrawn as it waited.
    if (status !== 'COMPLETED' && start === undefined && realtime === undefined) return;
    const given = givenTo(record);
    const declared = { cpus: given.cpus, ...declaredIn(record) };
    const hours = runtimeOf(record) / HOUR;
    const ownHours = isExtra(record) ? 0 : hours;
    for (const measure of MEASURES) {
      const [had, asked] = [given, declared].map(AMOUNT_OF[measure]);
      if (had !== undefined && asked !== undefined) {
        this.#reserved[measure] += had * hours;
        this.#requested[measure] += asked * ownHours;
      } else if (measure === 'memory') this.#counts.withoutMemory++;
    }
    this.#counts.attempts++;
    if (status === 'FAILED') this.#counts.failures++;
    if (status === 'COMPLETED' && given.cpus! < declared.cpus!) this.#counts.withFewerCpus++;
  }

  saving(prices = USUAL_PRICES): RunSaving {
    const compared = (amountIn: (hours: Record<Measure, number>) => number): Compared => {
      const [reserved, requested] = [amountIn(this.#reserved), amountIn(this.#requested)];
      return { reserved, requested, saved: requested - reserved };
    };
    return {
      ...this.#counts,
      memory: compared(({ memory }) => memory),
      cpu: compared(({ cpu }) => cpu),
      gpu: compared(({ gpu }) => gpu),
      cost: compared((hours) => costOf(prices, (measure) => hours[measure])),
      prices,
    };
  }
}

export function savingOf(records: Iterable<TraceRecord>, prices?: Prices): RunSaving {
  const tally = new SavingTally();
  for (const record of records) tally.add(record);
  return tally.saving(prices);
}

/** Three figures, however small, since a trial run costs a fraction of a cent. */
export function roughly(amount: number): string {
  return amount.toLocaleString('en', { maximumSignificantDigits: 3 });
}

/** `40% less` or `5% more`; empty if it is about the same. */
export function differenceOf({ requested, saved }: Compared): string {
  const percent = requested && Math.round((100 * saved) / requested);
  return percent ? `${Math.abs(percent)}% ${percent > 0 ? 'less' : 'more'}` : '';
}

/** A saving in sentences, as a run's summary, `allot history` and the report give it. */
export function savingLines(saving: RunSaving): string[] {
  const { memory, cpu, gpu, cost, withoutMemory, withFewerCpus, prices } = saving;
  const against = (one: Compared): string =>
    [roughly(one.requested), differenceOf(one) && `(${differenceOf(one)})`].join(' ').trim();
  const line = (title: string, one: Compared, unit: string): string | false =>
    one.reserved + one.requested > 0 &&
    `${title}: reserved ${roughly(one.reserved)} ${unit}, where the pipeline asks for ${against(one)}.`;
  const rates = [
    `${prices.cpu ?? 0} a cpu-hour`,
    `${prices.memory ?? 0} a GB-hour`,
    ...(gpu.reserved + gpu.requested > 0 ? [`${prices.gpu ?? 0} a GPU-hour`] : []),
  ];
  return [
    line('Memory', memory, 'GB-hours'),
    withoutMemory > 0 && `Memory leaves out ${counted(withoutMemory, 'attempt')} with no request.`,
    line('Cpus', cpu, 'cpu-hours'),
    withFewerCpus > 0 &&
      `That assumes that fewer cpus did not slow the ${counted(withFewerCpus, 'attempt')} that had them.`,
    line('GPUs', gpu, 'GPU-hours'),
    cost.reserved > 0 &&
      `Cost: ${roughly(cost.reserved)}${differenceOf(cost) && ` in place of ${against(cost)}`}, at ${new Intl.ListFormat('en-GB').format(rates)}.`,
  ].filter((one) => one !== false);
}
