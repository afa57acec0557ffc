// What the tasks of one process and one variant have shown.
import { type Cause, peakOf, type Reason, runtimeOf, type TraceRecord } from 'allot';
import { Balance } from './balance.ts';
import { ROOM, type Stakes } from './ladder.ts';
import { Peaks } from './peaks.ts';
import { Runs } from './runs.ts';

const NOT_FROM_SIZE: readonly (Cause | undefined)[] = ['cancelled', 'preempted', 'node-failure'];

export class Experience {
  readonly peaks: Peaks;
  readonly runs = new Runs();
  readonly balance = new Balance();
  /** How its tasks have fared in this run: none has ended, some failed and none has completed, or one has completed. */
  #standing: 'untried' | 'failing' | 'proven' = 'untried';
  #isOld: boolean;

  /** `isOld` says that what is added first is from earlier runs, until `beginRun`. */
  constructor(isOld: boolean) {
    this.#isOld = isOld;
    this.peaks = new Peaks(isOld);
  }

  get standing(): 'untried' | 'failing' | 'proven' {
    return this.#standing;
  }

  beginRun(): void {
    this.#isOld = false;
    this.peaks.beginRun();
    this.runs.forecast();
  }

  add(record: TraceRecord, stakes: Stakes): void {
    const { status, cause } = record;
    if (status === 'ABORTED' || NOT_FROM_SIZE.includes(cause)) return;
    const runtime = Math.max(1, runtimeOf(record));
    const isOwn = ownChange(record, 'memory') !== undefined;
    if (status === 'COMPLETED' || cause === 'timeout')
      this.runs.add(record, ownChange(record, 'cpus') !== undefined);

    if (status === 'COMPLETED') {
      const peak = needOf(record, stakes.declared);
      if (!peak) return;
      const isFirst = record.attempt === 1;
      // A retry tells nothing new of a cut, but it does show that a raise would have paid.
      if (isFirst || peak > (stakes.declared ?? Infinity))
        this.#weigh(isOwn && isFirst ? record.memory : undefined, peak, runtime, stakes);
      this.peaks.addPeak(record, peak, runtime, stakes.declared, isOwn);
      if (!this.#isOld) this.#standing = 'proven';
      return;
    }
    if (isOwn) this.balance.add(record.memory ?? 0, Infinity, runtime, stakes);
    const tooLittle = cause === 'out-of-memory' && (record.memory ?? record.peakRss);
    if (tooLittle) this.peaks.addFailure(record, tooLittle, runtime, stakes.declared);
    if ((tooLittle || isOwn) && !this.#isOld && this.#standing === 'untried')
      this.#standing = 'failing';
  }

  /** While `learn` stands back, what it would have given counts too. So it returns once that would have paid. */
  #weigh(given: number | undefined, peak: number, runtime: number, stakes: Stakes): void {
    const { balance, peaks } = this;
    if (given !== undefined) return balance.add(given, Math.min(peak, given), runtime, stakes);
    const { declared = 0 } = stakes;
    const supposed = ROOM * peaks.largest;
    if (balance.isLosing && supposed > 0 && (supposed < declared || peaks.hasOutgrown(declared)))
      balance.add(supposed, peak, runtime, stakes);
  }
}

/** A request that held is enough, whatever the peak: that may count shared pages several times. */
function needOf(record: TraceRecord, declared = Infinity): number {
  return Math.min(peakOf(record) ?? 0, Math.max(record.memory || Infinity, declared));
}

export function ownChange(
  { reasons }: Pick<TraceRecord, 'reasons'>,
  field: string,
): Reason | undefined {
  return reasons?.find((reason) => reason.plugin === 'learn' && reason.field === field);
}

/** The memory that the attempt had when `learn` was asked. Where it changed none, a cap may have lowered that since. */
export function declaredMemoryIn(record: TraceRecord): number | undefined {
  const own = ownChange(record, 'memory');
  if (own) return typeof own.from === 'number' ? own.from : undefined;
  let most = record.memory || undefined;
  for (const { field, from } of record.reasons ?? [])
    if (field === 'memory' && typeof from === 'number') most = Math.max(most ?? 0, from);
  return most;
}
