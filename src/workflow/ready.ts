import type { HostOptions } from '../host/options.ts';
import type { Attempt } from '../model/attempt.ts';

/** What orders a task, as the plugins have left it. */
type Sized = Partial<Pick<Attempt, 'priority' | 'expectedTime' | 'resources'>>;

/**
 * Lets tasks that become ready together join the queue in the queue's own order. Otherwise the first
 * in the file would start before the scheduler knew of the others.
 */
export class ReadyTasks {
  readonly #batch: { sized: Promise<Sized>; go: () => void }[] = [];
  readonly #isShortFirst: boolean;

  constructor({ order }: HostOptions) {
    this.#isShortFirst = order === 'short-first';
  }

  /** Resolves when it is the task's turn to join. */
  readonly turnOf = (sized: Promise<Sized>): Promise<void> => {
    if (this.#batch.length === 0) setImmediate(() => void this.#flush());
    return new Promise((go) => this.#batch.push({ sized, go }));
  };

  async #flush(): Promise<void> {
    const batch = this.#batch.splice(0);
    const sizes = await Promise.all(batch.map(({ sized }) => sized));
    const turns = sizes.map(({ priority = 0, expectedTime, resources }, at) => ({
      priority,
      duration: this.#isShortFirst ? (expectedTime ?? resources?.time ?? Number.MAX_VALUE) : 0,
      go: batch[at]!.go,
    }));
    turns.sort((a, b) => b.priority - a.priority || a.duration - b.duration);
    for (const { go } of turns) go();
  }
}
