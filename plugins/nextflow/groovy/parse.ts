import { AllotError } from 'allot';
import { LIMITS } from './limits.ts';
import * as parser from './parser.generated.ts';
import type { Block } from './syntax.ts';

export function parse(file: string, saved: string): Block {
  const text = saved.replace(/\r\n?/g, '\n');
  try {
    return parser.parse(text, { source: { file, text }, deepest: LIMITS.nesting }) as Block;
  } catch (error) {
    if (!(error instanceof parser.SyntaxError)) throw error;
    const { location } = error as unknown as { location: { start: { line: number } } };
    throw new AllotError('invalid-input', error.message, { file, line: location.start.line });
  }
}
