import { AllotError } from 'allot';
import { LIMITS } from './limits.ts';
import * as parser from './parser.generated.ts';
import { endOfStatement } from './statement-end.ts';
import type { Block, Node } from './syntax.ts';

export interface Parsed {
  readonly statements: Block;
  readonly skipped: readonly Node<'unreadable'>[];
}

/** An assignment to a target that `isNeeded` is never skipped. */
export function parse(file: string, saved: string, isNeeded: (target: Node) => boolean): Parsed {
  const text = saved.replace(/\r\n?/g, '\n');
  const skipped: Node<'unreadable'>[] = [];
  try {
    const statements = parser.parse(text, {
      source: { file, text },
      deepest: LIMITS.nesting,
      mostSkipped: LIMITS.skipped,
      endOf: endOfStatement,
      isNeeded,
      skipped,
    }) as Block;
    return { statements, skipped };
  } catch (error) {
    if (!(error instanceof parser.SyntaxError)) throw error;
    const { location } = error as unknown as { location: { start: { line: number } } };
    throw new AllotError('invalid-input', error.message, { file, line: location.start.line });
  }
}
