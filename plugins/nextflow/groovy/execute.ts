// The statements of closures and functions.
import { exceptionView } from './classes.ts';
import { isIn } from './compare.ts';
import { closureOf, evaluate } from './evaluate.ts';
import { spend } from './limits.ts';
import { catcherOf, isThrown, Problem, simpleName, unsupported } from './problems.ts';
import type { Locals } from './scope.ts';
import type { Block, Node } from './syntax.ts';
import { asList, changeable, isTrue, show, type Value } from './values.ts';

/** Thrown to leave a body early. */
class Jump {
  readonly how: Node<'jump'>['how'];
  readonly value: Value;

  constructor(how: Jump['how'], value: Value) {
    this.how = how;
    this.value = value;
  }
}

/** What a function's body returns: by `return`, or else its last statement. */
export function run(body: Block, scope: Locals): Value {
  try {
    return block(body, scope);
  } catch (thrown) {
    if (!(thrown instanceof Jump)) throw thrown;
    if (thrown.how === 'return') return thrown.value;
    throw new Problem(`${thrown.how} is outside any loop.`);
  }
}

function block(statements: Block, outer: Locals): Value {
  const scope = outer.inner();
  return statements.reduce<Value>((_, statement) => evaluate(statement, scope), null);
}

/** Runs a part that may be left by this kind of jump. */
function until(how: Jump['how'], part: () => Value): Value {
  try {
    return part();
  } catch (thrown) {
    if (thrown instanceof Jump && thrown.how === how) return thrown.value;
    throw thrown;
  }
}

export function execute(node: Node, scope: Locals): Value {
  const of = (part: Node): Value => evaluate(part, scope);
  switch (node.type) {
    case 'assign':
      return assign(node, scope);
    case 'declare':
      return scope.declare(node.name, of(node.value)).get(node.name)!;
    case 'unpack': {
      const items = asList(of(node.value));
      node.names.forEach((name, i) => scope.declare(name, items[i] ?? null));
      return items;
    }
    case 'function':
      scope.declare(node.name, closureOf(node, scope));
      return null;
    case 'if':
      return block(isTrue(of(node.test)) ? node.yes : node.no, scope);
    case 'switch':
      return choose(node, scope);
    case 'try':
      return attempt(node, scope);
    case 'for':
    case 'while':
      return until('break', () => loop(node, scope.inner()));
    case 'jump':
      if (node.how === 'throw') throw exceptionOf(node.value, scope);
      throw new Jump(node.how, of(node.value));
    case 'unreadable':
      throw new Problem(`allot cannot read line ${node.line}: ${node.problem}`);
    default:
      throw unsupported('a selector inside a closure');
  }
}

function assign({ target, value: given, postfix }: Node<'assign'>, scope: Locals): Value {
  const before = postfix ? evaluate(target, scope) : undefined;
  const value = evaluate(given, scope);
  if (target.type === 'name') scope.assign(target.name, value);
  else {
    const isEntry = target.type === 'property' || target.type === 'index';
    const map = isEntry && evaluate(target.object, scope);
    if (!isEntry || !(map instanceof Map)) throw unsupported('this assignment inside a closure');
    changeable(map).set(evaluate(target.key, scope), value);
  }
  return before ?? value;
}

/** The index of the case at which a switch starts, or -1. */
export function caseOf({ subject, cases }: Node<'switch'>, scope: Locals): number {
  const value = evaluate(subject, scope);
  const found = cases.findIndex(({ test }) => test && isIn(value, evaluate(test, scope)));
  return found >= 0 ? found : cases.findIndex(({ test }) => !test);
}

/** A switch's value is what it yields, or that of its last statement before a `break`. */
function choose(node: Node<'switch'>, outer: Locals): Value {
  const start = caseOf(node, outer);
  const scope = outer.inner();
  let value: Value = null;
  const yielded = until('break', () => {
    for (const { body } of start < 0 ? [] : node.cases.slice(start))
      for (const statement of body) value = evaluate(statement, scope);
    return null;
  });
  return yielded ?? value;
}

function attempt(node: Node<'try'>, scope: Locals): Value {
  let isFatal = false;
  try {
    return caught(node, scope);
  } catch (error) {
    isFatal = !(error instanceof Jump || isThrown(error));
    throw error;
  } finally {
    if (!isFatal) block(node.last, scope);
  }
}

function caught({ body, catches }: Node<'try'>, scope: Locals): Value {
  try {
    return block(body, scope);
  } catch (error) {
    if (!isThrown(error)) throw error;
    const catcher = catcherOf(error.exception, catches);
    if (!catcher) throw error;
    return block(catcher.body, scope.inner().declare(catcher.name, exceptionView(error.problem)));
  }
}

function loop(node: Node<'for' | 'while'>, scope: Locals): null {
  const turn = (): Value => (spend(1), until('continue', () => block(node.body, scope)));
  if (node.type === 'for') {
    for (const item of asList(evaluate(node.items, scope))) {
      scope.declare(node.name, item);
      turn();
    }
    return null;
  }
  if (node.first) evaluate(node.first, scope);
  while (isTrue(evaluate(node.test, scope))) {
    turn();
    if (node.step) evaluate(node.step, scope);
  }
  return null;
}

function exceptionOf(thrown: Node, scope: Locals): Problem {
  const [name, message] = thrown.type === 'new' ? [thrown.name, thrown.args[0]] : ['Error', thrown];
  return new Problem(message ? show(evaluate(message, scope)) : name, simpleName(name));
}
