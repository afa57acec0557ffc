// The life of one attempt. `run` loops over the transitions that `prepare`, `acquire` and `report` make.
import type { Unit } from '../cluster/allocation.ts';
import { onAbort } from '../lib/abort.ts';
import { AsyncContext } from '../lib/async-context.ts';
import type { Clock } from '../lib/clock.ts';
import { andThen, type MaybePromise } from '../lib/maybe-promise.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import { describeMeter } from '../model/meters.ts';
import type { ParsedOutcome } from '../model/outcome.ts';
import type { TraceRecord } from '../model/record.ts';
import { describeShape } from '../model/shape.ts';
import type { Hooks } from '../plugin/hooks.ts';
import { fullMeterOf } from '../scheduler/demand.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import { type Arrival, type Client, Ticket } from '../scheduler/ticket.ts';
import type { Verdict } from './api.ts';
import { abandoned, type Ending, type Judge, judge, refused } from './ending.ts';
import { HostLease } from './lease.ts';
import type { Observers } from './observers.ts';
import { type Prepared, prepare } from './prepare.ts';
import { type Choices, type Site, whyNot } from './site.ts';

/**
 * `starting` has its capacity, and is sized again or asks `beforeStart`. `withdrawn` gave up its wait
 * or its lease, and has no record unless it is then reported or abandoned.
 */
export type AttemptState =
  'sizing' | 'waiting' | 'starting' | 'running' | 'deciding' | 'recorded' | 'withdrawn';

/** What the attempts of one host share. */
export interface HostContext extends Judge {
  readonly hooks: Hooks;
  readonly observers: Observers;
  readonly scheduler: Scheduler;
  readonly clock: Clock;
  /** Fires when the host closes. */
  readonly closing: AbortSignal;
  /** Is told as an attempt begins to wait, and as it stops. */
  countWaiting(change: 1 | -1): void;
}

/** A recorded attempt. `exportError` is an exporter's failure under `strict`. */
export interface Ended {
  readonly verdict: Verdict;
  readonly record: TraceRecord;
  readonly exportError?: AllotError;
}

export interface WaitOptions {
  readonly signal?: AbortSignal;
  /** The default is now. */
  readonly arrival?: Arrival;
  /** With `false` it takes no capacity. */
  readonly book?: boolean;
  /** Whether it is sized again at its turn: if it has had to wait, or in any case. */
  readonly resize?: 'after a wait' | 'always';
  /** The attempt whose `onFailure` submitted this one. */
  readonly submitter?: AttemptMachine;
}

/** The attempt whose `onFailure` is running the present code. */
export const deciding = new AsyncContext<AttemptMachine>();

export class AttemptMachine implements Client {
  readonly host: HostContext;
  /** As last sized, with all its alternatives. Its lease has the one that fitted. */
  attempt: Attempt;
  /** Set from `running` on. */
  lease?: HostLease;
  /** Why it was refused or withdrawn before it ran. */
  error?: AllotError;
  /** Set once it is `recorded`. It settles when `onTrace` has. */
  ended?: MaybePromise<Ended>;
  resizes = false;
  /** If so, plugins hear that it runs only when its lease is told that it has started. */
  isRemote?: boolean;
  /** Called when its holder releases it while it runs. */
  onRelease?: () => void;
  readonly #site: Site;
  /** A plain one, such as a group, has no hooks and no record. */
  readonly #isPlain: boolean;
  #state: AttemptState = 'sizing';
  #prepared?: Prepared;
  #choices?: Choices;
  #ticket?: Ticket;
  #isResizing = false;
  /** The `expectedStart` that it was last said to wait for, or null if it was never said to wait. */
  #announced: number | undefined | null = null;
  #stopListening?: () => void;
  #onSettled?: () => void;

  constructor(host: HostContext, site: Site, attempt: Attempt, isPlain = false) {
    this.host = host;
    this.#site = site;
    this.attempt = attempt;
    this.#isPlain = isPlain;
  }

  get state(): AttemptState {
    return this.#state;
  }

  /** Sizes it, and writes no record. If it cannot run, `error` says why. */
  size(): MaybePromise<void> {
    const hooks = this.#isPlain ? undefined : this.host.hooks;
    return andThen(prepare(this.attempt, this.#site, hooks, this.#prepared), (prepared) => {
      // It may have been cancelled or reported meanwhile.
      if (this.#state !== 'sizing' && !this.#isUndecided) return;
      this.#prepared = prepared;
      this.attempt = prepared.attempt;
      this.error = prepared.error;
    });
  }

  /** Settles once it is `running`, `recorded` or `withdrawn`. Throws a `misfit` if it could never start here. */
  wait({ signal, arrival, book = true, resize, submitter }: WaitOptions): MaybePromise<void> {
    const { scheduler, closing } = this.host;
    if (closing.aborted || signal?.aborted) return this.cancel(signal);
    const site = this.#site;
    const choices = book ? site.choicesFor(this.attempt) : site.nothingFor(this.attempt);
    const ticket = this.#issueTicket(choices, arrival);
    this.resizes = book && resize !== undefined;
    this.#enter('waiting');
    if (signal) this.#stopListening = onAbort(signal, () => this.cancel(signal));
    const isLocal = submitter?.host.scheduler === scheduler;
    scheduler.submit(ticket, resize === 'always', isLocal ? submitter.#ticket : undefined);
    if (this.#isUndecided) return new Promise((resolve) => (this.#onSettled = resolve));
  }

  /** Starts it if it need not wait. */
  tryStart(): void {
    const ticket = this.#issueTicket(this.#site.choicesFor(this.attempt));
    if (this.host.scheduler.tryStart(ticket)) this.#start();
  }

  /** Takes up an attempt that runs already, on these units. It is too late for a plugin to refuse it. */
  adopt(units: readonly Unit[], book = true): void {
    const site = this.#site;
    const choices = book ? site.metersFor(this.attempt) : site.nothingFor(this.attempt);
    site.adopt(this.#issueTicket(choices), book ? units : [], this.host.scheduler);
    this.#start(true);
  }

  /** Ends its wait, because this signal has fired or else because the host has closed. */
  cancel(signal?: AbortSignal): void {
    this.withdraw(
      signal?.aborted
        ? new AllotError('cancelled', 'the wait was cancelled.', {}, { cause: signal.reason })
        : new AllotError('closed', 'the host is closed.'),
    );
  }

  withdraw(error: AllotError): void {
    this.error = error;
    if (this.#ticket) this.host.scheduler.release(this.#ticket);
    this.#enter('withdrawn');
  }

  /** Fails a waiting attempt that nothing is left to make room for. */
  giveUp(): void {
    const reasons = [...new Set(this.#ticket!.demands.flatMap(whyNot))];
    const problem = `"${this.attempt.task.name}" cannot start, and nothing is running that could make room for it.`;
    const error = new AllotError('misfit', [problem, ...reasons.map((one) => `${one}.`)].join(' '));
    if (this.#isPlain) this.withdraw(error);
    else void this.refuse(error);
  }

  /** Records that it never ran, or that its outcome was not valid. */
  refuse(error: AllotError): MaybePromise<Ended> {
    this.error = error;
    return this.#record(refused(this.lease?.attempt ?? this.attempt, error, this.host.clock.now()));
  }

  /** Records that it was cancelled before it ran. */
  abandon(): MaybePromise<Ended> {
    return this.#record(abandoned(this.attempt, this.host.clock.now()));
  }

  /** Settles the cause, asks the policy and writes the record. Its capacity stays booked until then. */
  end(outcome: ParsedOutcome): MaybePromise<Ended> {
    const { host, lease } = this;
    const { attempt } = lease ?? this;
    this.#enter('deciding');
    if (this.#ticket) host.scheduler.expectEnd(this.#ticket);
    const ending = judge(attempt, outcome, lease, this.#site, host, (ask) =>
      deciding.run(this, ask),
    );
    return andThen(ending, (decided) => this.#record(decided));
  }

  /** Gives the capacity back now, with no record. */
  release(): void {
    if (this.#state === 'running') {
      this.#enter('withdrawn');
      this.onRelease?.();
    }
    this.host.scheduler.release(this.#ticket!);
  }

  onTurn(isStale: boolean): void {
    if (this.#ticket!.state === 'holding') this.#enter('starting');
    if (this.#isResizing) return;
    if (!isStale || !this.resizes) return this.#start();
    this.#isResizing = true;
    void andThen(this.size(), () => this.#resized());
  }

  onWait(isNew: boolean): void {
    const { observers, scheduler } = this.host;
    if (!observers.hearsProgress) return;
    const expectedStart = scheduler.promiseTo(this.#ticket!);
    if (!isNew && (expectedStart === undefined || expectedStart === this.#announced)) return;
    this.#announced = expectedStart;
    observers.progress({
      state: 'waiting',
      attempt: this.attempt,
      waitingFor: waitingFor(this.#ticket!),
      ...(expectedStart !== undefined && { expectedStart }),
    });
  }

  /** One that is still `starting` has no lease. It goes back to the queue when it has been sized. */
  onPreempt(): void {
    if (this.#state === 'running') this.lease!.stop('preempted');
  }

  get wasAnnounced(): boolean {
    return this.#announced !== null;
  }

  get #isUndecided(): boolean {
    return this.#state === 'waiting' || this.#state === 'starting';
  }

  #issueTicket(choices: Choices, arrival = this.host.scheduler.arrive()): Ticket {
    this.#choices = choices;
    return (this.#ticket = new Ticket(this, arrival, choices.demands));
  }

  #resized(): void {
    this.#isResizing = false;
    if (!this.#isUndecided) return;
    if (this.host.closing.aborted) return this.cancel();
    try {
      if (this.error) throw this.error;
      this.#choices = this.#site.choicesFor(this.attempt);
    } catch (error) {
      if (!(error instanceof AllotError)) throw error;
      return void this.refuse(error);
    }
    const [ticket, { demands }] = [this.#ticket!, this.#choices];
    const { scheduler } = this.host;
    if (!scheduler.hasChanged(ticket, demands))
      return ticket.state === 'holding' ? this.#start() : undefined;
    this.#enter('waiting');
    scheduler.revise(ticket, demands);
  }

  #start(isAdopted = false): void {
    const ticket = this.#ticket!;
    const { hooks } = this.host;
    const chosen = Math.max(0, ticket.demands.indexOf(ticket.placement!.demand));
    const attempt = this.#choices!.attempts[chosen]!;
    this.lease = new HostLease(attempt, ticket.placement!, ticket.start, () => this.release());
    this.#enter('running');
    if (this.#isPlain) return;
    try {
      void hooks.ask('beforeStart', attempt);
    } catch (error) {
      if (!(error instanceof AllotError)) throw error;
      if (!isAdopted) return void this.refuse(error);
    }
    if (!this.isRemote) return this.#announceRunning();
    this.lease.onStarted = (nodes) => this.#announceRunning(nodes);
    this.lease.onQueued = (queued) => {
      const waitingFor = queued.reason ? `${queued.executor} (${queued.reason})` : queued.executor;
      if (this.#state === 'running')
        this.host.observers.progress({ state: 'waiting', attempt, waitingFor, queued });
    };
  }

  #announceRunning(nodes?: readonly string[]): void {
    const { observers } = this.host;
    const { attempt, allocation } = this.lease!;
    if (this.#state === 'running' && observers.hearsProgress)
      observers.progress({ state: 'running', attempt, nodes: nodes ?? allocation.nodes });
  }

  /** The capacity is offered again only now, so that the next task is sized knowing of this one. */
  #record(ending: Ending): MaybePromise<Ended> {
    const { observers, scheduler } = this.host;
    const ticket = this.#ticket;
    // A hook may set off a pass, in which this must not get a turn.
    if (ticket?.state === 'waiting') scheduler.release(ticket);
    this.#enter('recorded');
    const { record, error } = observers.trace(ending);
    const { verdict } = ending;
    this.ended = andThen(error, (exportError) => ({ verdict, record, exportError }));
    if (ticket) scheduler.release(ticket, true);
    return this.ended;
  }

  #enter(state: AttemptState): void {
    const before = this.#state;
    this.#state = state;
    if ((before === 'waiting') !== (state === 'waiting'))
      this.host.countWaiting(state === 'waiting' ? 1 : -1);
    if (this.#isUndecided) return;
    this.#stopListening?.();
    this.#onSettled?.();
    this.#stopListening = this.#onSettled = undefined;
  }
}

/** The meter that holds up all of a ticket's alternatives, or else their shapes. */
function waitingFor({ demands }: Ticket): string {
  const meters = demands.map(fullMeterOf);
  if (meters.every(Boolean)) return describeMeter(meters[0]!);
  const shapes = demands.flatMap(({ size }) => size?.request.shape ?? []);
  return shapes.map(describeShape).join(', or ') || 'earlier tasks';
}
