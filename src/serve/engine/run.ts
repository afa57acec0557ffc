// One run of a workflow engine under a policy. The engine runs the tasks, and asks at each step.
import { parseOutcome } from '../../host/input.ts';
import type { HostLease } from '../../host/lease.ts';
import { onAbort } from '../../lib/abort.ts';
import { systemClock } from '../../lib/clock.ts';
import { defined } from '../../lib/plain.ts';
import { type WarnOnce, warnOnce } from '../../lib/warn-once.ts';
import type { Attempt, Decision } from '../../model/attempt.ts';
import { type CausePatterns, causeOf, causesSchema, withEvidence } from '../../model/causes.ts';
import { AllotError, invalid } from '../../model/errors.ts';
import { type Failure, type Outcome, type ParsedOutcome, realtimeOf } from '../../model/outcome.ts';
import type { Resources } from '../../model/resources.ts';
import type { Plugin } from '../../plugin/define.ts';
import type { RunStatus } from '../../plugin/events.ts';
import { RejectedError } from '../../plugin/rejection.ts';
import { type Execution, noExecutor } from '../execution.ts';
import { createHosts, type EngineHostOptions, type Hosts } from './hosts.ts';
import type { Answer, Order, Params, PipelineFailure, PipelineRequest, Size } from './messages.ts';
import {
  atLeast,
  floorFor,
  overrule,
  SAFETY,
  shortfalls,
  whyInFull,
  withinMachine,
} from './safety.ts';
import { declarationOf, type EngineTask, isRefusal, type Sized, sizeNext } from './sizing.ts';
import { Tally } from './tally.ts';

export interface EngineOptions extends EngineHostOptions {
  /** A policy may not lower memory under this, in bytes. */
  readonly minMemory: number;
  readonly warn: (message: string) => void;
}

interface LiveTask extends EngineTask {
  sized?: Sized;
  lease?: HostLease;
  /** Some clouds can kill only the whole of a job array. */
  isInArray?: boolean;
  /** Answers the `watch` of the attempt that runs. */
  order?: (order: Order) => void;
  /** When the delay before its retry is over. */
  notBefore: number;
  /** What the pipeline would do about the failure that is being reported. */
  failure?: PipelineFailure;
}

export function runClosed(): AllotError {
  return new AllotError('closed', 'the run is closed.');
}

const UNAPPLIED = /^(env\.|executorOptions|requires|prefers|avoids|strategy)/;

export class EngineRun {
  readonly tally: Tally;
  readonly #hosts: Hosts;
  readonly #tasks: Map<string, LiveTask>;
  /** The failures of each lost task, in case the engine tries it again. */
  readonly #lost = new Map<string, readonly Failure[]>();
  readonly #execution?: Execution;
  readonly #causes: CausePatterns;
  readonly #warnOnce: WarnOnce;
  /** Ends every delay and wait. */
  readonly #closing = new AbortController();

  static async start({ minMemory, ...options }: EngineOptions): Promise<EngineRun> {
    const tasks = new Map<string, LiveTask>();
    const floor: Plugin = {
      name: SAFETY,
      setup: () => ({
        beforeSubmit: (attempt) =>
          floorFor(attempt, minMemory, whyInFull(tasks.get(attempt.taskId))),
      }),
    };
    // As a hook, it puts the decision that stands into the record.
    const lastWord: Plugin = {
      name: SAFETY,
      enforce: 'post',
      setup: () => ({
        onFailure({ attempt, decision }) {
          const decided = decide(tasks.get(attempt.taskId)!, decision);
          return decided === decision ? undefined : decided;
        },
      }),
    };
    const hosts = await createHosts({ ...options, plugins: [...options.plugins, floor, lastWord] });
    return new EngineRun(hosts, tasks, options);
  }

  private constructor(
    hosts: Hosts,
    tasks: Map<string, LiveTask>,
    { causes = {}, plugins, execution, warn }: Omit<EngineOptions, 'minMemory'>,
  ) {
    this.#hosts = hosts;
    this.#tasks = tasks;
    this.#execution = execution;
    this.#causes = causesSchema.parse(causes);
    this.#warnOnce = warnOnce(warn);
    // The engine shows nothing of a task until it is let through.
    if (hosts.live.isTapped('beforeAcquire')) {
      hosts.live.hooks.onProgress.tap(SAFETY, (progress) => {
        if (progress.state === 'waiting' && !progress.queued)
          this.#warnOnce(`"${progress.attempt.task.name}" waits for ${progress.waitingFor}`, {
            topic: 'waits',
          });
      });
    }
    this.tally = new Tally(
      plugins.flatMap(({ name, enforce }) => (enforce === 'post' ? name : [])),
    );
  }

  /** Sizes a task's first attempt, or the next of one that was lost. Nothing is recorded until `submit`. */
  async size({ id, task, request }: Params<'size'>): Promise<Size> {
    if (this.#tasks.has(id)) throw invalid(`task "${id}" is sized already. Give each its own id.`);
    const identity = { ...task, id };
    this.#execution?.executor.validate(identity);
    const failures = this.#lost.get(id);
    this.#lost.delete(id);
    const live: LiveTask = {
      identity,
      request: this.#runnable(request),
      failures: failures ?? [],
      hasGivenUp: failures !== undefined,
      notBefore: 0,
    };
    this.#tasks.set(id, live);
    try {
      return (live.sized = await sizeNext(live, this.#hosts)).size;
    } catch (error) {
      this.#tasks.delete(id);
      throw error;
    }
  }

  /** Forgets a task that turned out to be cached. */
  discard({ id }: Params<'discard'>): void {
    if (!this.#tasks.get(id)?.lease) this.#tasks.delete(id);
  }

  /** Answers when the attempt may start, or with the action of its refusal. */
  async submit({ id, queue, array }: Params<'submit'>): Promise<Answer> {
    const task = this.#taskOf(id);
    if (task.lease) throw invalid(`task "${id}" is submitted already. Call end first.`);
    const { live, hasMeters } = this.#hosts;
    const { attempt: sized, size } = task.sized!;
    const delay = task.notBefore - Date.now();
    if (delay > 0) await this.#pause(delay);
    try {
      // The live host records a refusal. Should it allow the attempt after all, the script has its size.
      const attempt = sized ?? {
        ...(await live.prepare(declarationOf(task), task.failures)),
        resources: size.resources,
        reasons: [],
      };
      if (array && (hasMeters || attempt.consumes.length > 0))
        throw invalid(`"${attempt.task.name}" is a job array, which cannot wait for a meter.`);
      if (!this.#execution) this.#warnOfUnapplied(attempt);
      task.isInArray = array !== undefined;
      // The engine would count a preemption among the task's own failures.
      const submitted = { ...asSubmitted(attempt, queue, array), preemptible: false };
      task.lease = await live.acquire(submitted, {
        isRemote: this.#execution?.isRemote ?? true,
        signal: this.#closing.signal,
      });
      if (!this.#execution) task.lease.onQueued!({ executor: 'the engine' });
      return { action: 'run' };
    } catch (error) {
      if (this.#closing.signal.aborted) throw runClosed();
      if (!isRefusal(error)) throw error;
      this.#tasks.delete(id);
      this.tally.addRefusal(error.message);
      const action = error instanceof RejectedError ? error.action : 'finish';
      return { action, reason: error.message };
    }
  }

  /** Tells plugins that the attempt runs. Answers when one of them stops it, or else when it ends. */
  watch({ id }: Params<'watch'>): Promise<Order> {
    const task = this.#taskOf(id);
    const { lease } = task;
    if (!lease || task.order) throw invalid(`call watch once for task "${id}", after submit.`);
    return new Promise((resolve) => {
      task.order = resolve;
      onAbort(lease.signal, () => {
        if (lease.stopped === 'failed') this.#stop(task);
      });
      lease.onStarted!();
    });
  }

  /** Runs the submitted attempt on allot's executor, which takes the place of `watch`. */
  async execute({ id, env, ...how }: Params<'execute'>): Promise<Outcome> {
    if (!this.#execution) throw noExecutor();
    const task = this.#taskOf(id);
    const { lease } = task;
    if (!lease) throw invalid(`task "${id}" has not been submitted.`);
    const { task: declared, env: own } = lease.attempt;
    const attempt = { ...lease.attempt, task: { ...declared, ...how }, env: { ...env, ...own } };
    const outcome = await this.#execution.run(lease, attempt);
    if (lease.stopped === 'failed') this.#stop(task);
    return outcome;
  }

  /** Records the attempt, and says what follows. One that failed before `submit` may end too. */
  async end({ id, outcome, failure }: Params<'end'>): Promise<Answer> {
    const task = this.#taskOf(id);
    const { sized, lease, request } = task;
    const attempt = lease?.attempt ?? sized!.attempt;
    if (!attempt) throw invalid(`task "${id}" has not been submitted.`);
    this.#execution?.checkEnded(lease);
    if (outcome.cause === 'cancelled' && !failure) lease?.cancel();
    task.failure = failure?.request
      ? { ...failure, request: this.#runnable(failure.request) }
      : failure;
    task.order?.({ action: 'done' });
    task.lease = task.order = undefined;
    const stopped = lease?.stopped === 'failed' && !task.isInArray;
    this.tally.add({ attempt, outcome, sized: sized!, request, failed: !!failure, stopped });

    const verdict = await this.#hosts.live.report(
      attempt,
      failure ? this.#withCause(outcome, attempt) : outcome,
    );
    // A plugin's `onFailure` that throws ends the chain before the rules have had their say.
    const { action, reason, delay } =
      failure && verdict.error
        ? decide(task, { action: 'finish', reason: verdict.reason })
        : verdict;
    const cause = failure && verdict.failures.at(-1)?.cause;
    if (action !== 'retry' || !failure) {
      this.#tasks.delete(id);
      if (failure) this.#lost.set(id, verdict.failures);
      return defined({ action, reason, cause });
    }

    task.failures = verdict.failures;
    task.notBefore = Date.now() + (delay ?? 0);
    if (task.hasGivenUp && sized!.size.reduced && !failure.forced) this.tally.fallbacks++;
    const next = await sizeNext(task, this.#hosts);
    task.sized = failure.forced ? repeated(sized!, next) : next;
    return defined({ action, reason, cause, size: task.sized.size });
  }

  /** Attempts that were submitted and never ended are recorded as aborted. */
  async close(status?: RunStatus): Promise<void> {
    const { live } = this.#hosts;
    this.#closing.abort();
    const open = [...this.#tasks.values()].flatMap(({ lease, order, sized, request }) => {
      order?.({ action: 'done' });
      lease?.cancel();
      return lease ? { lease, sized: sized!, request } : [];
    });
    const outcomes = await Promise.all(
      open.map(async ({ lease }) => this.#execution?.outcomeOf(lease)),
    );
    const reports = open.map(({ lease: { attempt }, ...task }, at) => {
      const outcome = parseOutcome({ ...outcomes[at], cause: 'cancelled' });
      if (outcomes[at])
        this.tally.add({ ...task, attempt, outcome, failed: false, stopped: false });
      return live.report(attempt, outcome);
    });
    await Promise.all([live.close({ status }), ...reports]);
    await this.#execution?.executor.close();
  }

  #pause(delay: number): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => resolve(stops.forEach((stop) => stop()));
      const stops = [onAbort(this.#closing.signal, end), systemClock.after(delay, end)];
    });
  }

  #runnable(request: PipelineRequest): PipelineRequest {
    const { executor } = this.#execution ?? {};
    if (executor?.files !== 'local') return request;
    const runnable = withinMachine(request, executor.cluster.usage());
    for (const field of shortfalls(runnable.resources, request.resources))
      this.#warnOnce(
        `a task that asks for more ${field} than this machine has gets only what it has.`,
      );
    return runnable;
  }

  #taskOf(id: string): LiveTask {
    const task = this.#tasks.get(id);
    if (!task?.sized) throw invalid(`there is no task "${id}". Call size first.`);
    return task;
  }

  /** An attempt that is cut short has had less than the pipeline would give it, so the rules treat it as reduced. */
  #stop(task: LiveTask): void {
    if (task.isInArray) {
      const problem = `"${task.identity.name}" is a job array, so a plugin cannot stop its tasks.`;
      return this.#warnOnce(problem);
    }
    const reduced = !task.hasGivenUp;
    task.sized = { ...task.sized!, size: { ...task.sized!.size, reduced } };
    task.order?.({ action: 'stop', reduced });
  }

  /** A task may fail with no exit code, or with 0 and an output missing. The host needs a cause then. */
  #withCause(outcome: ParsedOutcome, { resources }: Attempt): ParsedOutcome {
    if (outcome.exitCode) return outcome;
    const told = withEvidence(outcome, this.#causes);
    const failed = { ...told, signal: 'unknown' };
    return { ...told, cause: causeOf(failed, realtimeOf(told), resources.time, this.#causes) };
  }

  #warnOfUnapplied({ reasons }: Attempt): void {
    for (const { plugin, field } of reasons) {
      if (!UNAPPLIED.test(field)) continue;
      const problem = `${plugin} sets ${field}, but an engine takes only resources and a queue.`;
      this.#warnOnce(problem, { topic: `plugin ${plugin}` });
    }
  }
}

/** Applies the rules to the policy's decision, and notes what they mean for the next attempt. */
function decide(task: LiveTask, policy: Decision): Decision {
  const failure = task.failure!;
  const { reduced } = task.sized!.size;
  if (!failure.forced) {
    task.hasGivenUp = policy.action !== 'retry';
    // The request grows only as it would have without allot.
    if (!reduced && failure.request) task.request = failure.request;
  }
  return overrule(policy, failure, reduced);
}

/** The engine runs the same script again, so the new attempt has the old one's size. */
function repeated(last: Sized, { attempt }: Sized): Sized {
  const reasons = last.attempt?.reasons ?? [];
  return { ...last, attempt: attempt && { ...attempt, resources: last.size.resources, reasons } };
}

function asSubmitted(attempt: Attempt, queue = attempt.queue, array?: Resources): Attempt {
  if (!array) return defined({ ...attempt, queue });
  const { resources } = attempt;
  const raised = shortfalls(resources, array).map((field) => ({
    plugin: SAFETY,
    field,
    from: resources[field],
    to: array[field],
    reason: 'a job array gives each task as much as its largest',
  }));
  const reasons = [...attempt.reasons, ...raised];
  return defined({ ...attempt, queue, resources: atLeast(resources, array), reasons });
}
