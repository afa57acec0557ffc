import { readFileSync, realpathSync, statSync } from 'node:fs';
import { DIRECTIVES } from './amounts.ts';
import { LIMITS } from './groovy/limits.ts';
import { parse, type Parsed } from './groovy/parse.ts';
import { Problem } from './groovy/problems.ts';
import type { Block, Node } from './groovy/syntax.ts';
import { pathOf } from './paths.ts';

/** Reads and parses the files of one config, within the limits on all of them together. */
export class Files {
  /** The real paths of the files that are being loaded, each included by the one before. */
  readonly #open = new Set<string>();
  readonly #parsed: Map<string, Parsed>;
  #count = 0;
  #bytes = 0;

  /** `parsed` has the files that were read before, by name, and gains the others. */
  constructor(parsed: Map<string, Parsed>) {
    this.#parsed = parsed;
  }

  /** Loads a file that the user named. */
  start(file: string, load: (statements: Block) => void): void {
    this.include(file, (statements) => {
      if (statSync(file).size === 0) throw new Problem(`${file} is empty.`);
      load(statements);
    });
  }

  include(file: string, load: (statements: Block) => void): void {
    const { path, text } = this.#read(file);
    if (this.#open.has(path)) throw new Problem(`${file} includes itself.`);
    this.#open.add(path);
    try {
      if (!this.#parsed.has(file)) this.#parsed.set(file, parse(file, text, isResource));
      load(this.#parsed.get(file)!.statements);
    } finally {
      this.#open.delete(path);
    }
  }

  #read(file: string): { path: string; text: string } {
    const stats = reading(file, () => statSync(file));
    if (!stats.isFile()) throw new Problem(`${file} is a folder or a device. Name a file.`);
    if (++this.#count > LIMITS.files)
      throw new Problem(`a config may include ${LIMITS.files} files, and ${file} is one more.`);
    if ((this.#bytes += stats.size) > LIMITS.bytes)
      throw new Problem(`with ${file}, the config is over its limit of ${LIMITS.bytes} bytes.`);

    const text = new TextDecoder().decode(reading(file, () => readFileSync(file)));
    if (text.includes('\0')) throw new Problem(`${file} is not text. Save it as UTF-8.`);
    return { path: realpathSync(file), text };
  }
}

function isResource(target: Node): boolean {
  const { keys } = pathOf(target)!;
  return keys[0] !== 'params' && DIRECTIVES.includes(keys.at(-1)!);
}

function reading<Result>(file: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw code === 'ENOENT'
      ? new Problem(`there is no file ${file}.`, 'NoSuchFileException')
      : new Problem(`${file} cannot be read (${code}).`);
  }
}
