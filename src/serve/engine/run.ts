// One run of a workflow engine under a policy. The engine runs the tasks, and asks at each step.
import { toClusterState } from '../../formats/cluster.ts';
import { createDriverHost, type DriverHost } from '../../host/host.ts';
import { parseOutcome } from '../../host/input.ts';
import type { HostOptions } from '../../host/options.ts';
import { onAbort, sleep } from '../../lib/abort.ts';
import { systemClock } from '../../lib/clock.ts';
import { defined } from '../../lib/plain.ts';
import { type WarnOnce, warnOnce } from '../../lib/warn-once.ts';
import type { Attempt, Decision } from '../../model/attempt.ts';
import { type CausePatterns, causeOf, causesSchema, withEvidence } from '../../model/causes.ts';
import { AllotError, invalid } from '../../model/errors.ts';
import { type Failure, type Outcome, type ParsedOutcome, realtimeOf } from '../../model/outcome.ts';
import { shortfalls, signIn } from '../../model/reductions.ts';
import { secretsInJson } from '../../model/secret-rules.ts';
import { hideSecrets } from '../../model/secrets.ts';
import type { Plugin } from '../../plugin/define.ts';
import type { RunStatus } from '../../plugin/events.ts';
import { RejectedError } from '../../plugin/rejection.ts';
import { type Execution, noExecutor } from '../execution.ts';
import { Leases } from '../leases.ts';
import type { Answer, Order, Params, PipelineRequest, Sign, Size } from './messages.ts';
import { SAFETY, withinBounds, withinMachine } from './safety.ts';
import { withStated } from './scheduler-flags.ts';
import { isRefusal, Sizer } from './sizing.ts';
import { asSubmitted, repeated } from './submitted.ts';
import { EngineTask, type Sized } from './task.ts';
import { Totals } from './totals.ts';

export interface EngineOptions extends HostOptions {
  readonly plugins: readonly Plugin[];
  /** Present if allot runs the attempts, and not the engine. */
  readonly execution?: Execution;
  /** A policy may not lower memory under this, in bytes. */
  readonly minMemory: number;
  readonly warn: (message: string) => void;
  /** Told of each task's name and request, as its first attempt is submitted. */
  readonly onRequest?: (name: string, request: PipelineRequest) => void;
}

export function runClosed(): AllotError {
  return new AllotError('closed', 'the run is closed.');
}

const UNBOUNDED = { notLowered: {}, notChanged: {} };
/** What an engine passes on to `sbatch`. */
const FOR_SBATCH = /^executorOptions\.slurm\.(account|qos|args)$/;
const UNAPPLIED = /^(env\.|executorOptions|requires|prefers|avoids|strategy|image)/;

export class EngineRun {
  readonly totals: Totals;
  readonly #host: DriverHost;
  readonly #sizer: Sizer;
  readonly #leases: Leases;
  readonly #tasks: Map<string, EngineTask>;
  readonly #hasMeters: boolean;
  readonly #queuesByArrival: boolean;
  /** The failures of each lost task, in case the engine tries it again. */
  readonly #lost = new Map<string, readonly Failure[]>();
  readonly #execution?: Execution;
  readonly #onRequest: EngineOptions['onRequest'];
  readonly #causes: CausePatterns;
  readonly #warnOnce: WarnOnce;
  /** Ends every delay. */
  readonly #closing = new AbortController();

  /** Without an executor, the engine does the placing. So a cluster's nodes only bound a size, and its meters are booked. */
  static async start(given: EngineOptions): Promise<EngineRun> {
    const { minMemory, execution, onRequest, ...options } = given;
    const { executor } = execution ?? {};
    const fleet = toClusterState(options.cluster ?? {});
    const meters = [...fleet.meters.declared.values()];
    const place = executor
      ? { fleet: executor.fleet, cluster: executor.cluster }
      : { fleet, cluster: toClusterState({ meters }) };
    const tasks = new Map<string, EngineTask>();
    const floor: Plugin = {
      name: SAFETY,
      setup: () => ({
        beforeSubmit: (attempt) =>
          withinBounds(attempt, tasks.get(attempt.taskId)?.bounds ?? UNBOUNDED, minMemory),
      }),
    };
    const plugins = [...options.plugins, floor, ...(executor?.plugins ?? [])];
    const host = await createDriverHost(
      { ...options, ...place, plugins },
      executor?.name,
      executor?.runId,
    );
    return new EngineRun(host, tasks, meters.length > 0, given);
  }

  private constructor(
    host: DriverHost,
    tasks: Map<string, EngineTask>,
    hasMeters: boolean,
    { causes = {}, plugins, execution, warn, onRequest, order = 'arrival' }: EngineOptions,
  ) {
    this.#warnOnce = warnOnce(warn);
    const caps = plugins.filter(({ enforce }) => enforce === 'post');
    this.totals = new Totals(caps.map(({ name }) => name));
    this.#host = host;
    const takesImages = execution?.executor.supports.includes('image') ?? false;
    this.#sizer = new Sizer(host, caps, this.#warnOnce, takesImages);
    this.#leases = new Leases(host, execution);
    this.#hasMeters = hasMeters;
    this.#queuesByArrival =
      execution?.executor.isRemote === false &&
      order === 'arrival' &&
      !host.isTapped('beforeAcquire');
    this.#tasks = tasks;
    this.#execution = execution;
    this.#onRequest = onRequest;
    this.#causes = causesSchema.parse(causes);
    // The engine shows nothing of a task until it is let through.
    if (host.isTapped('beforeAcquire')) {
      host.hooks.onProgress.tap(SAFETY, (progress) => {
        if (progress.state === 'waiting' && !progress.queued)
          this.#warnOnce(`"${progress.attempt.task.name}" waits for ${progress.waitingFor}`, {
            topic: 'waits',
          });
      });
    }
  }

  /** Sizes a task's first attempt, or the next of one that was lost. Nothing is recorded until `submit`. */
  async size({ id, task, request }: Params<'size'>): Promise<Size> {
    if (this.#tasks.has(id)) throw invalid(`task "${id}" is sized already. Give each its own id.`);
    const identity = { ...task, id };
    // A plugin may warn of what it finds in the pipeline's parameters.
    hideSecrets(secretsInJson(task.data));
    // An engine starts its own containers.
    this.#execution?.executor.validate({ ...identity, image: undefined });
    const added = new EngineTask(identity, this.#runnable(request), this.#lost.get(id));
    this.#lost.delete(id);
    this.#tasks.set(id, added);
    try {
      const sized = await this.#sizer.sizeNext(added);
      added.setSize(sized);
      return this.#waitsInLine(sized.attempt) ? { ...sized.size, inLine: true } : sized.size;
    } catch (error) {
      this.#tasks.delete(id);
      throw error;
    }
  }

  /** Sizes an attempt again before it is submitted, when the engine has learnt more of its request. */
  async resize({ id, request }: Params<'resize'>): Promise<Size> {
    const task = this.#taskOf(id);
    const { notBefore } = task.revise(this.#runnable(request));
    const sized = await this.#sizer.sizeNext(task);
    task.setSize(sized, notBefore);
    return sized.size;
  }

  /** The attempt that a task was sized as, with the reasons. Undefined if `submit` would refuse it. */
  attemptOf(id: string): Attempt | undefined {
    return this.#taskOf(id).in('sized').sized.attempt;
  }

  /** Forgets a task that turned out to be cached. */
  discard({ id }: Params<'discard'>): void {
    const state = this.#tasks.get(id)?.state;
    if (state === 'sizing' || state === 'sized') this.#tasks.delete(id);
  }

  /** Answers when the attempt may start, or with the action of its refusal. */
  async submit({ id, ...how }: Params<'submit'>): Promise<Answer> {
    const { array } = how;
    const task = this.#taskOf(id);
    const { sized, notBefore } = task.wait();
    const delay = notBefore - Date.now();
    if (delay > 0) await sleep(delay, systemClock, this.#closing.signal);
    try {
      // This records a refusal. Should the host allow the attempt after all, the script has its size.
      const attempt = sized.attempt ?? {
        ...(await this.#host.prepare(task.declaration, task.failures)),
        resources: sized.size.resources,
        reasons: [],
      };
      this.#closing.signal.throwIfAborted();
      if (array && (this.#hasMeters || attempt.consumes.length > 0))
        throw invalid(`"${attempt.task.name}" is a job array, which cannot wait for a meter.`);
      if (!this.#execution) this.#warnOfUnapplied(attempt, task.request);
      // The engine would count a preemption among the task's own failures.
      const submitted = { ...asSubmitted(attempt, task.request, how), preemptible: false };
      const lease = await this.#leases.acquire(submitted, this.#execution ? {} : { remote: true });
      task.submit(lease);
      if (attempt.number === 1) this.#onRequest?.(attempt.task.name, task.request);
      // Some clouds can kill only the whole of a job array.
      const whyUnstoppable = array
        ? 'is a job array'
        : task.whyInFull && "has the pipeline's request";
      if (whyUnstoppable)
        lease.refuseStops(() =>
          this.#warnOnce(
            `"${attempt.task.name}" ${whyUnstoppable}, so a plugin cannot stop its tasks.`,
          ),
        );
      if (!this.#execution) lease.queued('the engine');
      return { action: 'run' };
    } catch (error) {
      if (this.#closing.signal.aborted) throw runClosed();
      if (!isRefusal(error)) {
        task.setSize(sized);
        throw error;
      }
      this.#tasks.delete(id);
      this.totals.addRefusal(error.message);
      const action = error instanceof RejectedError ? error.action : 'finish';
      return { action, reason: error.message };
    }
  }

  /** Tells plugins that the attempt runs. Answers when one of them stops it, or else when it ends. */
  watch({ id }: Params<'watch'>): Promise<Order> {
    const task = this.#taskOf(id);
    const { lease } = task.in('submitted');
    const order = task.watch();
    onAbort(lease.signal, () => this.#obeyStop(task));
    lease.started();
    return order;
  }

  /** Runs the submitted attempt on allot's executor, which takes the place of `watch`. */
  async execute({ id, env, ...how }: Params<'execute'>): Promise<Outcome> {
    if (!this.#execution) throw noExecutor();
    const task = this.#taskOf(id);
    const { lease } = task.in('submitted', 'watched');
    const { task: declared, env: own } = lease.attempt;
    const attempt = { ...lease.attempt, task: { ...declared, ...how }, env: { ...env, ...own } };
    const outcome = await this.#leases.execute(attempt);
    this.#obeyStop(task);
    return outcome;
  }

  /** Answers once the executor has a job for the attempt that `execute` runs. */
  async nativeId({ id }: Params<'nativeId'>): Promise<{ nativeId?: string }> {
    const { lease } = this.#taskOf(id).in('submitted', 'watched');
    return { nativeId: await this.#leases.nativeIdOf(lease.attempt.id) };
  }

  /** Why an attempt that exited 0 has failed all the same, if it must prove its success and has. It changes nothing. */
  verify({ id, outcome }: Params<'verify'>): Sign | null {
    const { sized, lease } = this.#taskOf(id).in('submitted', 'watched');
    if (lease.failure)
      return { cause: lease.failure.cause ?? 'error', message: 'A plugin stopped it.' };
    const { reduced, capped } = sized.size;
    return ((reduced || capped) && signIn(outcome, this.#causes)) || null;
  }

  /** Records the attempt, and says what follows. One that failed before `submit` may end too. */
  async end({ id, outcome, failure: given }: Params<'end'>): Promise<Answer> {
    const task = this.#taskOf(id);
    const state = task.in('sized', 'submitted', 'watched');
    const { sized } = state;
    const lease = state.name === 'sized' ? undefined : state.lease;
    const attempt = lease?.attempt ?? sized.attempt;
    if (!attempt) throw invalid(`task "${id}" has not been submitted.`);
    this.#leases.checkEnded(attempt.id);
    task.end();
    if (outcome.cause === 'cancelled' && !given) lease?.cancel();
    const stopped = lease?.stopped === 'failed';
    this.totals.add({ attempt, sized, request: task.request, failed: !!given, stopped });

    const failure = given?.request ? { ...given, request: this.#runnable(given.request) } : given;
    const told = failure ? this.#withCause(outcome, attempt) : outcome;
    const decide = (policy: Decision): Decision => {
      if (!failure) return { action: 'finish' };
      const decision = task.decide(policy, { ...told, failure, size: sized.size });
      if (policy.action === 'ignore' && decision.action !== 'ignore')
        this.#warnOnce(
          `the policy would ignore a failure of "${attempt.task.name}", which only the pipeline itself may do.`,
        );
      return decision;
    };
    const verdict = await this.#leases.report(attempt, told, { name: SAFETY, decide });
    // A plugin's `onFailure` that throws ends the chain before the rules have had their say.
    const { action, reason, delay } =
      failure && verdict.error ? decide({ action: 'finish', reason: verdict.reason }) : verdict;
    const cause = failure && verdict.failures.at(-1)?.cause;
    if (action !== 'retry' || !failure) {
      this.#tasks.delete(id);
      if (failure) this.#lost.set(id, verdict.failures);
      return defined({ action, reason, cause });
    }

    const notBefore = Date.now() + (delay ?? 0);
    const wasChanged = sized.size.reduced || (sized.size.raised && cause === 'submit-error');
    if (task.standing !== 'policy' && wasChanged && !failure.forced) this.totals.fallbacks++;
    task.retry(verdict.failures);
    const chosen = await this.#sizer.sizeNext(task);
    const next = failure.forced ? repeated(sized, chosen) : chosen;
    task.setSize(next, notBefore);
    return defined({ action, reason, cause, size: next.size });
  }

  /** Attempts that were submitted and never ended are recorded as aborted. */
  async close(status?: RunStatus): Promise<void> {
    this.#closing.abort();
    await this.#leases.endWaits();
    const open = new Map<string, { sized: Sized; request: PipelineRequest }>();
    for (const [id, task] of this.#tasks) {
      task.endWatch();
      if (task.state === 'submitted' || task.state === 'watched')
        open.set(id, { sized: task.in(task.state).sized, request: task.request });
    }
    await this.#leases.close(status, (attempt, executed) => {
      const outcome = parseOutcome({ ...executed, cause: 'cancelled' });
      const task = open.get(attempt.taskId);
      if (executed && task) this.totals.add({ ...task, attempt, failed: false, stopped: false });
      return outcome;
    });
    await this.#execution?.executor.close();
  }

  /** Whether only room in allot's own queue can hold it back, so that no later task of its process should pass it. */
  #waitsInLine(attempt?: Attempt): boolean {
    return this.#queuesByArrival && attempt?.priority === 0 && attempt.consumes.length === 0;
  }

  #runnable(given: PipelineRequest): PipelineRequest {
    const request = withStated(given);
    const { executor } = this.#execution ?? {};
    if (executor?.files !== 'local') return request;
    const runnable = withinMachine(request, executor.cluster.usage());
    for (const field of shortfalls(runnable.resources, request.resources))
      this.#warnOnce(
        `a task that asks for more ${field} than this machine has gets only what it has.`,
      );
    return runnable;
  }

  #taskOf(id: string): EngineTask {
    const task = this.#tasks.get(id);
    if (!task) throw invalid(`there is no task "${id}". Call size first.`);
    return task;
  }

  /** Passes it on if a plugin has stopped the task's attempt. */
  #obeyStop(task: EngineTask): void {
    if (task.state !== 'submitted' && task.state !== 'watched') return;
    if (task.in(task.state).lease.stopped === 'failed') task.stop();
  }

  /** The rules need a failure's cause. It may have no exit code, or 0 and an output missing. */
  #withCause(outcome: ParsedOutcome, { resources }: Attempt): ParsedOutcome {
    const told = withEvidence(outcome, this.#causes);
    const failed = { ...told, signal: told.signal ?? 'unknown' };
    return { ...told, cause: causeOf(failed, realtimeOf(told), resources.time, this.#causes) };
  }

  #warnOfUnapplied({ reasons }: Attempt, { scheduler }: PipelineRequest): void {
    for (const { plugin, field } of reasons) {
      if (!UNAPPLIED.test(field) || (scheduler?.name === 'slurm' && FOR_SBATCH.test(field)))
        continue;
      const problem = `${plugin} sets ${field}, but an engine takes only resources and a queue.`;
      this.#warnOnce(problem, { topic: `plugin ${plugin}` });
    }
  }
}
