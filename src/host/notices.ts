import type { Attempt } from '../model/attempt.ts';
import type { AllotError } from '../model/errors.ts';
import type { TraceRecord } from '../model/record.ts';
import { inheritedSecrets, secretsIn } from '../model/secrets.ts';
import type { Progress, Run, RunStatus, Transition } from '../plugin/events.ts';
import type { Hooks } from '../plugin/hooks.ts';
import { type Ending, openRecordOf, recordOf } from './records.ts';
import { andThen, type MaybePromise } from '../lib/maybe-promise.ts';

/** Tells the hooks that only listen. Their failures are warnings, or errors under `strict`. */
export class Notices {
  readonly #hooks: Hooks;
  readonly #strict: boolean;
  readonly #warn: (message: string) => void;
  readonly #counts = { COMPLETED: 0, FAILED: 0, ABORTED: 0 };
  readonly #unfinished = new Set<Promise<unknown>>();
  /** Read once, since reading the environment costs more than an attempt does. */
  readonly #inheritedSecrets = inheritedSecrets();
  /** Under `strict`, the first failure that had no caller to go to. `close` throws it. */
  #unheard?: AllotError;

  constructor(hooks: Hooks, strict: boolean, warn: (message: string) => void) {
    this.#hooks = hooks;
    this.#strict = strict;
    this.#warn = warn;
  }

  async start(run: Run): Promise<void> {
    const error = this.#judge(await this.#tellOfStart(run));
    if (error) throw error;
  }

  /** For a tap that came after the start. */
  startLate(run: Run): void {
    this.#leave(this.#tellOfStart(run));
  }

  /** The event is made only if someone listens. */
  progress(make: () => Transition): void {
    if (!this.#hooks.isTapped('onProgress')) return;
    const transition = make();
    this.#tell({
      ...transition,
      record: openRecordOf(transition.attempt, this.secretsOf(transition.attempt)),
    });
  }

  /** What must be masked in all that is said of an attempt. */
  secretsOf({ env, task }: Attempt): string[] {
    const replaced = task.env === env ? [] : secretsIn(task.env);
    return [...this.#inheritedSecrets, ...secretsIn(env), ...replaced];
  }

  /** Makes the record and tells of it at once. `error` is for the caller, under `strict`. */
  trace(ending: Ending): { record: TraceRecord; error: MaybePromise<AllotError | undefined> } {
    const { attempt } = ending;
    const record = recordOf(ending, this.secretsOf(attempt));
    this.#counts[record.status]++;
    const error = andThen(this.#hooks.notify('onTrace', record), (errors) => this.#judge(errors));
    if (this.#hooks.isTapped('onProgress')) this.#tell({ state: 'ended', attempt, record });
    return { record, error: this.#track(error) };
  }

  async close(run: Run, complete: number, status?: RunStatus): Promise<void> {
    await Promise.all(this.#unfinished);
    const summary = { ...run, complete, ...(status && { status }), attempts: { ...this.#counts } };
    const error = this.#judge(await this.#hooks.notify('onClose', summary));
    if (this.#unheard ?? error) throw this.#unheard ?? error;
  }

  #tell(progress: Progress): void {
    this.#leave(this.#hooks.notify('onProgress', progress));
  }

  #tellOfStart(run: Run): MaybePromise<AllotError[]> {
    const told = this.#hooks.notify('onStart', run);
    this.#hooks.resetStart();
    return told;
  }

  /** Lets a notice finish in the background. */
  #leave(told: MaybePromise<AllotError[]>): void {
    const judged = andThen(told, (errors) => {
      const error = this.#judge(errors);
      this.#unheard ??= error;
    });
    void this.#track(judged);
  }

  #track<T>(told: MaybePromise<T>): MaybePromise<T> {
    if (told instanceof Promise) {
      this.#unfinished.add(told);
      void told.then(() => this.#unfinished.delete(told));
    }
    return told;
  }

  #judge(errors: readonly AllotError[]): AllotError | undefined {
    for (const error of errors.slice(this.#strict ? 1 : 0)) this.#warn(error.message);
    return this.#strict ? errors[0] : undefined;
  }
}
