// What becomes of the fields of a task that its executor would ignore.
import { z } from 'zod';
import type { Attempt } from '../model/attempt.ts';
import { invalid } from '../model/errors.ts';
import { about, parse, within } from '../model/schema.ts';
import type { Shape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import { asList, describeTerm, type Term } from '../model/terms.ts';
import { type Backend, type Feature, FEATURES } from './define.ts';

const supportsSchema = z.array(z.enum(FEATURES)).default([]);

/** Where allot places the attempts, it obeys these itself. */
const OF_PLACING: readonly Feature[] = ['requires', 'prefers', 'priority', 'queue'];

export class Features {
  /** Those that the executor lists. */
  readonly supported: readonly Feature[];
  readonly #executor: string;
  readonly #obeyed: ReadonlySet<Feature>;
  readonly #warn: (message: string) => void;

  constructor(
    executor: string,
    { supports, maxJobs }: Backend,
    isPlaced: boolean,
    warn: (message: string) => void,
  ) {
    this.supported = parse(supportsSchema, supports, within(about(executor), 'supports'));
    this.#executor = `the executor "${executor}"`;
    this.#warn = warn;
    const byAllot = isPlaced ? OF_PLACING : maxJobs ? (['priority'] as const) : [];
    this.#obeyed = new Set([...this.supported, ...byAllot]);
  }

  /** Throws if the task would run elsewhere than it demands, and warns of what is only a wish. */
  check(task: Task): void {
    if (task.image !== undefined && !this.#obeyed.has('image'))
      throw invalid(this.#noImage(task.image));
    const [term] = this.#obeyed.has('requires') ? [] : requirementsOf(task);
    if (term)
      throw invalid(
        `it requires ${describeTerm(term)}, which ${this.#executor} would ignore, since "requires" is not in its supports. Remove that, or choose another executor.`,
      );
    for (const feature of ['prefers', 'priority', 'queue'] as const)
      if (task[feature] && !this.#obeyed.has(feature))
        this.#warn(`a task has ${feature}, which ${this.#executor} ignores.`);
  }

  /** Why what plugins have made of a task cannot run, if it cannot. */
  refusalOf({ task, image, requires }: Attempt): string | undefined {
    if (requires !== task.requires && !this.#obeyed.has('requires'))
      this.#warn(`a plugin sets requires, which ${this.#executor} ignores.`);
    return image === task.image || this.#obeyed.has('image') ? undefined : this.#noImage(image!);
  }

  #noImage(image: string): string {
    return `${this.#executor} would ignore the image ${image}, since it starts no containers. Choose an executor that supports "image", or remove that and start the container in the command.`;
  }
}

/** The terms of a task and of its shapes. Those of a GPU reach any executor, as the accelerator's type and memory. */
export function requirementsOf({ requires = [], shape }: Task): Term[] {
  const termsIn = (vertex: Shape): Term[] => [
    ...(vertex.type === 'gpu' ? [] : (vertex.requires ?? [])),
    ...asList(vertex.with).flatMap(termsIn),
  ];
  return [...requires, ...asList(shape).flatMap(termsIn)];
}
