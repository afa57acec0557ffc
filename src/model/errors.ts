import { z } from 'zod';
import { masked } from './secrets.ts';

/** Every code that an {@link AllotError} can have. Later releases may add more. */
export const ERROR_CODES = [
  'invalid-input',
  'unknown-plugin',
  'plugin-failed',
  'rejected',
  'misfit',
  'cancelled',
  'closed',
  'run-folder',
  'missing-input',
  'outcome-unknown',
] as const;

/** The `code` of an {@link AllotError}. Later releases may add more. */
export type ErrorCode = (typeof ERROR_CODES)[number];

/** Where an error arose, as far as that is known. */
export interface Place {
  file?: string;
  line?: number;
  /** The keys that lead to the value in the input, such as `['tasks', 0, 'resources']`. */
  path?: readonly PropertyKey[];
  plugin?: string;
  hook?: string;
}

/** The one error that allot throws. Its message says what went wrong, where, and how to fix it. */
export class AllotError extends Error implements Place {
  override readonly name = 'AllotError';
  readonly code: ErrorCode;
  /** The message without its place. */
  readonly problem: string;
  declare readonly file?: string;
  declare readonly line?: number;
  declare readonly path?: readonly PropertyKey[];
  declare readonly plugin?: string;
  declare readonly hook?: string;

  constructor(code: ErrorCode, problem: string, place: Place = {}, options?: ErrorOptions) {
    super(masked([...describePlace(place), problem].join(': ')), options);
    this.code = code;
    this.problem = masked(problem);
    Object.assign(this, place);
  }

  /** Also true of the errors of another copy of allot, as when the command is installed apart from a plugin. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== AllotError) return super[Symbol.hasInstance](value);
    return value instanceof Error && value.name === 'AllotError' && 'problem' in value;
  }

  toJSON(): Place & { code: ErrorCode; message: string } {
    const { code, message, file, line, path, plugin, hook } = this;
    return { code, message, file, line, path, plugin, hook };
  }
}

/** Of a long path, only so many keys at each end are shown. */
const PATH_ENDS = 8;

function describePlace({ file, line, path, plugin, hook }: Place): string[] {
  const position = line === undefined ? file : file ? `${file}:${line}` : `line ${line}`;
  const tap = plugin && `plugin "${plugin}"${hook ? ` in ${hook}` : ''}`;
  return [position, tap, path && dotted(path)].filter((part): part is string => Boolean(part));
}

function dotted(path: readonly PropertyKey[]): string {
  if (path.length <= 2 * PATH_ENDS) return z.core.toDotPath(path);
  return [path.slice(0, PATH_ENDS), path.slice(-PATH_ENDS)].map(z.core.toDotPath).join(' … ');
}

/** What is wrong with a value, for a reader that does not know where the value came from. */
export function invalid(problem: string, place?: Place): AllotError {
  return new AllotError('invalid-input', problem, place);
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

const PROBLEMS: Record<string, string> = {
  ENOENT: 'there is no such file.',
  EISDIR: 'this is a folder. Name a file.',
  EACCES: 'you may not read this file.',
};

/** Words the system's refusal to read a file. */
export function unreadable(file: string, error: unknown): Error {
  const problem = PROBLEMS[(error as { code?: string }).code ?? ''] ?? messageOf(error);
  return invalid(problem, { file });
}
