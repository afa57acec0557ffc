/// <reference lib="esnext.disposable" preserve="true" />
import type { Allocation, CoreAllocation } from '../cluster/allocation.ts';
import { devicesOf } from '../cluster/devices.ts';
import { frozen } from '../lib/plain.ts';
import { copiesOf } from '../model/amounts.ts';
import type { Attempt, Reason } from '../model/attempt.ts';
import { shareIn, upToThousandths } from '../model/count.ts';
import { AllotError } from '../model/errors.ts';
import type { Usage } from '../model/outcome.ts';
import { maskSecrets } from '../model/secrets.ts';
import { asList, magnitude } from '../model/terms.ts';
import { MB } from '../model/units.ts';
import type { Queued, RunningEvent } from '../plugin/events.ts';
import type { Placement } from '../scheduler/demand.ts';
import { parseStop, parseUsage, type Stop } from './input.ts';

/** The capacity that one attempt holds. */
export interface Lease extends Disposable {
  /** The attempt to run and report. Of alternatives, it is the one that fitted. */
  readonly attempt: Attempt;
  readonly allocation: Allocation;
  /** What the command should be told: the `ALLOT_*` variables and `CUDA_VISIBLE_DEVICES`. */
  readonly env: Readonly<Record<string, string>>;
  /** Fires when the attempt should stop: it is preempted or cancelled, a plugin stopped it, or its node left. */
  readonly signal: AbortSignal;
  /** Why `signal` fired, once it has. After `failed`, a failure goes to `onFailure` under the host's own cause. */
  readonly stopped?: 'preempted' | 'cancelled' | 'failed' | undefined;
  /** Gives the capacity back. It can be called again, and writes no record. */
  readonly release: () => void;
  /** Fires `signal`. If the attempt then fails, it is recorded as ABORTED and spends no retry. */
  cancel(): void;
  /** Tells plugins what the attempt has used so far. */
  observe(usage: Usage): void;
  /** Tells plugins that the attempt waits in another system's queue, and why. Call it as often as you like. */
  queued(executor: string, reason?: string): void;
  /** Tells plugins that a `remote` or queued attempt now runs, and on which nodes. */
  started(nodes?: readonly string[]): void;
}

/** The attempt that a lease belongs to. */
export interface Holder {
  release(): void;
  onQueued(queued: Queued): void;
  onStarted(nodes?: readonly string[]): void;
}

const ENDED = new AllotError('cancelled', 'the attempt has ended.');

export class HostLease implements Lease {
  attempt: Attempt;
  readonly start: number;
  readonly release: () => void;
  stopped?: Lease['stopped'];
  /** Set while `stopped` is `failed`. */
  failure?: Stop;
  usage?: Usage;
  /** Called as `signal` fires. To make a signal costs more than all else in a simulated attempt. */
  onStop?: () => void;
  readonly #placement: Placement;
  readonly #holder: Holder;
  #controller?: AbortController;
  /** Those of the plugins that watch it, each made when its signal is first asked for. */
  #endings?: Map<object, AbortController>;
  #formerWatchers?: Set<object>;
  #onRefusedStop?: () => void;
  #hasEnded = false;

  constructor(attempt: Attempt, placement: Placement, start: number, holder: Holder) {
    this.attempt = attempt;
    this.#placement = placement;
    this.start = start;
    this.#holder = holder;
    this.release = () => holder.release();
  }

  get placement(): Placement {
    return this.#placement;
  }

  get allocation(): CoreAllocation {
    return this.#placement.inTree;
  }

  /** Made on demand, since a signal costs more than the rest of an attempt together. */
  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  cancel(): void {
    this.stop('cancelled');
  }

  observe(usage: Usage): void {
    this.usage = parseUsage(usage);
  }

  queued(executor: string, reason?: string): void {
    const why = reason && { reason: maskSecrets(reason, this.attempt.env) };
    this.#holder.onQueued({ executor, ...why });
  }

  started(nodes?: readonly string[]): void {
    this.#holder.onStarted(nodes);
  }

  runningEvent(
    watcher: object,
    start: number,
    nodes: readonly string[] = this.allocation.nodes,
  ): RunningEvent {
    const isOver = (): boolean => this.#hasEnded || this.#formerWatchers?.has(watcher) === true;
    const signal = (): AbortSignal => {
      const ending = this.#endings?.get(watcher) ?? new AbortController();
      (this.#endings ??= new Map()).set(watcher, ending);
      if (isOver()) ending.abort(ENDED);
      return ending.signal;
    };
    return Object.freeze<RunningEvent>({
      attempt: this.attempt,
      nodes: Object.freeze(nodes),
      start,
      get signal() {
        return signal();
      },
      usage: () => this.usage,
      stop: (failure) => {
        if (isOver()) return;
        const stop = parseStop(failure);
        if (this.#onRefusedStop) this.#onRefusedStop();
        else this.stop(stop);
      },
    });
  }

  /** From now on a plugin's `stop` only calls this. */
  refuseStops(onRefused: () => void): void {
    this.#onRefusedStop = onRefused;
  }

  /** Tells those who watch it that the attempt no longer runs. */
  end(): void {
    this.#hasEnded = true;
    this.#endings?.forEach((ending) => ending.abort(ENDED));
  }

  /** For a plugin that leaves the host, it is as if the attempt had ended. */
  endWatch(watcher: object): void {
    (this.#formerWatchers ??= new Set()).add(watcher);
    this.#endings?.get(watcher)?.abort(ENDED);
  }

  /** The lease's own variables win. So a patch that set one had no effect, and its reason is taken out. */
  disownOverridden(warn: (message: string) => void): void {
    const { env, reasons } = this.attempt;
    const isSet = ({ field }: Reason): boolean => field.startsWith('env.');
    if (!reasons.some(isSet)) return;
    const own = this.env;
    const overridden = reasons.filter((reason) => {
      const name = reason.field.slice('env.'.length);
      return isSet(reason) && name in own && own[name] !== env[name];
    });
    for (const { plugin, field } of overridden)
      warn(
        `${plugin}: ${field} has no effect, since the lease sets it to what was booked. Patch resources or requires instead.`,
      );
    if (overridden.length > 0)
      this.attempt = frozen({
        ...this.attempt,
        reasons: reasons.filter((one) => !overridden.includes(one)),
      });
  }

  [Symbol.dispose](): void {
    this.release();
  }

  /** The first reason stands, but that a cancelled attempt must not come back as the others may. */
  stop(why: 'preempted' | 'cancelled' | Stop): void {
    if (this.stopped && why !== 'cancelled') return;
    this.failure = typeof why === 'string' ? undefined : why;
    this.stopped = typeof why === 'string' ? why : 'failed';
    const problem = typeof why === 'string' ? why : `stopped: ${why.message ?? why.cause}`;
    (this.#controller ??= new AbortController()).abort(
      new AllotError('cancelled', `the attempt was ${problem.replace(/\.$/, '')}.`),
    );
    this.onStop?.();
  }

  get acceleratorIds(): string[] {
    const { topology } = this.allocation;
    return devicesOf(this.allocation).map(([gpu]) => String(topology.labelOf(gpu).id));
  }

  get deviceMemory(): number | undefined {
    const { topology } = this.allocation;
    const sizes = devicesOf(this.allocation).flatMap(([gpu]) =>
      asList(topology.attribute(gpu, 'memory')).flatMap((size) => magnitude('memory', size) ?? []),
    );
    return sizes.length > 0 ? Math.min(...sizes) : undefined;
  }

  get env(): Record<string, string> {
    const { resources, shape, number } = this.attempt;
    const { nodes } = this.allocation;
    // A whole node, or a count range, can give more than was asked for.
    const copies = Math.max(nodes.length, copiesOf(shape));
    const each = (type: string): number =>
      Math.floor(
        this.allocation.leaves(type).reduce((sum, [, amount]) => sum + amount, 0) / copies,
      );
    const asked = resources.accelerator?.count ?? 0;
    const held = devicesOf(this.allocation);
    const gpus = Math.max(Math.ceil(asked), Math.floor(held.length / copies));
    const share = held.length > 0 ? held.at(-1)![1] % 1 : shareIn(asked);
    const memory = resources.memory ? Math.ceil(resources.memory / MB) : each('memory');
    const devices = [...new Set(this.acceleratorIds)];

    const env: Record<string, string> = {
      ALLOT_ATTEMPT: `${number}`,
      ALLOT_CPUS: `${Math.max(Math.ceil(resources.cpus ?? 1), each('core'))}`,
      ALLOT_GPUS: `${gpus}`,
    };
    if (share > 0) env.ALLOT_GPU_SHARE = `${upToThousandths(share)}`;
    if (memory > 0) env.ALLOT_MEMORY_MB = `${memory}`;
    if (nodes.length > 0) env.ALLOT_NODES = nodes.join(',');
    // GPUs that were asked for but not booked are handed out by something else.
    if (devices.length > 0 || gpus === 0) env.CUDA_VISIBLE_DEVICES = devices.join(',');
    return env;
  }
}
