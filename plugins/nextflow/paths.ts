// Reads the config's keys out of Groovy's syntax.
import type { Block, Node } from './groovy/syntax.ts';

export interface Path {
  readonly keys: readonly string[];
  /** False if a key is computed, as in `params[name]`. `keys` are then those before it. */
  readonly isWhole: boolean;
}

/** The keys of `a.'b'['c']`. Undefined for what starts with no name. */
export function pathOf(node: Node): Path | undefined {
  const keys: Node[] = [];
  let head = node;
  for (; head.type === 'property' || head.type === 'index'; head = head.object) keys.push(head.key);
  if (head.type !== 'name' && head.type !== 'literal') return undefined;

  const known = [head.type === 'name' ? head.name : String(head.value)];
  for (const key of keys.reverse()) {
    if (key.type !== 'literal') return { keys: known, isWhole: false };
    known.push(String(key.value));
  }
  return { keys: known, isWhole: true };
}

const TAKES_CLOSURE = /^(each\w*|forEach|collect\w*|find\w*|with|tap|times|call)$/;

/** The keys and body of a scope such as `process { … }`, `aws.batch { … }` or `'GRCh38' { … }`. */
export function scopeOf(node: Node): { keys: readonly string[]; body: Block } | undefined {
  if (node.type !== 'call') return undefined;
  const { object, name, args } = node;
  if (args.length !== 1 || args[0]!.type !== 'closure') return undefined;
  const { body } = args[0]!;
  if (!object) return { keys: [name], body };

  const path = pathOf(object);
  if (!path?.isWhole) return undefined;
  if (object.type === 'literal' && name === 'call') return { keys: path.keys, body };
  return TAKES_CLOSURE.test(name) ? undefined : { keys: [...path.keys, name], body };
}

export function isInclude(node: Node): node is Node<'call'> & { name: 'includeConfig' } {
  return node.type === 'call' && node.name === 'includeConfig' && !node.object;
}

const CHANGES = /^(add|put|remove|retain|clear|push|pop|sort|unique|set|leftShift)/;

/** What a statement such as `list << item` or `map.put(key, value)` changes in place. */
export function changedBy(node: Node): Node | undefined {
  if (node.type === 'call') return CHANGES.test(node.name) ? node.object : undefined;
  let left: Node = node;
  while (left.type === 'binary' && left.operator === '<<') left = left.left;
  return left === node ? undefined : left;
}
