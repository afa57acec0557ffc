// The life of one attempt. `run` loops over the transitions that `prepare`, `acquire` and `report` make.
import type { Unit } from '../cluster/allocation.ts';
import { onAbort, sleep } from '../lib/abort.ts';
import { AsyncContext } from '../lib/async-context.ts';
import type { Clock } from '../lib/clock.ts';
import { andThen, type MaybePromise, toCallback } from '../lib/maybe-promise.ts';
import type { Roster } from '../lib/roster.ts';
import type { Attempt, Decision } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import type { ParsedOutcome } from '../model/outcome.ts';
import type { TraceRecord } from '../model/record.ts';
import { masked, secretsOf } from '../model/secrets.ts';
import { titleOf } from '../model/task.ts';
import { Admission, type Admitter, type Deferred } from '../plugin/admission.ts';
import type { Queued } from '../plugin/events.ts';
import type { DecidedEvent, Hooks } from '../plugin/hooks.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import { type Arrival, type Client, Ticket } from '../scheduler/ticket.ts';
import type { Verdict } from './api.ts';
import type { Batches } from './batch.ts';
import { abandoned, type Ending, type Judge, judge, refused } from './ending.ts';
import { asSentence } from './fit.ts';
import { type Holder, HostLease } from './lease.ts';
import type { Observers } from './observers.ts';
import { type Prepared, prepare } from './prepare.ts';
import { type Choices, type Site, waitingFor, whyNot } from './site.ts';
import type { Unfinished } from './unfinished.ts';

/**
 * `starting` has its capacity, and is sized again or asks `beforeAcquire`. `deferred` is out of the
 * queue for a time. `withdrawn` gave up its wait or its lease, and has no record unless it is then
 * reported or abandoned.
 */
export type AttemptState =
  | 'sizing'
  | 'waiting'
  | 'starting'
  | 'deferred'
  | 'running'
  | 'deciding'
  | 'recorded'
  | 'withdrawn';

/** What the attempts of one host share. */
export interface HostContext extends Judge {
  readonly hooks: Hooks;
  readonly observers: Observers;
  readonly admitter: Admitter;
  readonly scheduler: Scheduler;
  readonly clock: Clock;
  readonly simulated: boolean;
  /** Fires when the host closes. */
  readonly closing: AbortSignal;
  /** The attempts that wait, run or are being decided on, and those whose retry waits out a delay. */
  readonly open: Roster<AttemptMachine>;
  /** The attempts that wait for an async `beforeSubmit`, and so are not open yet. */
  readonly sizing: Set<AttemptMachine>;
  readonly unfinished: Unfinished;
  readonly batches: Batches;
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
  /** Whether it is sized again at its turn, if it has had to wait. */
  readonly resize?: boolean;
  /** The attempt whose `onFailure` submitted this one. */
  readonly submitter?: AttemptMachine;
}

interface MachineOptions {
  /** A plain one, such as a group, has no hooks and no record. */
  readonly isPlain?: boolean;
  /** If so, plugins hear that it runs only when its lease is told that it has started. */
  readonly remote?: boolean;
  /** Called when its holder releases it while it runs. */
  readonly onRelease?: () => void;
}

/** A driver's last word on a failure, after every plugin's. `name` stands in the record where it differs. */
export interface Overruler {
  readonly name: string;
  readonly decide: (policy: Decision) => Decision;
}

interface Delay {
  readonly waitingFor: string;
  readonly expectedStart: number;
}

/** A simulation has nobody to cancel an attempt that is deferred for ever. */
const MOST_SIMULATED_DEFERRALS = 100_000;

/** The decision on a failure, if its task is cancelled before the plugins have made one. */
const CANCELLED: Decision = {
  action: 'terminate',
  reason: 'cancelled before a plugin had decided',
};

/** The attempt whose `onFailure` is running the present code. */
export const deciding = new AsyncContext<AttemptMachine>();

export class AttemptMachine implements Client, Holder {
  readonly host: HostContext;
  /** Its place in `host.open`. */
  index = 0;
  readonly #site: Site;
  readonly #isPlain: boolean;
  readonly #isRemote?: boolean;
  readonly #onRelease?: () => void;
  #attempt: Attempt;
  #lease?: HostLease;
  #error?: AllotError;
  #ended?: MaybePromise<Ended>;
  #resizes = false;
  #deferral?: Delay;
  #onLost?: (path: string) => void;
  /** What plugins last heard of it since it got its lease: that it runs, or what it is queued for. */
  #whereabouts?: string;
  #queued?: Queued;
  /** Since when it runs, and where if a remote executor has said so. */
  #run?: { readonly start: number; readonly nodes?: readonly string[] };
  #books = true;
  #onInterrupt?: () => void;
  #isInterrupted = false;
  #hasWaited = false;
  #state: AttemptState = 'sizing';
  #prepared?: Prepared;
  #choices?: Choices;
  #ticket?: Ticket;
  #isResizing = false;
  /** The last round of `beforeAcquire`, which alone is heeded and may hold reservations. */
  #admission?: Admission;
  /** Whether every plugin has let it start. */
  #isAdmitted = false;
  #deferrals = 0;
  /** When an adopted attempt began to run, if that is known. */
  #started?: number;
  #stopTimer?: () => void;
  /** The `expectedStart` that it was last said to wait for, or null if it was never said to wait. */
  #announced: number | undefined | null = null;
  #stopListening?: () => void;
  #onSettled?: () => void;

  constructor(host: HostContext, site: Site, attempt: Attempt, options: MachineOptions = {}) {
    this.host = host;
    this.#site = site;
    this.#attempt = attempt;
    this.#isPlain = options.isPlain ?? false;
    this.#isRemote = options.remote;
    this.#onRelease = options.onRelease;
  }

  /** As last sized, with all its alternatives. Its lease has the one that fitted. */
  get attempt(): Attempt {
    return this.#attempt;
  }

  /** Set from `running` on. */
  get lease(): HostLease | undefined {
    return this.#lease;
  }

  /** Why it was refused or withdrawn before it ran. */
  get error(): AllotError | undefined {
    return this.#error;
  }

  /** Set once it is `recorded`. It settles when `onTrace` has. */
  get ended(): MaybePromise<Ended> | undefined {
    return this.#ended;
  }

  /** Set while it is `deferred`, or its retry waits out a delay. */
  get deferral(): Delay | undefined {
    return this.#deferral;
  }

  get resizes(): boolean {
    return this.#resizes;
  }

  /** Whether the scheduler has ever left it waiting, or a plugin has deferred it. */
  get hasWaited(): boolean {
    return this.#hasWaited || this.wasAnnounced;
  }

  get state(): AttemptState {
    return this.#state;
  }

  /** Whether it has yet to start, and may still. */
  get isPending(): boolean {
    return this.#state === 'sizing' || this.#isUndecided;
  }

  get isInterrupted(): boolean {
    return this.#isInterrupted;
  }

  get name(): string {
    return masked(titleOf(this.#attempt.task), secretsOf(this.#attempt));
  }

  get hasSizers(): boolean {
    return this.host.hooks.isTapped('beforeSubmit');
  }

  get ticket(): Ticket | undefined {
    return this.#ticket;
  }

  /** Sizes it, and writes no record. If it cannot run, `error` says why. If a signal fires meanwhile, it is `withdrawn`. */
  size(signal?: AbortSignal, closing?: AbortSignal): MaybePromise<void> {
    const sized = this.#size();
    if (!sized) return;
    const { sizing } = this.host;
    const stops = [signal, closing].map((one) => onAbort(one, () => this.cancel(signal)));
    sizing.add(this);
    return this.#unlessInterrupted(sized, undefined).finally(() => {
      for (const stopListening of stops) stopListening();
      sizing.delete(this);
    });
  }

  /** Stops waiting for `beforeSubmit` or `onFailure`. */
  interrupt(): void {
    this.#onInterrupt?.();
  }

  #unlessInterrupted<Answer>(answer: Promise<Answer>, instead: Answer): Promise<Answer> {
    return new Promise((resolve, reject) => {
      this.#onInterrupt = () => {
        this.#isInterrupted = true;
        resolve(instead);
      };
      answer.then(resolve, reject);
    });
  }

  #size(): MaybePromise<void> {
    const { generation } = this.host.hooks;
    const hooks = this.#isPlain ? undefined : this.host.hooks;
    return andThen(prepare(this.#attempt, this.#site, hooks, this.#prepared), (prepared) => {
      // It may have been cancelled or reported meanwhile.
      if (!this.isPending) return;
      if (generation !== this.host.hooks.generation) return this.#size();
      this.#prepared = prepared;
      this.#attempt = prepared.attempt;
      this.#error = prepared.error;
    });
  }

  /** Settles once it is `running`, `recorded` or `withdrawn`. Throws a `misfit` if it could never start here. */
  wait(options: WaitOptions): MaybePromise<void> {
    const { scheduler } = this.host;
    const ticket = this.#beginWait(options);
    if (!ticket) return;
    const { submitter } = options;
    const isLocal = submitter?.host.scheduler === scheduler;
    scheduler.submit(ticket, isLocal ? submitter.#ticket : undefined);
    if (this.#isUndecided) return new Promise((resolve) => (this.#onSettled = resolve));
  }

  /** Sizes it, and waits as one of a batch. If it cannot run, it is refused at its turn. */
  waitIn(batch: Promise<unknown>, options: WaitOptions): Promise<void> {
    return new Promise((resolve) => {
      this.#onSettled = resolve;
      const ticket = andThen(this.size(options.signal, this.host.closing), () => {
        try {
          if (!this.#error) return this.#beginWait(options);
        } catch (error) {
          this.#error = error as AllotError;
        }
        return this.#beginWait({ ...options, book: false });
      });
      this.host.batches.add(batch, ticket);
    });
  }

  /** Waits out the delay before its retry, unless that is cancelled. */
  async pause(delay: number, signal?: AbortSignal): Promise<void> {
    const { clock, closing, open } = this.host;
    const waitingFor = 'the delay before its retry';
    this.#deferral = { waitingFor, expectedStart: clock.now() + delay };
    open.add(this);
    await sleep(delay, clock, signal, closing);
    open.delete(this);
  }

  /** Calls back with the path of a node, or other vertex, that leaves while it runs there. */
  whenLost(callback: (path: string) => void): void {
    this.#onLost = callback;
  }

  /** Starts it if it need not wait. */
  tryStart(): void {
    const ticket = this.#issueTicket(this.#site.choicesFor(this.#attempt));
    const { scheduler, hooks } = this.host;
    if (!scheduler.tryStart(ticket)) return;
    try {
      this.#admission = new Admission(this.#chosen, this.host.admitter);
      const deferred = hooks.ask('beforeAcquire', this.#admission);
      if (deferred instanceof Promise) {
        deferred.catch(() => {});
        const problem =
          "a plugin's beforeAcquire is async, so tryAcquire cannot ask it. Use acquire.";
        throw new AllotError('plugin-failed', problem);
      }
      if (deferred) {
        this.#giveBack();
        return scheduler.release(ticket);
      }
    } catch (error) {
      return this.#refuseFor(error);
    }
    this.#start();
  }

  /** Takes up an attempt that runs already, on these units. Plugins admitted it as it started, and are not asked again. */
  adopt(units: readonly Unit[], book = true, started?: number): void {
    const site = this.#site;
    const choices = book ? site.metersFor(this.#attempt) : site.nothingFor(this.#attempt);
    this.#started = started && Math.min(started, this.host.clock.now());
    site.adopt(this.#issueTicket(choices), book ? units : [], this.host.scheduler, this.#started);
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
    this.#error = error;
    this.#giveBack();
    if (this.#ticket) this.host.scheduler.release(this.#ticket);
    this.#enter('withdrawn');
    this.interrupt();
  }

  /** Fails a waiting attempt that nothing is left to make room for. */
  giveUp(): void {
    if (this.#attempt.avoids) {
      // What it waits for is held for good, so the nodes that it avoids are all that there is.
      this.#attempt = Object.freeze({ ...this.#attempt, avoids: undefined });
      this.#resizes = false;
      this.#resized();
      if (this.#state !== 'waiting') return;
    }
    const reasons = [...new Set(this.#ticket!.demands.flatMap(whyNot))];
    const problem = `"${this.#attempt.task.name}" cannot start, and nothing is running that could make room for it.`;
    const error = new AllotError('misfit', [problem, ...reasons.map(asSentence)].join(' '));
    this.#refuseFor(error);
  }

  /** Records that it never ran, or that its outcome was not valid. */
  refuse(error: AllotError): MaybePromise<Ended> {
    this.#error = error;
    return this.#record(
      refused(this.#lease?.attempt ?? this.#attempt, error, this.host.clock.now()),
    );
  }

  /** Records that it was cancelled before it ran. */
  abandon(): MaybePromise<Ended> {
    return this.#record(abandoned(this.#attempt, this.host.clock.now()));
  }

  /** Settles the cause, asks the policy and writes the record. Its capacity stays booked until then. */
  end(outcome: ParsedOutcome, overruler?: Overruler): MaybePromise<Ended> {
    const { host, lease } = this;
    const { attempt } = lease ?? this;
    this.#enter('deciding');
    if (this.#ticket) host.scheduler.expectEnd(this.#ticket);
    const ending = judge(
      attempt,
      outcome,
      lease,
      this.#site,
      host,
      (ask) => andThen(this.#askForDecision(ask), (event) => overruled(event, overruler)),
      !overruler,
    );
    return andThen(ending, (decided) => this.#record(decided));
  }

  #askForDecision(ask: () => MaybePromise<DecidedEvent>): MaybePromise<DecidedEvent> {
    const decided = deciding.run(this, ask);
    if (!(decided instanceof Promise)) return decided;
    return this.#unlessInterrupted(decided, { decision: CANCELLED } as DecidedEvent);
  }

  /** Under `run`, stops waiting for an executor that has been told to stop. */
  dropExecutor(): void {
    if (!this.#isPlain) this.#onLost?.('');
  }

  /** If a plugin has reserved something for it, settles once that has been given back. */
  whenReleased(plugin: string): Promise<unknown> | undefined {
    return this.#admission?.whenReleased(plugin);
  }

  /** Tells plugins that have just joined that it waits, or runs. */
  introduceTo(joining: Hooks): void {
    const { observers, scheduler } = this.host;
    const [lease, queued, run] = [this.#lease, this.#queued, this.#run];
    if (this.#state === 'waiting' && this.#hasWaited && joining.isTapped('onProgress')) {
      const what = waitingFor(this.#ticket!, scheduler);
      observers.introduce(joining, { state: 'waiting', attempt: this.#attempt, waitingFor: what });
    }
    if (this.#state !== 'running') return;
    const { attempt, allocation } = lease!;
    if (run) {
      const nodes = run.nodes ?? allocation.nodes;
      observers.introduce(joining, { state: 'running', attempt, nodes }, lease, run.start);
    } else if (queued)
      observers.introduce(joining, {
        state: 'waiting',
        attempt,
        waitingFor: queued.executor,
        queued,
      });
  }

  /** The plugins have changed. If it has yet to start, the new ones size it and admit it. */
  onPolicy(): void {
    if (this.#isPlain || !this.#isUndecided) return;
    if (this.#state === 'starting') this.#giveBack();
    if (this.#state === 'deferred') {
      const ticket = this.#comeBack();
      if (!ticket) return;
      this.host.scheduler.submitAll([ticket]);
    }
    // One whose batch has yet to join the queue is sized again at its turn.
    if (!this.#isResizing && !this.#error && this.#ticket!.state !== 'new') this.#resize();
  }

  /** Gives the capacity back now, with no record. */
  release(): void {
    if (this.#state === 'running') {
      this.#enter('withdrawn');
      this.#giveBack();
      this.#onRelease?.();
    }
    this.host.scheduler.release(this.#ticket!);
  }

  /** The host closes, and nobody has reported it. */
  letGo(): void {
    this.#lease?.end();
    this.#giveBack();
  }

  /** One that waited long is in the collector's old generation, where it would keep all this alive. */
  forget(): void {
    this.#lease = this.#ended = this.#onLost = this.#prepared = this.#choices = undefined;
    this.#onInterrupt = undefined;
    this.#admission = undefined;
    if (this.#ticket) this.#ticket.placement = undefined;
  }

  onTurn(isStale: boolean): void {
    if (this.#ticket!.state === 'holding') this.#enter('starting');
    if (this.#isResizing) return;
    if (this.#error) this.#refuseFor(this.#error);
    else if (isStale && this.#resizes) this.#resize();
    else this.#acquire();
  }

  onLayout(): void {
    if (this.#isResizing) return;
    if (this.#resizes) this.#resize();
    else if (this.#ticket!.demands[0]!.size) this.#resized();
  }

  onShrink(): void {
    if (
      this.#site.hasAnyOf(this.#attempt.avoids) &&
      !this.#isResizing &&
      this.#ticket!.demands[0]!.size
    )
      this.#resized();
  }

  beforePreempting(proceed: () => void): void {
    this.#askToAcquire(this.#attempt, proceed);
  }

  /** As after preemption, one that is still `starting` goes back to the queue. */
  onNodeLeft(path: string): void {
    if (this.#state !== 'running') return;
    const message = `${path.slice(path.lastIndexOf('/') + 1)} left the cluster.`;
    this.#lease!.stop({ cause: 'node-failure', message });
    this.#onLost?.(path);
  }

  onWait(isNew: boolean): void {
    const { observers, scheduler } = this.host;
    this.#hasWaited = true;
    if (!observers.hearsProgress) return;
    const expectedStart = scheduler.promiseTo(this.#ticket!);
    if (!isNew && (expectedStart === undefined || expectedStart === this.#announced)) return;
    this.#announced = expectedStart;
    observers.progress({
      state: 'waiting',
      attempt: this.#attempt,
      waitingFor: waitingFor(this.#ticket!, scheduler),
      ...(expectedStart !== undefined && { expectedStart }),
    });
  }

  /** One that is still `starting` has no lease. It goes back to the queue when it has been sized. */
  onPreempt(): void {
    if (this.#state === 'running') this.#lease!.stop('preempted');
  }

  onQueued(queued: Queued): void {
    const waitingFor = queued.reason ? `${queued.executor} (${queued.reason})` : queued.executor;
    if (!this.#movesTo(`queued for ${waitingFor}`)) return;
    this.#queued = queued;
    const { attempt } = this.#lease!;
    this.host.observers.progress({ state: 'waiting', attempt, waitingFor, queued });
  }

  onStarted(nodes?: readonly string[]): void {
    if (!this.#movesTo('running')) return;
    const isFirst = !this.#run;
    const { observers, clock } = this.host;
    const start = this.#isRemote ? (this.#started ?? clock.now()) : this.#lease!.start;
    this.#run ??= { start, nodes };
    observers.running(this.#lease!, start, isFirst, nodes);
  }

  get wasAnnounced(): boolean {
    return this.#announced !== null;
  }

  get #isUndecided(): boolean {
    return this.#state === 'waiting' || this.#state === 'starting' || this.#state === 'deferred';
  }

  /** Of its alternatives, the one that its ticket holds capacity for. */
  get #chosen(): Attempt {
    const { demands, placement } = this.#ticket!;
    return this.#choices!.attempts[Math.max(0, demands.indexOf(placement!.demand))]!;
  }

  /** Returns whether that is news. */
  #movesTo(whereabouts: string): boolean {
    if (this.#state !== 'running' || whereabouts === this.#whereabouts) return false;
    this.#whereabouts = whereabouts;
    return true;
  }

  /** Gives the ticket to submit, unless it is cancelled already. */
  #beginWait({ signal, arrival, book = true, resize = false }: WaitOptions): Ticket | undefined {
    if (this.host.closing.aborted || signal?.aborted) {
      this.cancel(signal);
      return undefined;
    }
    const site = this.#site;
    const choices = book ? site.choicesFor(this.#attempt) : site.nothingFor(this.#attempt);
    const ticket = this.#issueTicket(choices, arrival);
    this.#books = book;
    this.#resizes = book && resize;
    this.#enter('waiting');
    if (signal) this.#stopListening = onAbort(signal, () => this.cancel(signal));
    return ticket;
  }

  #issueTicket(choices: Choices, arrival = this.host.scheduler.arrive()): Ticket {
    this.#choices = choices;
    return (this.#ticket = new Ticket(this, arrival, choices.demands));
  }

  #resize(): void {
    this.#isResizing = true;
    void andThen(this.#size(), () => this.#resized());
  }

  #resized(): void {
    this.#isResizing = false;
    if (this.#state === 'deferred' || !this.#chooseAgain()) return;
    const [ticket, { demands }] = [this.#ticket!, this.#choices!];
    const { scheduler } = this.host;
    if (!scheduler.hasChanged(ticket, demands))
      return ticket.state === 'holding' ? this.#acquire() : undefined;
    this.#enter('waiting');
    this.#giveBack();
    scheduler.revise(ticket, demands);
  }

  /** Returns whether it still waits, with choices that are up to date. */
  #chooseAgain(): boolean {
    if (this.#isUndecided && this.host.closing.aborted) this.cancel();
    if (!this.#isUndecided) return false;
    try {
      if (this.#error) throw this.#error;
      const site = this.#site;
      this.#choices = this.#books ? site.choicesFor(this.#attempt) : site.nothingFor(this.#attempt);
    } catch (error) {
      this.#refuseFor(error);
    }
    return this.#isUndecided;
  }

  #refuseFor(error: unknown): void {
    if (!(error instanceof AllotError)) throw error;
    if (this.#isPlain) this.withdraw(error);
    else void this.refuse(error);
  }

  #acquire(): void {
    if (!this.host.hooks.isTapped('beforeAcquire')) return this.#start();
    this.#askToAcquire(this.#chosen, () =>
      this.#ticket!.isStopping ? this.#resized() : this.#start(),
    );
  }

  #askToAcquire(attempt: Attempt, proceed: () => void): void {
    const { hooks, admitter, closing } = this.host;
    if (this.#isPlain || !hooks.isTapped('beforeAcquire')) return proceed();
    const last = this.#admission;
    const admission = (this.#admission = new Admission(attempt, admitter));
    const ask = (): MaybePromise<Deferred | undefined> =>
      admission.isOver ? undefined : hooks.ask('beforeAcquire', admission);
    const heed = (error?: Error | null, deferred?: Deferred): void => {
      if (admission.isOver || !this.#isUndecided) return;
      if (closing.aborted) this.cancel();
      else if (error) this.#refuseFor(error);
      else if (deferred) this.#defer(deferred);
      else proceed();
    };
    // A plugin has had back what it reserved in the last round before it is asked for more.
    toCallback<Deferred | undefined>(() => admission.waitFor(andThen(last?.finish(), ask)), heed);
  }

  #giveBack(record?: TraceRecord): void {
    void this.#admission?.release({ started: this.#isAdmitted, ...(record && { record }) });
  }

  /** It keeps its arrival, and so comes back to its place in the queue. */
  #defer({ delay, reason }: Deferred): void {
    const { clock, scheduler, observers } = this.host;
    const ticket = this.#ticket!;
    const waitingFor = masked(reason, secretsOf(this.#attempt));
    if (this.host.simulated && ++this.#deferrals > MOST_SIMULATED_DEFERRALS) {
      const problem = `"${this.#attempt.task.name}" is deferred without end (${waitingFor}). In a simulation, only the context's clock moves on.`;
      return this.#refuseFor(new AllotError('plugin-failed', problem));
    }
    this.#enter('deferred');
    this.#giveBack();
    this.#deferral = { waitingFor, expectedStart: clock.now() + delay };
    this.#stopTimer = scheduler.deferrals.add(delay, clock, () => this.#comeBack());
    this.#announced = this.#deferral.expectedStart;
    observers.progress({ state: 'waiting', attempt: this.#attempt, ...this.#deferral });
    scheduler.release(ticket);
  }

  /** Ends a deferral. Gives the ticket to wait with, unless it can no longer wait. */
  #comeBack(): Ticket | undefined {
    if (!this.#chooseAgain()) return undefined;
    this.#enter('waiting');
    return this.#issueTicket(this.#choices!, this.#ticket!.arrival);
  }

  #start(isAdopted = false): void {
    const { placement, start } = this.#ticket!;
    const { hooks, warn } = this.host;
    this.#lease = new HostLease(this.#chosen, placement!, start, this);
    this.#lease.disownOverridden(warn);
    const { attempt } = this.#lease;
    this.#enter('running');
    if (this.#isPlain) return;
    try {
      if (!isAdopted) void hooks.ask('beforeStart', attempt);
    } catch (error) {
      return this.#refuseFor(error);
    }
    this.#isAdmitted = true;
    if (!this.#isRemote) this.onStarted();
  }

  /** The capacity is offered again only now, so that the next task is sized knowing of this one. */
  #record(ending: Ending): MaybePromise<Ended> {
    const { observers, scheduler } = this.host;
    const ticket = this.#ticket;
    // A hook may set off a pass, in which this must not get a turn.
    if (ticket?.state === 'waiting') scheduler.release(ticket);
    this.#enter('recorded');
    const { record, error } = observers.trace(ending);
    this.#giveBack(record);
    const { verdict } = ending;
    this.#ended = andThen(error, (exportError) => ({ verdict, record, exportError }));
    if (ticket) scheduler.release(ticket, true);
    return this.#ended;
  }

  #enter(state: AttemptState): void {
    const before = this.#state;
    this.#state = state;
    if ((before === 'waiting') !== (state === 'waiting'))
      this.host.countWaiting(state === 'waiting' ? 1 : -1);
    if (before === 'deferred') {
      this.#stopTimer!();
      this.#deferral = undefined;
    }
    if (state === 'recorded' || state === 'withdrawn') {
      this.host.open.delete(this);
      if (before !== 'sizing') this.host.unfinished.delete(this.#attempt);
    } else if (before === 'sizing' && state !== 'deciding') {
      this.host.open.add(this);
      this.host.unfinished.add(this.#attempt);
    }
    if (before === 'running') this.#lease!.end();
    if (this.#isUndecided) return;
    this.#stopListening?.();
    this.#onSettled?.();
    this.#stopListening = this.#onSettled = undefined;
  }
}

function overruled(event: DecidedEvent, overruler?: Overruler): DecidedEvent {
  const decision = overruler?.decide(event.decision) ?? event.decision;
  return decision === event.decision ? event : { ...event, decision, decidedBy: overruler!.name };
}
