// The calls that take a task, not an attempt, and wait: `run` and `acquireGroup`.

export class TaskCalls {
  readonly #open = new Set<{ id?: string; controller: AbortController }>();

  /** `cancel` can end the call if its task has an `id`. */
  async track<Result>(
    { id }: { id?: string },
    call: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const open = { id, controller: new AbortController() };
    this.#open.add(open);
    try {
      return await call(open.controller.signal);
    } finally {
      this.#open.delete(open);
    }
  }

  cancel({ id }: { id: string }): void {
    for (const open of this.#open) if (open.id === id) open.controller.abort();
  }

  cancelAll(): void {
    for (const { controller } of this.#open) controller.abort();
  }
}
