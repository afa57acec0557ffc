import { relative, resolve } from 'node:path';
import { digest, digestOfSet } from '../lib/digest.ts';
import { respelledIn } from '../model/row.ts';
import type { Fingerprint } from '../history/journal/entries.ts';
import { digestOfFiles, InputMeasures, type Inputs } from './inputs.ts';
import { perBarrier, type Step } from './steps.ts';

const CHANGES: Readonly<Record<Exclude<keyof Fingerprint, 'inputs'>, string>> = {
  command: 'its command changed',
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
  readonly #members = perBarrier((steps) => digestOfSet(steps.map(({ task }) => task.id!)));
  readonly #results = perBarrier((steps) =>
    digestOfSet(steps.map(({ task }) => this.completedBy.get(task.id!) ?? '')),
  );

  constructor(runFolder: string, dir = '') {
    this.dir = resolve(dir);
    this.inputs = new InputMeasures(this.dir, runFolder);
  }

  /** Call it only when all that the step needs has ended. */
  of({ task, row, needs }: Step, inputs?: Inputs): Fingerprint {
    const { command, cwd = this.dir, env = {} } = task;
    const respelled = row ? respelledIn(row) : [];
    const variables = Object.keys(env).filter((name) => !respelled.includes(name));
    return {
      command: digest([command, cwd === this.dir ? '' : relative(this.dir, cwd)]),
      environment: digestOfSet(variables.map((name) => `${name}=${env[name]}`)),
      dependencies: digestOfSet(needs.map(this.#members)),
      results: digestOfSet(needs.map(this.#results)),
      inputs: digestOfFiles(inputs?.files ?? []),
    };
  }
}

/** The first difference in words, other than in the inputs; undefined if there is none. */
export function changeBetween(before: Fingerprint, now: Fingerprint): string | undefined {
  const parts = Object.keys(CHANGES) as (keyof typeof CHANGES)[];
  const changed = parts.find((part) => before[part] !== now[part]);
  return changed && CHANGES[changed];
}
