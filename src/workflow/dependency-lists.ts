// Tells a task how its dependencies ended. It is told in files, since thousands of names would not fit
// in a variable.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { privateMode } from '../executors/private-files.ts';
import { withinCell } from '../formats/trace.ts';
import { perBarrier, type Step } from './steps.ts';

export class DependencyLists {
  readonly #completed: ReadonlyMap<string, unknown>;
  /** The tasks that wait at the same barriers share one pair of files. */
  readonly #written = new Map<string, Record<string, string>>();
  #barriers = 0;
  readonly #numberOf = perBarrier(() => this.#barriers++);

  /** `completed` has the id of each task that has completed. */
  constructor(completed: ReadonlyMap<string, unknown>) {
    this.#completed = completed;
  }

  /** The variables that name the files. Call it once all that the step needs has ended. */
  write({ needs, stage }: Step, workdir: string): Record<string, string> {
    const key = [Boolean(stage.allowFailed), ...needs.map(this.#numberOf)].join();
    const known = needs.length === 0 ? {} : this.#written.get(key);
    if (known) return known;
    const lines = { succeeded: '', failed: '' };
    for (const { task, row } of new Set(needs.flat())) {
      const cells = [task.name, ...(row ? Object.values(row) : [task.tag ?? ''])];
      lines[this.#completed.has(task.id!) ? 'succeeded' : 'failed'] +=
        `${cells.map(withinCell).join('\t')}\n`;
    }
    const variables: Record<string, string> = {};
    for (const [kind, text] of Object.entries(lines).slice(0, stage.allowFailed ? 2 : 1)) {
      const file = join(workdir, `${kind}.tsv`);
      writeFileSync(file, text, { mode: privateMode(workdir) });
      variables[`ALLOT_${kind.toUpperCase()}`] = file;
    }
    this.#written.set(key, variables);
    return variables;
  }
}
