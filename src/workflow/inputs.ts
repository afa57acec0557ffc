// Measures the files that a task lists under `inputs`.
import { statSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { escapePath, globSync } from 'tinyglobby';
import { messageOf } from '../model/errors.ts';
import { filledIn } from '../model/row.ts';
import type { Step } from './steps.ts';

/** The folder, beside an output, for what stood in its way. It is hidden, and is part of no input. */
export const KEPT = '.allot-kept';

export interface Inputs {
  readonly files: readonly (readonly [path: string, size: number, modified: number])[];
  readonly size: number;
  /** Why the task cannot start, if an input cannot be read. */
  readonly problem?: string;
}

/** An input with `*` is a glob, which may match nothing. A folder stands for all that it holds. */
export function measureInputs({ stage, row = {} }: Step, dir: string): Inputs | undefined {
  if (!stage.inputs) return undefined;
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
  for (const input of stage.inputs) {
    const path = filledIn(input, row);
    // A row with nothing in that column, such as a sample with no second read.
    if (path === '') continue;
    try {
      if (!input.includes('*')) add(path);
      else
        globSync(filledIn(input, row, escapePath), { cwd: dir, absolute: isAbsolute(path) })
          .sort()
          .forEach(add);
    } catch (error) {
      const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
      problem ??= `its input ${resolve(dir, path)} ${isMissing ? 'does not exist' : `cannot be read: ${messageOf(error)}`}.`;
    }
  }
  return { files, size: files.reduce((sum, [, size]) => sum + size, 0), problem };
}
