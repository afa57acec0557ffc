// Between a shape and the flat resources that policies see, which are per node or per replica.
import { invalid } from './errors.ts';
import { defined } from './plain.ts';
import type { Accelerator, Resources } from './resources.ts';
import { childrenOf, hasType, isBytes, leastBytesOf, type Shape, timesOf } from './shape.ts';
import type { Term } from './terms.ts';

/** What a task with no shape starts from: a node that is shared although it has no leaves yet. */
export const SHARED_NODE: Shape = Object.freeze({ type: 'node', exclusive: false });

export const LEAF_TYPES = {
  cpus: 'core',
  memory: 'memory',
  disk: 'disk',
  accelerator: 'gpu',
} as const;

export type LeafField = keyof typeof LEAF_TYPES;

export const LEAF_FIELDS = Object.keys(LEAF_TYPES) as LeafField[];

export function amountOf(resources: Resources, field: LeafField): number | undefined {
  return field === 'accelerator' ? resources.accelerator?.count : resources[field];
}

/** A vertex that flat resources are about, and how many of it the shape asks for. */
interface Anchor {
  readonly vertex: Shape;
  readonly times: number;
  readonly exclusive: boolean;
}

/** The nodes; in a shape with none, its slots or replicas; failing those, nothing. */
function anchorsOf(shape: Shape): Anchor[] {
  const hasNode = hasType(shape, 'node');
  const find = (vertex: Shape, outer: number, inSlot: boolean): Anchor[] => {
    const { type, replicas } = vertex;
    const children = childrenOf(vertex);
    const times = outer * timesOf(vertex);
    const isCopy = type === 'slot' || (replicas !== undefined && children.length > 0);
    if (hasNode ? type === 'node' : isCopy) {
      const exclusive = type !== 'slot' && (vertex.exclusive ?? (inSlot || children.length === 0));
      return [{ vertex, times, exclusive }];
    }
    const beneathSlot = type === 'slot' ? (vertex.exclusive ?? true) : inSlot;
    return children.flatMap((child) => find(child, times, beneathSlot));
  };
  return find(shape, 1, false);
}

/** A shape with no anchor is taken as a whole, under a root that can gain leaves. */
function anchored(shape: Shape): [root: Shape, anchors: Anchor[]] {
  const anchors = anchorsOf(shape);
  if (anchors.length > 0) return [shape, anchors];
  const root = shape.type === undefined ? shape : { with: [shape] };
  return [root, [{ vertex: root, times: 1, exclusive: false }]];
}

/** How many nodes or replicas a shape has, at the least. */
export function copiesOf(shape: Shape): number {
  return anchored(shape)[1].reduce((sum, { times }) => sum + times, 0);
}

/** The leaves of a type beneath a vertex, each with how many times it stands there. */
function leavesOf(vertex: Shape, type: string, times = 1): [leaf: Shape, times: number][] {
  return childrenOf(vertex).flatMap((child): [Shape, number][] =>
    child.type === type ? [[child, times]] : leavesOf(child, type, times * timesOf(child)),
  );
}

/** The flat resources of a shape. Where its nodes differ, the largest of each amount. */
export function measure(shape: Shape): Resources {
  const [, anchors] = anchored(shape);
  const [cpus, memory, disk, count] = LEAF_FIELDS.map((field) => {
    const type = LEAF_TYPES[field];
    const sizeOf = isBytes(type) ? leastBytesOf : timesOf;
    const totals = anchors.map(({ vertex }) =>
      leavesOf(vertex, type).reduce((sum, [leaf, times]) => sum + sizeOf(leaf) * times, 0),
    );
    return Math.max(...totals) || undefined;
  });
  return defined({ cpus, memory, disk, accelerator: count === undefined ? undefined : { count } });
}

/** All that a task declares, in its shape and its flat resources together. */
export function declaredBy(shape: Shape, resources: Resources = {}): Resources {
  const measured = measure(shape);
  const twice = LEAF_FIELDS.find((field) => field in measured && resources[field] !== undefined);
  if (!twice) return { ...defined(resources), ...measured };
  throw invalid(`${twice} is given both as a flat amount and in the shape. Keep one.`);
}

export interface Resizing {
  /** What to require of each node, besides. */
  readonly requires?: readonly Term[];
  /** Whether an exclusive node gains leaves too, so that it is matched only where they fit. */
  readonly fillExclusive?: boolean;
}

/** Writes flat resources back into a shape. */
export function resize(shape: Shape, resources: Resources, resizing: Resizing = {}): Shape {
  const { requires = [], fillExclusive = false } = resizing;
  const measured = measure(shape);
  const [root, anchors] = anchored(shape);

  const rewritten = new Map<Shape, Shape>();
  for (const { vertex, exclusive } of anchors) {
    let resized = vertex;
    for (const field of LEAF_FIELDS) {
      const amount = amountOf(resources, field);
      if (amount === undefined || amount === amountOf(measured, field)) continue;
      resized = withAmount(resized, LEAF_TYPES[field], amount, !exclusive || fillExclusive);
    }
    if (exclusive && resized.with) resized = { ...resized, exclusive };
    rewritten.set(vertex, requiring(withDevices(resized, resources.accelerator), requires));
  }
  return replaceIn(root, (vertex) => rewritten.get(vertex));
}

/** Divides an amount evenly over a type's leaves, rounding up. */
function withAmount(vertex: Shape, type: string, amount: number, mayAdd: boolean): Shape {
  const leafOf = (each: number, requires?: readonly Term[]): Shape[] =>
    each === 0 ? [] : [defined({ type, [isBytes(type) ? 'size' : 'count']: each, requires })];
  const copies = leavesOf(vertex, type).reduce((sum, [, times]) => sum + times, 0);
  if (copies === 0) {
    return mayAdd && amount > 0
      ? { ...vertex, with: [...childrenOf(vertex), ...leafOf(amount)] }
      : vertex;
  }
  const each = Math.ceil(amount / copies);
  return replaceIn(vertex, (leaf) =>
    leaf.type === type ? leafOf(each, leaf.requires) : undefined,
  );
}

function withDevices(vertex: Shape, accelerator?: Accelerator): Shape {
  const terms: Term[] = [];
  if (accelerator?.type) terms.push({ field: 'model', match: accelerator.type });
  if (accelerator?.memory) terms.push({ field: 'memory', min: accelerator.memory });
  if (terms.length === 0) return vertex;
  return replaceIn(vertex, (leaf) => (leaf.type === 'gpu' ? requiring(leaf, terms) : undefined));
}

function requiring(vertex: Shape, terms: readonly Term[]): Shape {
  return terms.length === 0
    ? vertex
    : { ...vertex, requires: [...(vertex.requires ?? []), ...terms] };
}

/** Replaces the outermost vertices for which `replacement` gives anything. */
function replaceIn(
  root: Shape,
  replacement: (vertex: Shape) => Shape | Shape[] | undefined,
): Shape {
  const visit = (vertex: Shape): Shape | Shape[] =>
    replacement(vertex) ??
    (vertex.with ? { ...vertex, with: childrenOf(vertex).flatMap(visit) } : vertex);
  return visit(root) as Shape;
}
