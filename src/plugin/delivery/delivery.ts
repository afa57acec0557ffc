import type { PluginContext } from '../define.ts';
import { counted } from '../../lib/counted.ts';
import { masked } from '../../model/secrets.ts';
import { Backlog } from './backlog.ts';
import { after, type Call, type SendFailure, tryCall } from './call.ts';

type Context = Pick<PluginContext, 'warn' | 'simulated' | 'backfill'>;

/** Each call returns the `Response` of its request. Times are milliseconds. */
export interface DeliveryOptions<Item> {
  /** Sends one batch. Only one call is made at a time, and a failed one is made again. */
  readonly send: (batch: readonly Item[], signal: AbortSignal) => Promise<Response | void>;
  /** Called at once. No batch is sent until it has succeeded. */
  readonly open?: Call;
  /** The most items in a batch. The default is 100. */
  readonly batchSize?: number;
  /** How long a batch may wait to fill. The default is a second. */
  readonly interval?: number;
  /** After so long with nothing to send, `send` gets an empty batch. */
  readonly heartbeat?: number;
  /** The most items that may wait. The default is 50,000. */
  readonly buffer?: number;
  /** How long `close` may take. The default is 10 seconds. */
  readonly flushTimeout?: number;
  /** The HTTP statuses that are worth another try. The default is 408, 429 and 5xx. */
  readonly retryOn?: readonly number[];
  /** Values to mask in what is said of a failure, such as a token from the plugin's options. */
  readonly secrets?: readonly string[];
}

/** Takes items to an endpoint in the background. */
export interface Delivery<Item> {
  /**
   * Queues a record, in place of any update with that key. Return the result from `onTrace`: it is
   * a promise only under `allot export`, which then goes no faster than the endpoint.
   */
  add(record: Item, key?: string): Promise<void> | undefined;
  /** Queues a passing state, in place of any with that key. It is the first to go when room runs out. */
  update(item: Item, key: string): void;
  /** Flushes, and then makes the last call. Rejects, with their number, if records did not arrive. */
  close(last?: Call): Promise<void>;
}

/** Batches and retries for an exporter, without ever delaying a task. When simulated, it does nothing. */
export function createDelivery<Item>(
  options: DeliveryOptions<Item>,
  context: Context,
): Delivery<Item> {
  if (context.simulated) return { add: () => undefined, update() {}, async close() {} };
  return new BatchSender(options, context);
}

const FIRST_BACKOFF = 350;
const LONGEST_BACKOFF = 90_000;
const JITTER = 0.25;
/** By then an outage has lasted about 20 seconds, and is worth a word. */
const TRIES_BEFORE_WARNING = 7;
/** A 500 may be the batch's own doing, and must not hold up the others for ever. */
const TRIES_AFTER_500 = 10;
const LONGEST_PROBLEM = 300;

class BatchSender<Item> implements Delivery<Item> {
  readonly #options: DeliveryOptions<Item>;
  readonly #context: Context;
  readonly #batchSize: number;
  readonly #backlog: Backlog<Item>;
  readonly #stop = new AbortController();
  readonly #done: Promise<boolean>;
  #added = 0;
  #arrived = 0;
  #closing = false;
  #last?: Call;
  /** What is wrong with the endpoint, if that has not been said yet. */
  #problem?: string;
  /** Has the pause in hand, if any, look at its condition again. */
  #nudge?: () => void;
  /** Under `backfill`, the wait for the next batch to leave the backlog. */
  #room?: Promise<void>;
  #onRoom?: () => void;

  constructor(options: DeliveryOptions<Item>, context: Context) {
    const { batchSize = 100, buffer = 50_000 } = options;
    this.#options = options;
    this.#context = context;
    this.#batchSize = Math.min(batchSize, buffer);
    this.#backlog = new Backlog(buffer);
    this.#done = this.#work();
  }

  get #stopped(): boolean {
    return this.#stop.signal.aborted;
  }

  add(record: Item, key?: string): Promise<void> | undefined {
    this.#added++;
    if (this.#stopped) return undefined;
    if (!this.#backlog.add(record, key))
      this.#context.warn('the endpoint is too far behind, so records are being left out.');
    this.#nudge?.();
    if (!this.#context.backfill || this.#backlog.size < this.#batchSize) return undefined;
    return (this.#room ??= this.#inTime(new Promise((resolve) => (this.#onRoom = resolve))));
  }

  update(item: Item, key: string): void {
    if (!this.#stopped) this.#backlog.update(item, key);
    this.#nudge?.();
  }

  async close(last?: Call): Promise<void> {
    this.#closing = true;
    this.#last = last;
    this.#nudge?.();
    const finished = await this.#inTime(this.#done);
    const lost = this.#added - this.#arrived;
    if (lost === 0 && finished) return;
    const what = lost > 0 ? `${lost} of ${counted(this.#added, 'record')}` : 'the end of the run';
    const why = this.#problem ? ` (${this.#problem})` : '';
    const fix = this.#context.backfill ? '' : ' `allot export` can send a run folder again.';
    throw new Error(`${what} did not arrive${why}.${fix}`);
  }

  /** Gives the endpoint up unless the wait ends in time. Its timer keeps the process alive. */
  async #inTime<T>(wait: Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.#giveUp(), this.#options.flushTimeout ?? 10_000);
    return wait.finally(() => clearTimeout(timer));
  }

  #giveUp(): void {
    this.#stop.abort();
    this.#nudge?.();
    this.#makeRoom();
  }

  #makeRoom(): void {
    this.#room = undefined;
    this.#onRoom?.();
  }

  /** Whether it got to the end. */
  async #work(): Promise<boolean> {
    const { open, send, interval = 1000, heartbeat } = this.#options;
    const backlog = this.#backlog;
    if (open && !(await this.#deliver(open))) this.#giveUp();

    while (!this.#stopped) {
      await this.#pause(heartbeat, () => this.#closing || backlog.size > 0);
      if (backlog.size > 0)
        await this.#pause(interval, () => this.#closing || backlog.size >= this.#batchSize);
      else if (this.#closing) return !this.#last || this.#deliver(this.#last);

      const { items, records } = backlog.take(this.#batchSize);
      this.#makeRoom();
      if (await this.#deliver((signal) => send(items, signal))) this.#arrived += records;
    }
    return false;
  }

  /** Tries until the call succeeds, or never will. */
  async #deliver(call: Call): Promise<boolean> {
    for (let tries = 1, errors = 0; !this.#stopped; tries++) {
      const failure = await tryCall(call, this.#stop.signal, this.#options.retryOn);
      if (!this.#stopped || !this.#problem) this.#problem = failure && this.#described(failure);
      if (!failure) return true;
      if (failure.status === 500) errors++;
      if (failure.kind !== 'temporary' || errors === TRIES_AFTER_500) return this.#abandon(failure);
      if (tries === TRIES_BEFORE_WARNING)
        this.#context.warn(`the endpoint is failing (${this.#problem}). Records are kept for it.`);

      // `close` cuts a long backoff short and starts it anew, but not a wait that was asked for.
      const wasClosing = this.#closing;
      const cutShort = (): boolean => !failure.wait && this.#closing && !wasClosing;
      await this.#pause(Math.max(failure.wait ?? 0, backoff(tries)), cutShort);
      if (cutShort()) tries = 0;
    }
    return false;
  }

  #abandon({ kind }: SendFailure): false {
    const problem = this.#problem;
    this.#problem = undefined;
    if (kind === 'unauthorized') {
      this.#context.warn(
        `the endpoint refused the credentials (${problem}), so nothing more is sent. Check the token.`,
      );
      this.#giveUp();
    } else this.#context.warn(`the endpoint rejected a request (${problem}).`);
    return false;
  }

  #described({ problem }: SendFailure): string {
    return masked(problem, this.#options.secrets).replace(/\s+/g, ' ').slice(0, LONGEST_PROBLEM);
  }

  /** Waits out the delay, if there is one, or until the condition holds or all is given up. */
  #pause(delay: number | undefined, until: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        cancel?.();
        this.#nudge = undefined;
        resolve();
      };
      const cancel = delay === undefined ? undefined : after(delay, end);
      this.#nudge = () => (this.#stopped || until()) && end();
      this.#nudge();
    });
  }
}

function backoff(tries: number): number {
  const jitter = 1 + JITTER * (2 * Math.random() - 1);
  return Math.min(FIRST_BACKOFF * 2 ** (tries - 1), LONGEST_BACKOFF) * jitter;
}
