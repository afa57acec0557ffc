import type { Attempt } from 'allot';

interface TaskCounts {
  readonly index: number;
  errorCount?: number;
}

/** What Nextflow counts for each process: its tasks, and their failures. */
export class Counts {
  readonly #processes = new Map<string, { tasks: number; errors: number }>();
  readonly #unfinished = new Map<string, TaskCounts>();

  /** What `of` would give, with nothing counted. */
  peek(name: string, taskId: string): TaskCounts {
    return this.#unfinished.get(taskId) ?? { index: (this.#processes.get(name)?.tasks ?? 0) + 1 };
  }

  /** A task keeps its index however often it is asked for. */
  of(name: string, taskId: string): TaskCounts {
    if (!this.#processes.has(name)) this.#processes.set(name, { tasks: 0, errors: 0 });
    if (!this.#unfinished.has(taskId))
      this.#unfinished.set(taskId, { index: ++this.#processes.get(name)!.tasks });
    return this.#unfinished.get(taskId)!;
  }

  fail({ task, taskId, number }: Attempt): { index: number; errors: number } {
    const own = this.of(task.name, taskId);
    const process = this.#processes.get(task.name)!;
    // A task's earlier failures may have been in another host.
    own.errorCount = process.errors = Math.max(process.errors + 1, number);
    return { index: own.index, errors: process.errors };
  }

  forget(taskId: string): void {
    this.#unfinished.delete(taskId);
  }
}
