// Expressions. Statements are in execute.ts.
import { cast, isInstance } from './casts.ts';
import { execute, run } from './execute.ts';
import { pathFrom } from './file-paths.ts';
import { allow, deeper, joined } from './limits.ts';
import { callMethod, itemOf, propertyOf } from './members.ts';
import { noteNull } from './nulls.ts';
import { operate } from './operators.ts';
import { Problem, unsupported, within } from './problems.ts';
import { Locals, OUTPUT_OF, WHOLE_INPUT } from './scope.ts';
import { type Node, quoted } from './syntax.ts';
import { asClosure, asList, asNumber, Closure, isTrue, show, type Value } from './values.ts';

export function evaluate(node: Node, scope: Locals): Value {
  const value = within(node, () => deeper(() => valueOf(node, scope)));
  if (value === null) noteNull(node, scope);
  return value;
}

function valueOf(node: Node, scope: Locals): Value {
  const of = (part: Node): Value => evaluate(part, scope);
  switch (node.type) {
    case 'literal':
      return node.value;
    case 'template':
      return joined(
        node.parts.map((part) => (typeof part === 'string' ? part : show(run(part, scope)))),
      );
    case 'list':
      return itemsOf(node.items, scope);
    case 'map':
      return new Map(node.entries.map(({ key, value }) => [of(key), of(value)]));
    case 'closure':
      return closureOf(node, scope);
    case 'name':
      return scope.get(node.name) ?? null;
    case 'property':
      return reach(node, scope, (thing) => propertyOf(thing, show(of(node.key))));
    case 'index':
      return reach(node, scope, (thing) => itemOf(thing, of(node.key)));
    case 'call':
      return call(node, scope);
    case 'new':
      if (/\b(MemoryUnit|Duration)$/.test(node.name))
        return cast(itemsOf(node.args, scope)[0] ?? null, node.name);
      if (/\bFile$/.test(node.name)) return pathFrom(...itemsOf(node.args, scope));
      throw unsupported(`the class ${node.name}`);
    case 'unary':
      if (node.operator === '!') return !isTrue(of(node.operand));
      if (node.operator === '+') return asNumber(of(node.operand));
      if (node.operator === '-') return 0 - asNumber(of(node.operand));
      throw unsupported(`the operator ${node.operator}`);
    case 'binary':
      return binary(node, scope);
    case 'cast':
      if (node.operator === 'as') return cast(of(node.operand), node.to);
      return isInstance(of(node.operand), node.to) === (node.operator === 'instanceof');
    case 'ternary':
      return of(isTrue(of(node.test)) ? node.yes : node.no);
    default:
      return execute(node, scope);
  }
}

function binary({ operator, left, right }: Node<'binary'>, scope: Locals): Value {
  const first = evaluate(left, scope);
  if (operator === '?:') return isTrue(first) ? first : evaluate(right, scope);
  if (operator === '&&') return isTrue(first) && isTrue(evaluate(right, scope));
  if (operator === '||') return isTrue(first) || isTrue(evaluate(right, scope));
  return operate(operator, first, evaluate(right, scope));
}

/** The values of a list's items or a call's arguments, with each `*list` spread. */
function itemsOf(nodes: readonly Node[], scope: Locals): Value[] {
  return nodes.flatMap((node) => {
    if (node.type !== 'unary' || node.operator !== '*') return [evaluate(node, scope)];
    const items = asList(evaluate(node.operand, scope));
    allow(items.length * nodes.length);
    return items;
  });
}

type Member = Node<'property' | 'index' | 'call'>;

/** Takes a member of what its object gives: of each item for `*.`, and of null only for `?.`. */
function reach(member: Member, scope: Locals, take: (thing: NonNullable<Value>) => Value): Value {
  const [object, access] = [member.object!, member.type === 'index' ? '.' : member.access];
  const value = filesFor(member, scope) ?? evaluate(object, scope);
  if (value === null && access !== '.') return null;
  if (value === null) {
    if (object.type === 'name') noteNull(member, scope);
    throw whyNull(object);
  }
  if (access !== '*.') return take(value);
  return asList(value).map((item) => deeper(() => (item === null ? null : take(item))));
}

/** An unknown name that is used as a file, or as a list of files, stands for the task's whole input. */
function filesFor(member: Member, scope: Locals): Value | undefined {
  if (member.object?.type !== 'name') return undefined;
  const name = member.type === 'call' ? member.name : '';
  const isList =
    member.type === 'index'
      ? member.key.type === 'literal' && member.key.value === 0
      : member.access === '*.' || /^(collect|sum|first|flatten)$/.test(name);
  if (!isList && name !== 'size' && name !== 'length') return undefined;
  const file = scope.get(member.object.name) === undefined ? scope.get(WHOLE_INPUT) : undefined;
  return file && isList ? [file] : file;
}

function whyNull(node: Node): Problem {
  if (node.type !== 'name') return new Problem(`${quoted(node)} is null.`, 'NullPointerException');
  if (node.name === 'task') return new Problem('task is known only in a closure. Add { and }.');
  if (/^([A-Z][a-z]|javax?$|groovy$)/.test(node.name)) return unsupported(`the class ${node.name}`);
  // Were it an input, Nextflow would throw nothing, so this must not be caught.
  return new Problem(`${node.name} is null.`);
}

function call(node: Node<'call'>, scope: Locals): Value {
  const { object, access, name, args } = node;
  if (object && name === 'execute')
    return asClosure(scope.get(OUTPUT_OF)).call(evaluate(object, scope));
  if (object && name === 'toString' && access === '.') return show(evaluate(object, scope));
  if (object) return reach(node, scope, (thing) => callMethod(thing, name, itemsOf(args, scope)));
  if (name === 'error') throw new Problem(show(itemsOf(args, scope)[0] ?? ''), 'RuntimeException');
  const callee = scope.get(name);
  if (callee instanceof Closure) return callee.call(...itemsOf(args, scope));
  throw new Problem(`there is no function ${name}() that allot can evaluate.`);
}

export function closureOf(node: Node<'closure' | 'function'>, outer: Locals): Closure {
  return new Closure((...args) => {
    const scope = new Locals(outer);
    for (const [index, { name, fallback }] of node.parameters.entries())
      scope.declare(
        name,
        index < args.length ? args[index]! : fallback ? evaluate(fallback, scope) : null,
      );
    return deeper(() => run(node.body, scope));
  }, node);
}
