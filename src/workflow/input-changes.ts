// Tells which of a task's inputs have gone since an attempt started, and which have changed.
import { statSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { escapePath, globSync } from 'tinyglobby';
import type { Entry } from '../history/journal/entries.ts';
import { digest } from '../lib/digest.ts';
import { foldersAbove } from '../load/paths.ts';
import { filledIn } from '../model/row.ts';
import { digestOfFiles, type Input, type InputFile, type Inputs, isGlob } from './inputs.ts';
import type { TaskHistory } from '../history/journal/state.ts';
import { outputsOf } from './output-paths.ts';
import type { Step } from './steps.ts';

type Start = Entry<'start'>;

export interface InputChanges {
  /** Those that held files, and are now missing or hold none. */
  readonly gone: readonly Input[];
  readonly changed: readonly Input[];
  /** Whether the files that are left call for another run. */
  readonly differs: boolean;
}

/** The journal knows an input by a digest, since its text may hold a secret. */
export function keyOfInput({ written }: Input): string {
  return digest(written);
}

/** For the journal: a digest of each input that exists. A glob that matches nothing does not. */
export function digestsOf(inputs?: Inputs): Record<string, string> {
  const found = inputs?.each.filter(
    ({ written, files, problem }) => !problem && (files.length > 0 || !isGlob(written)),
  );
  return Object.fromEntries(found?.map((one) => [keyOfInput(one), digestOfFiles(one.files)]) ?? []);
}

export function hasGone(input: Input, { inputs = {} }: Start): boolean {
  const before = inputs[keyOfInput(input)];
  if (before === undefined || input.files.length > 0) return false;
  return input.problem !== undefined || before !== digestOfFiles([]);
}

export function inputChangesSince(
  { start, ended, attempts }: TaskHistory,
  step: Step,
  dir: string,
  inputs: Inputs = { each: [], files: [], size: 0 },
): InputChanges {
  if (!inputs.problem && digestOfFiles(inputs.files) === start.fingerprint.inputs)
    return { gone: [], changed: [], differs: false };
  if (!start.inputs) return changesByWholeDigest(start, step, dir, inputs);
  const before = new Set(Object.values(start.inputs));
  const gone = inputs.each.filter((input) => hasGone(input, start));
  const others = inputs.each.filter((input) =>
    input.files.length > 0
      ? !before.has(digestOfFiles(input.files))
      : input.problem !== undefined && !gone.includes(input),
  );
  const end = ended ? attempts.at(-1)!.complete : 0;
  const changed = others.filter((input) => !isOwnEdit(input, step, dir, start.time, end));
  const isExplained = gone.length > 0 || changed.length < others.length;
  return { gone, changed, differs: changed.length > 0 || !isExplained };
}

/** Whether an input is the output of a dependency, and was last written while the task itself ran. */
function isOwnEdit(
  { files }: Input,
  { needs }: Step,
  dir: string,
  from: number,
  to: number,
): boolean {
  const newest = files.reduce((most, [, , modified]) => Math.max(most, modified), 0);
  if (newest < from || newest > to) return false;
  const outputs = new Set(
    needs
      .flat()
      .flatMap(outputsOf)
      .map((output) => resolve(dir, output)),
  );
  return files
    .map(([path]) => resolve(dir, path))
    .every((path) => [path, ...foldersAbove(path)].some((one) => outputs.has(one)));
}

/** An older journal has one digest for all the inputs. What that cannot show is no change. */
function changesByWholeDigest(start: Start, step: Step, dir: string, inputs: Inputs): InputChanges {
  const missing = inputs.each.filter(({ problem }) => problem);
  const isSame = (withFolders: boolean): boolean =>
    digestOfFiles(filesAsOnceMatched(step, dir, inputs, withFolders)) === start.fingerprint.inputs;
  if (missing.length > 0 || isSame(true) || isSame(false))
    return { gone: missing, changed: [], differs: false };
  // With no file newer than the attempt, it is an empty glob that has lost its files.
  const isOlder = inputs.files.every(([, , modified]) => modified <= start.time);
  const gone = isOlder ? inputs.each.filter(({ files }) => files.length === 0) : [];
  return { gone, changed: [], differs: gone.length === 0 };
}

/** Those journals left out the hidden files in a matched folder; and without `outputs`, the whole folder. */
function filesAsOnceMatched(
  { row = {} }: Step,
  dir: string,
  inputs: Inputs,
  withFolders: boolean,
): InputFile[] {
  return inputs.each.flatMap(({ written, path, files }) => {
    if (!isGlob(written)) return files;
    const glob = filledIn(written, row, escapePath);
    const globs = withFolders ? [glob, join(glob, '**')] : [glob];
    return globSync(globs, { cwd: dir, absolute: isAbsolute(path) }).map((match): InputFile => {
      const { size, mtimeMs } = statSync(resolve(dir, match));
      return [match, size, Math.round(mtimeMs)];
    });
  });
}
