// Where each task's outputs really are, and which paths may not be outputs. Whatever is at an output is
// moved before each attempt, so these rules are what protects everything else.
import { resolve } from 'node:path';
import { type AllotError, invalid } from '../model/errors.ts';
import { filledIn } from '../model/row.ts';
import { titleOf } from '../model/task.ts';
import { type Inputs, isGlob } from './inputs.ts';
import {
  CLAIMS,
  createLocator,
  foldersAbove,
  holds,
  KEPT,
  kindOf,
  locate,
  pathFrom,
  realPathOf,
} from '../load/paths.ts';
import type { Step } from './steps.ts';

/** A step's outputs as written, with its row filled in. */
export function outputsOf({ stage, row = {} }: Step): string[] {
  return stage.outputs?.map((output) => filledIn(output, row)) ?? [];
}

function relationOf(path: string, other: string): string | undefined {
  if (path === other) return 'is';
  return holds(path, other) ? 'contains' : holds(other, path) ? 'lies in' : undefined;
}

/** A file that the run is read from, and what it is, as in `the jobspec`. */
export type Source = readonly [path: string, role: string];

export class OutputPaths {
  readonly #project: string;
  readonly #runFolder: string;
  readonly #sources: Source[];
  readonly #declaredBefore: Set<string>;
  readonly #owners = new Map<string, Step>();
  /** For each folder above an output, a step that has an output in it. */
  readonly #within = new Map<string, Step>();

  /** `declaredBefore` has the outputs, as written, of every attempt that the run has started. */
  constructor(
    project: string,
    runFolder: string,
    sources: readonly Source[],
    declaredBefore: Iterable<string>,
  ) {
    this.#project = realPathOf(resolve(project));
    this.#runFolder = realPathOf(resolve(runFolder));
    this.#sources = sources.flatMap(([path, role]) =>
      [locate(path), realPathOf(path)].map((form): Source => [form, role]),
    );
    this.#declaredBefore = new Set(declaredBefore);
  }

  /** Throws if any output is refused, before anything has run. */
  checkAll(steps: readonly Step[], willRun: (step: Step) => boolean): void {
    const locateOutput = createLocator(this.#project);
    for (const step of steps) {
      for (const output of outputsOf(step)) {
        const path = locateOutput(output);
        if (willRun(step)) this.#check(step, output, path, []);
        else this.#register(step, output, path);
      }
    }
  }

  /** Checks a step again as its attempt starts, since tasks make links too, and gives its entries. */
  claim(step: Step, inputs?: Inputs): string[] {
    const files = step.stage.outputs && inputs ? inputs.files.map(([file]) => file) : [];
    return outputsOf(step).map((output) => {
      const path = locate(pathFrom(this.#project, output));
      this.#check(step, output, path, files);
      this.#declaredBefore.add(output);
      return path;
    });
  }

  /** The step whose output is, or holds, a path with no links in its folders. */
  ownerOf(path: string): Step | undefined {
    return [path, ...foldersAbove(path)].map((one) => this.#owners.get(one)).find(Boolean);
  }

  /** Whether a path has nothing to do with any step's outputs, nor with what the run is read from. */
  isFree(path: string): boolean {
    const needed = [this.#project, this.#runFolder, ...this.#sources.map(([source]) => source)];
    return (
      !this.ownerOf(path) && !this.#within.has(path) && !needed.some((one) => holds(path, one))
    );
  }

  #check(step: Step, output: string, path: string, inputFiles: readonly string[]): void {
    const kind = kindOf(path);
    if (kind === 'special') throw refusal(step, output, 'is no file or folder');
    // A task may make its output as a link, even to its input. Only the link itself is ever moved.
    const isForeignLink = kind === 'link' && !this.#declaredBefore.has(output);
    for (const place of isForeignLink ? [path, realPathOf(path)] : [path]) {
      const shown = place === path ? output : `${output}, a link to ${place},`;
      this.#register(step, shown, place);
      for (const [source, role] of this.#sources)
        if (holds(place, source))
          throw refusal(step, shown, `${relationOf(place, source)} ${role}`);
      const own = place.split('/').find((name) => name === KEPT || name === CLAIMS);
      if (own) throw refusal(step, shown, `is part of ${own}, which is allot's own`);
      const { cwd } = step.task;
      if (cwd !== undefined && holds(place, realPathOf(resolve(cwd))))
        throw refusal(step, shown, 'holds the folder that the task runs in');
      const overlap = this.#overlapWithInputs(step, place, inputFiles);
      if (overlap) throw refusal(step, shown, overlap);
    }
  }

  #overlapWithInputs(
    { stage: { inputs = [] }, row = {} }: Step,
    place: string,
    files: readonly string[],
  ): string | undefined {
    const literals = inputs.filter((input) => !isGlob(input));
    for (const input of [...literals.map((one) => filledIn(one, row)), ...files]) {
      if (input === '') continue;
      const path = pathFrom(this.#project, input);
      const forms = [resolve(path), locate(path), realPathOf(path)];
      const relation = forms.map((form) => relationOf(place, form)).find(Boolean);
      if (relation) return `${relation} its input ${input}`;
    }
    for (const glob of inputs.filter(isGlob)) {
      const input = filledIn(glob, row);
      const [, base = '', rest = ''] = /^([^*]*\/)?(.*)$/s.exec(input)!;
      const folder = realPathOf(pathFrom(this.#project, base));
      if (holds(place, folder)) return `contains its input ${input}`;
      if (holds(folder, place) && patternFor(rest).test(place.slice(folder.length)))
        return `is matched by its input ${input}`;
    }
    return undefined;
  }

  /** Applies the rules that need no look at the disk, and notes the place as the step's. */
  #register(step: Step, output: string, place: string): void {
    if (holds(place, this.#project)) throw refusal(step, output, 'holds the whole project');
    const toRunFolder = relationOf(place, this.#runFolder);
    if (toRunFolder) throw refusal(step, output, `${toRunFolder} the run folder`);
    const refuseOther = (relation: string, other?: Step): void => {
      if (other && other !== step)
        throw refusal(step, output, `${relation} an output of ${titleOf(other.task)}`);
    };
    refuseOther('is', this.#owners.get(place));
    refuseOther('contains', this.#within.get(place));
    this.#owners.set(place, step);
    for (const folder of foldersAbove(place)) {
      refuseOther('lies in', this.#owners.get(folder));
      if (!this.#within.has(folder)) this.#within.set(folder, step);
    }
  }
}

/** What a glob of `*`, `**` and `?` matches, with all that lies below. The path may begin with `/`. */
function patternFor(glob: string): RegExp {
  const WILD: Record<string, string> = { '**/': '(.*/)?', '**': '.*', '*': '[^/]*', '?': '[^/]' };
  const source = glob.replace(/\*\*\/?|[^\w/]/g, (part) => WILD[part] ?? `\\${part}`);
  return new RegExp(`^/?${source}(/|$)`, 's');
}

function refusal({ task }: Step, output: string, problem: string): AllotError {
  return invalid(
    `${titleOf(task)}: its output ${output} ${problem}. What is at an output is moved away before each attempt, so name a path that is this task's alone.`,
  );
}
