// `if`, `switch` and `try` among a file's own statements. Every branch is loaded, under a condition
// that is evaluated only if something that the branch writes is read.
import type { Cursor } from './cursor.ts';
import { evaluate } from './groovy/evaluate.ts';
import { caseOf } from './groovy/execute.ts';
import { catcherOf, isThrown } from './groovy/problems.ts';
import type { Block, Node } from './groovy/syntax.ts';
import { asText, isTrue, View } from './groovy/values.ts';
import { isInclude, scopeOf } from './paths.ts';

type Load = (statements: Block, cursor: Cursor) => void;

export function loadIf({ test, yes, no }: Node<'if'>, cursor: Cursor, load: Load): void {
  const passes = cursor.defer(test, (scope) => isTrue(evaluate(test, scope)));
  load(yes, cursor.when(passes));
  load(
    no,
    cursor.when(() => !passes()),
  );
}

export function loadSwitch(node: Node<'switch'>, cursor: Cursor, load: Load): void {
  const start = cursor.defer(node, (scope) => caseOf(node, scope));
  const inside = cursor.until('break');
  for (const [index, { body }] of node.cases.entries())
    load(
      body,
      inside.when(() => start() >= 0 && start() <= index),
    );
}

export function loadTry(node: Node<'try'>, cursor: Cursor, load: Load): void {
  const { body, catches, last } = node;
  /** The exception that the statements so far have thrown and a clause catches, or null. */
  const thrown = cursor.variable('thrown');
  const trying = cursor.when(() => !thrown.read());
  const exceptionIn = (part: () => unknown): string | null => {
    try {
      part();
      return null;
    } catch (error) {
      if (isThrown(error) && catcherOf(error.exception, catches)) return error.exception;
      throw error;
    }
  };

  for (const statement of body) {
    if (isInclude(statement)) {
      const exception = exceptionIn(() => load([statement], trying));
      trying.write(thrown, statement, () => exception);
      continue;
    }
    const computed = computedBy(statement);
    if (computed) {
      const value = trying.later(computed);
      trying.write(thrown, statement, () => exceptionIn(value));
    }
    load([statement], trying);
  }

  for (const clause of catches) {
    const catching = cursor.when(() => {
      const exception = thrown.read();
      return Boolean(exception) && catcherOf(asText(exception), catches) === clause;
    });
    const variable = catching.variable(clause.name);
    variable.given = View.of('an exception', {});
    catching.here.names.variables.set(clause.name, variable);
    load(clause.body, catching);
  }
  load(last, cursor);
}

/** The part of a statement that may throw. */
function computedBy(statement: Node): Node | undefined {
  if (statement.type === 'assign' || statement.type === 'declare') return statement.value;
  if (statement.type === 'jump') return statement.how === 'throw' ? statement : undefined;
  const isExpression = ['call', 'property', 'index', 'new', 'binary'].includes(statement.type);
  return isExpression && !scopeOf(statement) ? statement : undefined;
}
