// Keeps a task from running on a glob or a folder that has lost its files, where it would succeed with a
// wrong result.
import { existsSync, lstatSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { namesIn } from './kept-files.ts';
import type { Entry, Fingerprint } from '../history/journal/entries.ts';
import { groupBy } from '../lib/group-by.ts';
import type { TraceRecord } from '../model/record.ts';
import { shortestPath } from './folder.ts';
import { filesUnder, splitGlob } from './globs.ts';
import { digestsOf, hasGone, keyOfInput } from './input-changes.ts';
import { type Input, type Inputs, isGlob } from './inputs.ts';
import { holdersOf, keptPathOf } from './kept.ts';
import { holds, KEPT, kindOf, realPathOf } from '../load/paths.ts';
import { outputsOf } from './output-paths.ts';
import type { Setup } from './setup.ts';
import { type Step, stepsBefore } from './steps.ts';

export class EmptyInputs {
  readonly #setup: Setup;
  readonly #began = Date.now();
  readonly #lastStarts: Map<string, Entry<'start'>>;
  #records?: Map<string, TraceRecord[]>;

  constructor(setup: Setup) {
    this.#setup = setup;
    const { starts } = setup.past;
    this.#lastStarts = new Map(starts.map((start) => [start.attempt.taskId, start]));
  }

  /** For an attempt's entry. An input that was lost stays on record, so that the next attempt is stopped too. */
  digestsFor(step: Step, fingerprint: Fingerprint, inputs?: Inputs): Record<string, string> {
    const digests = digestsOf(inputs);
    const last = this.#lastStarts.get(step.task.id!);
    for (const key of this.#lost(step, fingerprint, inputs).map(keyOfInput))
      digests[key] = last!.inputs![key]!;
    return digests;
  }

  /** Notes an attempt, and says why it may not start, if so. */
  check(step: Step, start: Entry<'start'>, inputs?: Inputs): string | undefined {
    if (!inputs) return undefined;
    const [lost] = this.#lost(step, start.fingerprint, inputs);
    this.#lastStarts.set(step.task.id!, start);
    if (inputs.problem) return inputs.problem;
    for (const input of inputs.each) {
      const copy = input.files.length === 0 && this.#keptCopyFor(step, input);
      if (copy)
        return `its input ${input.path} has no files, since allot moved them out of the way of an output, as ${shortestPath(copy)}. Move them back, and give that output a path of its own; or, if they are out of date, delete them.`;
    }
    return (
      lost &&
      `its input ${lost.path} had files when the task last started, and now has none. Put them back, or take it out of inputs.`
    );
  }

  /** What the task depends on may have run again since, and rightly have made no files this time. */
  #lost(step: Step, { results }: Fingerprint, inputs?: Inputs): Input[] {
    const last = step.stage.outputs && this.#lastStarts.get(step.task.id!);
    if (!inputs || !last) return [];
    const isRemade = last.fingerprint.results !== results;
    return inputs.each.filter(
      (input) => hasGone(input, last) && !(isRemade && this.#mayBeMade(step, input)),
    );
  }

  /** An output that is a file is always made. Only a folder, or a task that lists none, may lack files. */
  #mayBeMade(step: Step, input: Input): boolean {
    const { dir } = this.#setup.fingerprints;
    const from = realPathOf(resolve(dir, splitInput(step, input).base));
    const overlaps = (path: string): boolean =>
      kindOf(path) !== 'file' && (holds(path, from) || holds(from, path));
    return [...stepsBefore([step])].some(
      (other) =>
        !other.stage.outputs ||
        outputsOf(other).some((output) => overlaps(realPathOf(resolve(dir, output)))),
    );
  }

  /** A file that any run has set aside, and that this input would have had. */
  #keptCopyFor(step: Step, input: Input): string | undefined {
    const { row = {}, stage } = step;
    const { dir, inputs } = this.#setup.fingerprints;
    const { base, rest } = splitInput(step, input);
    const from = realPathOf(resolve(dir, base));
    for (const holder of holdersOf(join(from, rest), realPathOf(dir))) {
      for (const folder of namesIn(join(holder, KEPT))) {
        const kept = keptPathOf(from, holder, folder);
        if (!existsSync(kept)) continue;
        const copy = inputs.globs
          .match(rest, kept, row, stage.rows ?? [])
          .map((match) => join(kept, match))
          .flatMap((one) =>
            kindOf(one) === 'folder' ? filesUnder(one).map((inner) => join(one, inner)) : one,
          )
          .find((file) => !this.#isOutdated(file, join(from, relative(kept, file))));
        if (copy) return copy;
      }
    }
    return undefined;
  }

  /** Whether an earlier attempt wrote it, of a task that has since completed without it. */
  #isOutdated(copy: string, original: string): boolean {
    const { outputs, fingerprints, past } = this.#setup;
    const id = outputs.ownerOf(original)?.task.id;
    if (id === undefined || !fingerprints.completedBy.has(id)) return false;
    const modified = lstatSync(copy, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    this.#records ??= groupBy(past.records, ({ taskId }) => taskId);
    const wrote = ({ submit, complete }: TraceRecord): boolean =>
      submit <= modified && modified <= complete;
    return modified > this.#began || (this.#records.get(id)?.some(wrote) ?? false);
  }
}

/** A folder is taken as a glob for all that it holds. */
function splitInput({ row = {} }: Step, { written, path }: Input): { base: string; rest: string } {
  return isGlob(written) ? splitGlob(written, row) : { base: path, rest: '*' };
}
