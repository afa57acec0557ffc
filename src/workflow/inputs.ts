// Measures the files that a task lists under `inputs`.
import { statSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { escapePath, globSync } from 'tinyglobby';
import { messageOf } from '../model/errors.ts';
import { filledIn } from '../model/row.ts';
import { KEPT } from './paths.ts';
import type { Step } from './steps.ts';

export interface Inputs {
  readonly files: readonly (readonly [path: string, size: number, modified: number])[];
  readonly size: number;
  /** Why the task cannot start, if an input cannot be read. */
  readonly problem?: string;
}

/** A measure is used again for so long. A task that has waited longer for its turn is measured anew. */
const FRESH = 1000;

/** Lets the plan, the sizing and the start of a task share one walk of its inputs. */
export class InputMeasures {
  readonly #dir: string;
  readonly #recent = new Map<Step, Inputs>();
  #oldest = 0;

  constructor(dir: string) {
    this.#dir = dir;
  }

  of(step: Step): Inputs | undefined {
    if (!step.stage.inputs) return undefined;
    if (performance.now() - this.#oldest > FRESH) this.#recent.clear();
    const inputs = this.#recent.get(step) ?? measureInputs(step, this.#dir);
    if (this.#recent.size === 0) this.#oldest = performance.now();
    this.#recent.set(step, inputs);
    return inputs;
  }

  /** For an attempt that starts. Any command may change files, so its retry measures anew. */
  take(step: Step): Inputs | undefined {
    const inputs = this.of(step);
    this.#recent.delete(step);
    return inputs;
  }
}

/** An input with `*` is a glob, which may match nothing. A folder stands for all that it holds. */
function measureInputs({ stage, row = {} }: Step, dir: string): Inputs {
  const files: [string, number, number][] = [];
  const add = (path: string): void => {
    const stats = statSync(resolve(dir, path));
    if (!stats.isDirectory()) files.push([path, stats.size, Math.round(stats.mtimeMs)]);
    else
      for (const inner of globSync('**', {
        cwd: resolve(dir, path),
        dot: true,
        ignore: [`**/${KEPT}/**`],
      }).sort())
        add(join(path, inner));
  };

  let problem: string | undefined;
  for (const input of stage.inputs!) {
    const path = filledIn(input, row);
    // A row with nothing in that column, such as a sample with no second read.
    if (path === '') continue;
    try {
      if (!input.includes('*')) {
        add(path);
        continue;
      }
      const glob = filledIn(input, row, escapePath);
      // An output may be deleted only if every input is intact, those in matched folders included.
      const globs = stage.outputs ? [glob, join(glob, '**')] : [glob];
      globSync(globs, { cwd: dir, absolute: isAbsolute(path) })
        .sort()
        .forEach(add);
    } catch (error) {
      const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
      problem ??= `its input ${resolve(dir, path)} ${isMissing ? 'does not exist' : `cannot be read: ${messageOf(error)}`}.`;
    }
  }
  return { files, size: files.reduce((sum, [, size]) => sum + size, 0), problem };
}
