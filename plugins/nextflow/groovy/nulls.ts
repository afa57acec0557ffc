// Traces a null that stops an evaluation to the param, input or variable that the user left out.
// Evaluation is synchronous, and a null is used soon after it is read, so the latest one is to blame.
import type { Node } from './syntax.ts';

/** What is asked of the scope in which a null was read. */
interface Supplier {
  get(name: string): unknown;
  remedy(keys: readonly string[]): string | undefined;
}

let remedy: string | undefined;

/** How to supply what gave the latest null, if the user can. */
export function remedyForNull(): string | undefined {
  return remedy;
}

export function forgetNull(): void {
  remedy = undefined;
}

/** Notes that a node gave null. A variable or a function only passes on a null from elsewhere. */
export function noteNull(node: Node, scope: Supplier): void {
  const keys = keysOf(node);
  if (keys && (keys.length > 1 || scope.get(keys[0]!) === undefined)) remedy = scope.remedy(keys);
}

/** `meta.id` and `meta.get('id')` give meta and id, and `env('HOME')` gives env and HOME. */
function keysOf(node: Node): string[] | undefined {
  if (node.type === 'name') return [node.name];
  const keyOf = (key?: Node): string => (key?.type === 'literal' ? String(key.value) : 'KEY');
  if (node.type === 'call' && /^(get)?env$/.test(node.name)) return ['env', keyOf(node.args[0])];
  const isMember = node.type === 'property' || node.type === 'index';
  if (!isMember && !(node.type === 'call' && node.name === 'get')) return undefined;
  const keys = node.object && keysOf(node.object);
  return keys && [...keys, keyOf(isMember ? node.key : node.args[0])];
}
