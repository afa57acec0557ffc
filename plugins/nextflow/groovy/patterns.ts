// Java's regular expressions, as far as JavaScript's mean the same.
import { createContext, Script } from 'node:vm';
import { spend } from './limits.ts';
import { Problem, unsupported } from './problems.ts';

/** JavaScript would take these without complaint, and match something else. */
const JAVA_ONLY = /\\[AEGHQRVZPhpvz]|(?<!\\)\[[^[\]]*&&/;
const MATCH_TIMEOUT = 500;
const MICROSECONDS_PER_STEP = 3;

export function expressionOf(pattern: string, { whole = false, flags = '' } = {}): RegExp {
  const [, anyCase, body] = /^(\(\?i\))?(.*)$/s.exec(pattern)!;
  const foreign = JAVA_ONLY.exec(body!.replaceAll('\\\\', ''));
  if (foreign) throw unsupported(`${foreign[0]} in a regular expression`);
  try {
    return new RegExp(whole ? `^(?:${body})$` : body!, flags + (anyCase ? 'i' : ''));
  } catch {
    throw new Problem(`"${pattern}" is not a regular expression. For "anything", write .*`);
  }
}

// A match can take years, and only a script's time limit can interrupt one. No text of a config is
// ever part of this script.
const MATCH = new Script('match()');
const context = createContext({});

/** Runs what matches regular expressions, and pays in steps for the time that it takes. */
export function patiently<Result>(match: () => Result): Result {
  const start = process.cpuUsage();
  context.match = match;
  try {
    const result = MATCH.runInContext(context, { timeout: MATCH_TIMEOUT }) as Result;
    spend(process.cpuUsage(start).user / MICROSECONDS_PER_STEP);
    return result;
  } catch (error) {
    if (error instanceof Problem) throw error;
    throw new Problem('a regular expression takes too long to match. Simplify it.');
  }
}

export function matches(text: string, pattern: string, whole: boolean): boolean {
  return patiently(() => expressionOf(pattern, { whole }).test(text));
}
