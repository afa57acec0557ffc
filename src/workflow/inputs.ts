// Measures the files that a task lists under `inputs`.
import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { digestOfSet } from '../lib/digest.ts';
import { messageOf } from '../model/errors.ts';
import { filledIn } from '../model/row.ts';
import { filesUnder, FRESH, Globs, splitGlob } from './globs.ts';
import { holds } from '../load/paths.ts';
import type { Step } from './steps.ts';

export type InputFile = readonly [path: string, size: number, modified: number];

/** One entry under `inputs`: a file, a folder or a glob. */
export interface Input {
  readonly written: string;
  /** With the row filled in. */
  readonly path: string;
  readonly files: readonly InputFile[];
  /** Why the task cannot start, if this cannot be read. */
  readonly problem?: string;
}

export interface Inputs {
  readonly each: readonly Input[];
  readonly files: readonly InputFile[];
  readonly size: number;
  /** The first problem of any. */
  readonly problem?: string;
}

export function isGlob(written: string): boolean {
  return written.includes('*');
}

export function digestOfFiles(files: readonly InputFile[]): string {
  return digestOfSet(files.map((file) => file.join()));
}

/** Lets the plan, the sizing and the start of a task share one walk of its inputs. */
export class InputMeasures {
  readonly globs: Globs = new Globs();
  readonly #dir: string;
  readonly #runFolder: string;
  readonly #recent = new Map<Step, Inputs>();
  #oldest = 0;

  constructor(dir: string, runFolder: string) {
    this.#dir = dir;
    this.#runFolder = resolve(runFolder);
  }

  /** A task that has waited long for its turn is measured anew. */
  of(step: Step): Inputs | undefined {
    if (!step.stage.inputs) return undefined;
    if (performance.now() - this.#oldest > FRESH) this.#recent.clear();
    const inputs = this.#recent.get(step) ?? this.#measure(step);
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

  /** Call it when files have been moved. */
  forget(): void {
    this.#recent.clear();
  }

  /** Call it once what a step needs has ended, and wait for any promise before measuring it. */
  refresh({ stage, needs }: Step, mayWait: boolean): Promise<void> | undefined {
    return needs.length > 0 && stage.inputs?.some(isGlob) ? this.globs.refresh(mayWait) : undefined;
  }

  #measure(step: Step): Inputs {
    const each = step.stage.inputs!.flatMap((written): Input | [] => {
      const path = filledIn(written, step.row ?? {});
      // A row with nothing in that column, such as a sample with no second read.
      if (path === '') return [];
      try {
        return { written, path, files: this.#filesOf(written, path, step) };
      } catch (error) {
        const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
        const why = isMissing ? 'does not exist' : `cannot be read: ${messageOf(error)}`;
        return {
          written,
          path,
          files: [],
          problem: `its input ${resolve(this.#dir, path)} ${why}.`,
        };
      }
    });
    const files = each.flatMap((input) => input.files);
    const size = files.reduce((sum, [, bytes]) => sum + bytes, 0);
    return { each, files, size, problem: each.find(({ problem }) => problem)?.problem };
  }

  /** A glob may match nothing. A folder stands for all that it holds. */
  #filesOf(written: string, given: string, { row = {}, stage }: Step): InputFile[] {
    const files = new Map<string, InputFile>();
    const add = (path: string, mustExist = false): void => {
      const whole = resolve(this.#dir, path);
      // The run's own files change with every resume, so they count only where they are named.
      if (files.has(path) || (!mustExist && holds(this.#runFolder, whole))) return;
      const stats = statSync(whole, { throwIfNoEntry: mustExist });
      if (stats?.isDirectory()) for (const inner of filesUnder(whole)) add(join(path, inner));
      else if (stats) files.set(path, [path, stats.size, Math.round(stats.mtimeMs)]);
    };
    if (isGlob(written)) {
      const { base, rest } = splitGlob(written, row);
      for (const match of this.globs.match(rest, resolve(this.#dir, base), row, stage.rows ?? []))
        add(join(base, match));
    } else add(given, true);
    return [...files.values()];
  }
}
