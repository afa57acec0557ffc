// The tree that grammar.peggy builds. A statement is a node like any other, and has a value.

export interface Source {
  readonly file: string;
  readonly text: string;
}

export interface Span {
  readonly source: Source;
  readonly line: number;
  readonly start: number;
  readonly end: number;
}

export type Block = readonly Node[];

export interface Parameter {
  readonly name: string;
  readonly fallback?: Node;
}

export interface Catch {
  /** None, if it catches everything. */
  readonly types: readonly string[];
  readonly name: string;
  readonly body: Block;
}

type Access = '.' | '?.' | '*.';

interface Fields {
  literal: { value: null | boolean | number | string };
  template: { parts: readonly (string | Block)[] };
  list: { items: readonly Node[] };
  map: { entries: readonly { key: Node; value: Node }[] };
  closure: { parameters: readonly Parameter[]; body: Block };
  name: { name: string };
  property: { object: Node; key: Node; access: Access };
  index: { object: Node; key: Node };
  /** A scope such as `process { … }` is a call with a closure, as it is in Groovy. */
  call: { object?: Node; access?: Access; name: string; args: readonly Node[] };
  new: { name: string; args: readonly Node[] };
  unary: { operator: string; operand: Node };
  binary: { operator: string; left: Node; right: Node };
  cast: { operator: 'as' | 'instanceof' | '!instanceof'; operand: Node; to: string };
  ternary: { test: Node; yes: Node; no: Node };
  /** `a += 1` is `a = a + 1`. So is `a++`, which is `postfix`. */
  assign: { target: Node; value: Node; postfix?: true };
  declare: { name: string; value: Node };
  unpack: { names: readonly string[]; value: Node };
  function: { name: string; parameters: readonly Parameter[]; body: Block };
  if: { test: Node; yes: Block; no: Block };
  /** The default case has no `test`. */
  switch: { subject: Node; cases: readonly { test?: Node; body: Block }[] };
  try: { body: Block; catches: readonly Catch[]; last: Block };
  for: { name: string; items: Node; body: Block };
  while: { first?: Node; test: Node; step?: Node; body: Block };
  /** `yield` is a `break` with a value. */
  jump: { how: 'return' | 'throw' | 'break' | 'continue'; value: Node };
  selector: { by: 'withLabel' | 'withName'; pattern: Node; body: Block };
  /** Text that the grammar does not cover, with what stopped the parser and where. */
  unreadable: { problem: string; line: number };
}

export type Node<Type extends keyof Fields = keyof Fields> = {
  [One in Type]: { readonly type: One; readonly at: Span } & Readonly<Fields[One]>;
}[Type];

/** `conf/base.config:12`. */
export function lineOf({ at }: Node): string {
  return `${at.source.file}:${at.line}`;
}

const MOST_QUOTED = 60;

export function textOf({ at }: Node): string {
  return at.source.text.slice(at.start, at.end);
}

/** A node's own words, on one short line. */
export function quoted(node: Node): string {
  const text = textOf(node).replace(/\s+/g, ' ');
  return `\`${text.length > MOST_QUOTED ? `${text.slice(0, MOST_QUOTED)}…` : text}\``;
}

/** Every node in a tree. It takes no stack, since a chain such as `a.b.c…` may be any length. */
export function nodesIn(tree: Node | Block): Node[] {
  const parts = new Set<object>([tree]);
  for (const part of parts)
    for (const [key, inner] of Object.entries(part) as [string, unknown][])
      if (key !== 'at' && typeof inner === 'object' && inner) parts.add(inner);
  return [...parts].filter((part): part is Node => 'type' in part);
}
