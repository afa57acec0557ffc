import { onAbort } from '../../lib/abort.ts';
import { systemClock } from '../../lib/clock.ts';
import { copiesOf } from '../../model/amounts.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Cause } from '../../model/outcome.ts';
import { formatDuration, formatSize } from '../../model/units.ts';
import { ProcessTree } from './tree.ts';

/** How long a command has between SIGTERM and SIGKILL. */
const GRACE = 2000;
const ASK_AGAIN = 10;

/** Holds one command to its limits. Make it before the command starts. */
export class Supervisor {
  readonly tree: ProcessTree;
  stop?: { cause: Cause; why?: string };
  start?: number;
  readonly #time?: number;
  readonly #signal: AbortSignal;
  readonly #cleanUps: (() => void)[] = [];

  constructor({ id, resources, shape }: Attempt, signal: AbortSignal) {
    this.#time = resources.time;
    this.#signal = signal;
    // A task that spans nodes runs once, here, so it may use what all of them were booked for.
    const limit = (resources.memory ?? Infinity) * copiesOf(shape);
    this.tree = new ProcessTree(id, (peak) => {
      if (peak <= limit) return;
      const why = `allot: killed at ${formatSize(peak)}, over its ${formatSize(limit)} of memory`;
      this.stop ??= { cause: 'out-of-memory', why };
      this.tree.signal('SIGKILL');
    });
  }

  /** The time limit counts from `start`. */
  watch(pid: number, start: number): void {
    this.start = start;
    this.tree.leader = pid;
    if (this.#time !== undefined) {
      const why = `allot: stopped at its time limit of ${formatDuration(this.#time)}`;
      this.#cleanUps.push(
        systemClock.after(start + this.#time - Date.now(), () =>
          this.#terminate({ cause: 'timeout', why }),
        ),
      );
    }
    const cancel = (): void => this.#terminate({ cause: 'cancelled' });
    if (this.#signal.aborted) cancel();
    else this.#cleanUps.push(onAbort(this.#signal, cancel));
  }

  end(): void {
    for (const cleanUp of this.#cleanUps) cleanUp();
    this.tree.end();
  }

  #terminate(stop: Supervisor['stop']): void {
    if (this.stop) return;
    this.stop = stop;
    this.#cleanUps.push(systemClock.after(GRACE, () => this.tree.signal('SIGKILL')));
    const ask = (): void => {
      this.tree.signal('SIGTERM');
      // The wrapper may not have started the command yet.
      if (this.tree.members.length === 1) this.#cleanUps.push(systemClock.after(ASK_AGAIN, ask));
    };
    ask();
  }
}
