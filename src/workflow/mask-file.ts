// What a later command needs to mask a run's secrets, without the jobspec or the environment that had them.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { hidden } from '../model/secrets.ts';

/** A weak password could be guessed from its mark, so each user has a file that no group can read. */
const NAME = join('drivers', `masks-${process.getuid?.() ?? 0}`);

/** From now on, this process masks what the run's drivers did. Gives their marks. */
export function hideSecretsOfRun(dir: string): Set<string> {
  const file = join(dir, NAME);
  const marks = new Set(existsSync(file) ? readFileSync(file, 'utf8').split('\n') : []);
  for (const mark of marks) hidden.addMark(mark);
  return marks;
}

export class MaskFile {
  readonly #file: string;
  readonly #stored: ReadonlySet<string>;
  #checked = 0;

  constructor(dir: string) {
    this.#file = join(dir, NAME);
    this.#stored = hideSecretsOfRun(dir);
  }

  /** Adds the secrets that have been hidden since the last call. */
  update(): void {
    const added = hidden.marks.slice(this.#checked).filter((mark) => !this.#stored.has(mark));
    // The first newline ends any line that a crash tore.
    if (added.length > 0) appendFileSync(this.#file, `\n${added.join('\n')}`, { mode: 0o600 });
    this.#checked = hidden.marks.length;
  }
}
