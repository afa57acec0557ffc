import { defined } from '../lib/plain.ts';
import { maskedFields } from '../model/secrets.ts';
import { titleOf } from '../model/task.ts';
import type { WorkflowTask } from './result.ts';
import { type Barrier, perBarrier, type Step } from './steps.ts';

export type TaskEnding = Omit<WorkflowTask, 'id' | 'name' | 'tag' | 'row'>;

/** What a step's dependents are told: undefined if they may run, else why they may not. */
export type Obstacle = string | undefined;

/** How each step of a run has ended, and a way to wait for those that have not. */
export class TaskResults {
  readonly #ended = new Map<Step, WorkflowTask>();
  readonly #listeners = new Map<Step, (() => void)[]>();
  readonly #onEnd: (task: WorkflowTask) => void;
  readonly #passing = perBarrier(async (barrier): Promise<Obstacle> => {
    for (const step of barrier) if (!this.#ended.has(step)) await this.#endOf(step);
    const short = barrier.find((step) => this.#ended.get(step)!.status !== 'completed');
    return short && obstacleOf(this.#ended.get(short)!);
  });

  constructor(onEnd: (task: WorkflowTask) => void) {
    this.#onEnd = onEnd;
  }

  get(step: Step): WorkflowTask | undefined {
    return this.#ended.get(step);
  }

  set(step: Step, ending: TaskEnding): WorkflowTask {
    const { id, name, tag } = step.task;
    const { status, reason, cached, error, attempts } = ending;
    const task = maskedFields(
      defined({ id: id!, name, tag, row: step.row, reason, status, cached, error, attempts }),
    );
    this.#ended.set(step, task);
    this.#onEnd(task);
    for (const listener of this.#listeners.get(step) ?? []) listener();
    this.#listeners.delete(step);
    return task;
  }

  /** Resolves when all the steps have ended, however they did. */
  async after(needs: readonly Barrier[]): Promise<Obstacle> {
    let obstacle: Obstacle;
    for (const barrier of needs) {
      const found = await this.#passing(barrier);
      obstacle ??= found;
    }
    return obstacle;
  }

  #endOf(step: Step): Promise<void> {
    return new Promise((resolve) =>
      this.#listeners.set(step, [...(this.#listeners.get(step) ?? []), resolve]),
    );
  }
}

export function obstacleOf(task: WorkflowTask): string {
  const { status, reason } = task;
  return reason ?? `${titleOf(task)} ${status === 'ignored' ? 'failed and was ignored' : status}`;
}
