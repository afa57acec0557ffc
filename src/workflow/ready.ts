import type { Task } from '../model/task.ts';

/**
 * Lets tasks that become ready together go to the host in order of priority. Otherwise the first in
 * the file would start before the host knew of the others.
 */
export class ReadyTasks {
  readonly #batch: { priority: number; go: () => void }[] = [];

  turnOf({ priority = 0 }: Task): Promise<void> {
    if (this.#batch.length === 0) setImmediate(() => this.#flush());
    return new Promise((go) => this.#batch.push({ priority, go }));
  }

  #flush(): void {
    for (const { go } of this.#batch.splice(0).sort((a, b) => b.priority - a.priority)) go();
  }
}
