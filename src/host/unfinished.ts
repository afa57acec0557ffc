import type { Attempt } from '../model/attempt.ts';

/** The tasks of each name that wait or run. Nothing is kept until a plugin first asks. */
export class Unfinished {
  readonly #open: Iterable<{ readonly attempt: Attempt }>;
  #byName?: Map<string, Set<string>>;

  constructor(open: Iterable<{ readonly attempt: Attempt }>) {
    this.#open = open;
  }

  readonly count = (name: string, except = ''): number => {
    if (!this.#byName) {
      this.#byName = new Map();
      for (const { attempt } of this.#open) this.add(attempt);
    }
    const ids = this.#byName.get(name);
    return ids ? ids.size - Number(ids.has(except)) : 0;
  };

  add({ task, taskId }: Attempt): void {
    this.#byName?.set(task.name, (this.#byName.get(task.name) ?? new Set<string>()).add(taskId));
  }

  delete({ task, taskId }: Attempt): void {
    const ids = this.#byName?.get(task.name);
    if (ids?.delete(taskId) && ids.size === 0) this.#byName!.delete(task.name);
  }
}
