import { relative, resolve } from 'node:path';
import { digest, digestOfSet } from '../lib/digest.ts';
import { respelledIn } from '../model/row.ts';
import { isMap } from '../model/schema.ts';
import type { ConnectedExecutor } from '../executors/connect.ts';
import type { Entry, Fingerprint } from '../history/journal/entries.ts';
import { digestOfFiles, InputMeasures, type Inputs } from './inputs.ts';
import { perBarrier, type Step } from './steps.ts';

const CHANGES: Readonly<Record<Exclude<keyof Fingerprint, 'inputs'>, string>> = {
  command: 'its command changed',
  image: 'its image changed',
  options: 'its options for the executor changed',
  environment: 'its environment changed',
  dependencies: 'its dependencies changed',
  results: 'what it depends on has run again',
};

/** Takes the fingerprints of one run's steps. */
export class Fingerprints {
  /** The jobspec's folder. Paths count from it, so that moving a project reruns nothing. */
  readonly dir: string;
  readonly inputs: InputMeasures;
  /** For each task that has completed, the attempt that did it. */
  readonly completedBy = new Map<string, string>();
  readonly #executor: ConnectedExecutor;
  readonly #members = perBarrier((steps) => digestOfSet(steps.map(({ task }) => task.id!)));
  readonly #results = perBarrier((steps) =>
    digestOfSet(steps.map(({ task }) => this.completedBy.get(task.id!) ?? '')),
  );

  constructor(runFolder: string, executor: ConnectedExecutor, dir = '') {
    this.#executor = executor;
    this.dir = resolve(dir);
    this.inputs = new InputMeasures(this.dir, runFolder);
  }

  /** Call it only when all that the step needs has ended. `image` is the attempt's, which a plugin may have chosen. */
  of({ task, row, needs, stage }: Step, image?: string, inputs?: Inputs): Fingerprint {
    const options = stage.local ? [] : this.#executor.bearingOptionsOf(task);
    const { command, cwd = this.dir, env = {} } = task;
    const respelled = row ? respelledIn(row) : [];
    const variables = Object.keys(env).filter((name) => !respelled.includes(name));
    return {
      command: digest([command, cwd === this.dir ? '' : relative(this.dir, cwd)]),
      environment: digestOfSet(variables.map((name) => `${name}=${env[name]}`)),
      dependencies: digestOfSet(needs.map(this.#members)),
      results: digestOfSet(needs.map(this.#results)),
      inputs: digestOfFiles(inputs?.files ?? []),
      image: image === undefined ? '' : digest(image),
      options: options.length === 0 ? '' : digestOfSet(options.map(inOrder)),
    };
  }

  /** The first difference in words, other than in the inputs; undefined if there is none. */
  changeSince(
    { fingerprint, executor }: Entry<'start'>,
    step: Step,
    image?: string,
  ): string | undefined {
    const now = this.of(step, image);
    // The options of one executor cannot be compared with those of another.
    const before =
      executor === this.#executor.name ? fingerprint : { ...fingerprint, options: undefined };
    return changeBetween(before, now);
  }
}

/** What an older journal did not record is no change. */
export function changeBetween(before: Fingerprint, now: Fingerprint): string | undefined {
  const parts = Object.keys(CHANGES) as (keyof typeof CHANGES)[];
  const changed = parts.find((part) => before[part] !== undefined && before[part] !== now[part]);
  return changed && CHANGES[changed];
}

/** JSON that is the same for any order of a map's keys. */
function inOrder(json: unknown): string {
  return JSON.stringify(json, (_, value: unknown) =>
    isMap(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}
