import type { Lease } from '../../host/lease.ts';
import { onAbort } from '../../lib/abort.ts';
import { systemClock } from '../../lib/clock.ts';
import { copiesOf } from '../../model/amounts.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Cause } from '../../model/outcome.ts';
import { formatDuration, formatSize } from '../../model/units.ts';
import { exitIn } from '../workdir.ts';
import { send } from './processes.ts';
import { ProcessTree } from './tree.ts';

/** How long a command has between SIGTERM and SIGKILL. */
const GRACE = 2000;
const ASK_AGAIN = 10;

interface Stop {
  readonly cause: Cause;
  readonly why?: string;
}

/** Holds one command to its limits. Make it before the command starts. */
export class Supervisor {
  readonly tree: ProcessTree;
  /** Why the command was stopped, if it was. */
  stop?: Stop;
  start?: number;
  readonly #time?: number;
  readonly #signal: AbortSignal;
  readonly #workdir: string;
  readonly #cleanUps: (() => void)[] = [];

  constructor({ id, resources, shape }: Attempt, lease: Lease, workdir: string) {
    this.#time = resources.time;
    this.#signal = lease.signal;
    this.#workdir = workdir;
    // A task that spans nodes runs once, here, so it may use what all of them were booked for.
    const limit = (resources.memory ?? Infinity) * copiesOf(shape);
    this.tree = new ProcessTree(id, (held) => {
      if (held <= limit || this.#hasEnded) return;
      const why = `allot: killed at ${formatSize(held)}, over its ${formatSize(limit)} of memory`;
      this.stop ??= { cause: 'out-of-memory', why };
      this.tree.kill();
    });
    this.tree.onMeasure = () => {
      const { peakRss, cpuTime } = this.tree;
      // A caller of `runCommand` may have made its own lease.
      lease.observe?.({ peakRss, cpuTime, realtime: Math.max(0, Date.now() - this.start!) });
    };
  }

  /** The news of an end may still be unread, as when this process has been suspended. */
  get #hasEnded(): boolean {
    return !send(this.tree.leader!, 0) || exitIn(this.#workdir) !== undefined;
  }

  /** Watches this wrapper, in place of any other. The time limit counts from `start`. */
  watch(pid: number, start: number): void {
    this.#stopTimers();
    this.start = start;
    this.tree.leader = pid;
    if (this.stop) return this.#terminate();
    const stop = (why: Stop): void => {
      if (this.stop ?? this.#hasEnded) return;
      this.stop = why;
      this.#terminate();
    };
    if (this.#time !== undefined) {
      const why = `allot: stopped at its time limit of ${formatDuration(this.#time)}`;
      const left = start + this.#time - Date.now();
      this.#cleanUps.push(systemClock.after(left, () => stop({ cause: 'timeout', why })));
    }
    this.#cleanUps.push(onAbort(this.#signal, () => stop({ cause: 'cancelled' })));
  }

  end(): Promise<void> {
    this.#stopTimers();
    return this.tree.end();
  }

  #stopTimers(): void {
    for (const cleanUp of this.#cleanUps.splice(0)) cleanUp();
  }

  #terminate(): void {
    this.#cleanUps.push(systemClock.after(GRACE, () => void this.tree.kill()));
    const ask = (): void => {
      if (!this.tree.terminate()) this.#cleanUps.push(systemClock.after(ASK_AGAIN, ask));
    };
    ask();
  }
}
