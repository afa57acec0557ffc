import { andThen, type MaybePromise } from '../lib/maybe-promise.ts';
import type { AllotError } from '../model/errors.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Progress, Run, RunStatus, Summary, Transition } from '../plugin/events.ts';
import type { Hooks } from '../plugin/hooks.ts';
import type { Verdict } from './api.ts';
import type { Ending } from './ending.ts';
import type { HostLease } from './lease.ts';
import { openRecordOf, recordOf } from './records.ts';

export type RecordListener = (record: TraceRecord, verdict: Verdict) => void;

/** Tells the hooks that only listen. Their failures are warnings, or errors under `strict`. */
export class Observers {
  /** The host's driver, which hears of a record before any plugin. */
  readonly recordListeners: RecordListener[] = [];
  /** Once this is set, no hook but `onClose` is called. */
  isClosed = false;
  readonly #hooks: Hooks;
  readonly #strict: boolean;
  readonly #warn: (message: string) => void;
  readonly #counts = { COMPLETED: 0, FAILED: 0, ABORTED: 0 };
  readonly #unfinished = new Set<Promise<unknown>>();
  /** Under `strict`, the first failure that had no caller to go to. `close` throws it. */
  #unheard?: AllotError;

  constructor(hooks: Hooks, strict: boolean, warn: (message: string) => void) {
    this.#hooks = hooks;
    this.#strict = strict;
    this.#warn = warn;
  }

  /** Tells the plugins that join, which the host's hooks do not have yet. */
  async start(run: Run, joining: Hooks): Promise<void> {
    const error = this.#firstError(await joining.notify('onStart', run));
    if (error) throw error;
  }

  /** For a tap that came after the start. */
  startLate(run: Run): void {
    if (!this.isClosed) this.inBackground(this.#tellOfStart(run));
  }

  /** Ask this before making an event that costs much. */
  get hearsProgress(): boolean {
    return !this.isClosed && this.#hooks.isTapped('onProgress');
  }

  progress(transition: Transition): void {
    if (!this.hearsProgress) return;
    const { attempt } = transition;
    this.#tell({ ...transition, record: openRecordOf(attempt) });
  }

  /** `nodes` are those that a remote executor reports. `onRunning` hears only of the first start. */
  running(lease: HostLease, start: number, isFirst: boolean, nodes?: readonly string[]): void {
    const { attempt } = lease;
    if (this.hearsProgress)
      this.progress({ state: 'running', attempt, nodes: nodes ?? lease.allocation.nodes });
    if (!isFirst || this.isClosed || !this.#hooks.isTapped('onRunning')) return;
    this.#watch(this.#hooks, lease, start, nodes);
  }

  /** Tells plugins that have just joined how an attempt stands. `lease` and `start` are for one that runs. */
  introduce(joining: Hooks, transition: Transition, lease?: HostLease, start?: number): void {
    if (joining.isTapped('onProgress')) {
      const record = openRecordOf(transition.attempt);
      this.inBackground(joining.notify('onProgress', { ...transition, record }));
    }
    if (transition.state === 'running') this.#watch(joining, lease!, start!, transition.nodes);
  }

  /** Settles once the plugins have done what they are doing now in the background. */
  caughtUp(): Promise<unknown> {
    return Promise.all(this.#unfinished);
  }

  /** From now on no hook but `onClose` is called. Settles once nothing goes on in the background. */
  async silence(): Promise<void> {
    this.isClosed = true;
    while (this.#unfinished.size > 0) await Promise.all(this.#unfinished);
  }

  summaryOf(run: Run, complete: number, status?: RunStatus): Summary {
    return { ...run, complete, ...(status && { status }), attempts: { ...this.#counts } };
  }

  /** Makes the record and tells of it at once. `error` is for the caller, under `strict`. */
  trace(ending: Ending): { record: TraceRecord; error: MaybePromise<AllotError | undefined> } {
    const { attempt } = ending;
    const record = recordOf(ending);
    this.#counts[record.status]++;
    for (const listener of this.recordListeners) listener(record, ending.verdict);
    const error = andThen(this.#hooks.notify('onTrace', record), (errors) =>
      this.#firstError(errors),
    );
    if (this.hearsProgress) this.#tell({ state: 'ended', attempt, record });
    return { record, error: this.#track(error) };
  }

  /** Lets plugins finish in the background. `close` waits for them. */
  inBackground(told: MaybePromise<AllotError[]>): void {
    void this.#track(this.#judge(told));
  }

  async close(run: Run, complete: number, status?: RunStatus): Promise<void> {
    const summary = this.summaryOf(run, complete, status);
    const error = this.#firstError(await this.#hooks.notify('onClose', summary));
    if (this.#unheard ?? error) throw this.#unheard ?? error;
  }

  /** A tap may go on for ever, so `close` does not wait for it. */
  #watch(hooks: Hooks, lease: HostLease, start: number, nodes?: readonly string[]): void {
    void this.#judge(
      hooks.notify('onRunning', (watcher) => lease.runningEvent(watcher, start, nodes)),
    );
  }

  #tell(progress: Progress): void {
    this.inBackground(this.#hooks.notify('onProgress', progress));
  }

  #tellOfStart(run: Run): MaybePromise<AllotError[]> {
    const told = this.#hooks.notify('onStart', run);
    // A tap that comes later is then told alone.
    this.#hooks.clear('onStart');
    return told;
  }

  #judge(told: MaybePromise<AllotError[]>): MaybePromise<void> {
    return andThen(told, (errors) => {
      const error = this.#firstError(errors);
      this.#unheard ??= error;
    });
  }

  #track<T>(told: MaybePromise<T>): MaybePromise<T> {
    if (told instanceof Promise) {
      this.#unfinished.add(told);
      void told.then(() => this.#unfinished.delete(told));
    }
    return told;
  }

  #firstError(errors: readonly AllotError[]): AllotError | undefined {
    if (errors.length === 0) return undefined;
    for (const error of errors.slice(this.#strict ? 1 : 0)) this.#warn(error.message);
    return this.#strict ? errors[0] : undefined;
  }
}
