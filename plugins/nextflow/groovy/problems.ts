import { AllotError } from 'allot';
import { remedyForNull } from './nulls.ts';
import { type Catch, type Node, quoted } from './syntax.ts';

/**
 * What stops an evaluation, before its place is known. It names an `exception` only where Groovy
 * itself would throw that. Nothing else can be caught, so a `catch` never turns what allot cannot
 * do into a guess.
 */
export class Problem extends AllotError {
  readonly exception?: string;

  constructor(message: string, exception?: string) {
    super('invalid-input', message);
    this.exception = exception;
  }
}

/** A value that only the user can supply is not there. The message says how to supply it. */
export class Missing extends Problem {}

/** A {@link Problem} with its file, line and construct. */
export class ConfigError extends AllotError {
  readonly exception?: string;
  /** Whether the config may be sound, and only lacks a value from the user. */
  readonly isMissing: boolean;

  constructor(node: Node, problem: Problem) {
    const { message, exception } = problem;
    const remedy = /\bnull/.test(message) ? remedyForNull() : undefined;
    super('invalid-input', `${quoted(node)}: ${message}${remedy ? ` ${remedy}` : ''}`, {
      file: node.at.source.file,
      line: node.at.line,
    });
    this.exception = exception;
    this.isMissing = problem instanceof Missing || remedy !== undefined;
  }
}

export function unsupported(what: string): Problem {
  return new Problem(`allot cannot evaluate ${what}.`);
}

/** Gives a problem that arises in `compute` this node as its place, unless it has one. */
export function within<Result>(node: Node, compute: () => Result): Result {
  try {
    return compute();
  } catch (error) {
    throw error instanceof Problem ? new ConfigError(node, error) : error;
  }
}

export function isThrown(error: unknown): error is ConfigError & { exception: string } {
  return error instanceof ConfigError && error.exception !== undefined;
}

const PARENTS = new Map([
  ['NumberFormatException', 'IllegalArgumentException'],
  ['NoSuchFileException', 'IOException'],
  ['IOException', 'Exception'],
  ['Exception', 'Throwable'],
  ['RuntimeException', 'Exception'],
]);

/** The clause that catches an exception, if one does. */
export function catcherOf(exception: string, catches: readonly Catch[]): Catch | undefined {
  const kinds = [exception];
  while (kinds[0] !== 'Throwable') kinds.unshift(PARENTS.get(kinds[0]!) ?? 'RuntimeException');
  return catches.find(
    ({ types }) => types.length === 0 || types.some((type) => kinds.includes(simpleName(type))),
  );
}

/** A class's name without its package. */
export function simpleName(type: string): string {
  return type.slice(type.lastIndexOf('.') + 1);
}
