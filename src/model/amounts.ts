// Between a shape and the flat resources that policies see, which are per node or per replica.
import { isFraction, upToThousandths } from './count.ts';
import { invalid } from './errors.ts';
import { defined } from '../lib/plain.ts';
import { DIMENSIONS, LEAF_FIELDS, type LeafField } from './dimensions.ts';
import type { Consumption, Meter } from './meters.ts';
import type { Accelerator, Resources } from './resources.ts';
import {
  childrenOf,
  hasType,
  isBytes,
  isExclusive,
  leastBytesOf,
  type Shape,
  timesOf,
} from './shape.ts';
import type { Term } from './terms.ts';

/** What a task with no shape starts from: a node that is shared although it has no leaves yet. */
export const SHARED_NODE: Shape = Object.freeze({ type: 'node', exclusive: false });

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
      const exclusive = type !== 'slot' && isExclusive(vertex, inSlot);
      return [{ vertex, times, exclusive }];
    }
    const beneathSlot = type === 'slot' ? isExclusive(vertex, inSlot) : inSlot;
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

/** For an executor that shares no cpu and no GPU between tasks. The same object if it has no share. */
export function withoutShares(resources: Resources): Resources {
  return [DIMENSIONS.cpus, DIMENSIONS.accelerator].reduce((whole, { amountIn, withAmount }) => {
    const amount = amountIn(whole);
    return isFraction(amount) ? withAmount(whole, Math.ceil(amount)) : whole;
  }, resources);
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

/** The least of a type that lies beneath a vertex. */
function leastBeneath(vertex: Shape, type: string): number {
  const sizeOf = isBytes(type) ? leastBytesOf : timesOf;
  const least = leavesOf(vertex, type).reduce(
    (sum, [leaf, times]) => sum + sizeOf(leaf) * times,
    0,
  );
  return isBytes(type) ? Math.ceil(least) : upToThousandths(least);
}

/** The flat resources of a shape. Where its nodes differ, the largest of each amount. */
export function measure(shape: Shape): Resources {
  const [, anchors] = anchored(shape);
  return LEAF_FIELDS.reduce((resources: Resources, field) => {
    const { leaf, withAmount } = DIMENSIONS[field];
    const amount = Math.max(...anchors.map(({ vertex }) => leastBeneath(vertex, leaf)));
    return amount > 0 ? withAmount(resources, amount) : resources;
  }, {});
}

/** All that a task declares, in its shape and its flat resources together. */
export function declaredBy(shape: Shape, resources: Resources = {}): Resources {
  const measured = measure(shape);
  const twice = LEAF_FIELDS.find((field) => field in measured && resources[field] !== undefined);
  if (!twice) return { ...defined(resources), ...measured };
  throw invalid(`${twice} is given both as a flat amount and in the shape. Keep one.`);
}

/** All that a shape takes of one resource, or would if the resource were booked. */
export function totalOf(shape: Shape, resources: Resources, field: LeafField): number {
  return (
    leastBeneath({ with: shape }, DIMENSIONS[field].leaf) ||
    upToThousandths((DIMENSIONS[field].amountIn(resources) ?? 0) * copiesOf(shape))
  );
}

/** What an attempt takes of meters: what it consumes, and these. Each that follows a resource gets its `amount`. */
export function consumptionOf(
  {
    shape,
    resources,
    consumes,
  }: { shape: Shape; resources: Resources; consumes: readonly Consumption[] },
  meters: readonly Meter[],
): Consumption[] {
  const totalFor = ({ resource }: Consumption): number =>
    resource === 'tasks' ? 1 : resource ? totalOf(shape, resources, resource) : 0;
  const own = consumes.map((use) => {
    const { type, id, capacity, resource } = use;
    return resource ? { type, id, capacity, resource, amount: totalFor(use) } : use;
  });
  const totals = meters.map((meter) => ({
    type: meter.type,
    id: meter.id,
    amount: totalFor(meter),
  }));
  return [...own, ...totals].filter(({ amount }) => amount !== 0);
}

/** Writes flat resources back into a shape, and adds `requires` to each node. */
export function resize(shape: Shape, resources: Resources, requires: readonly Term[] = []): Shape {
  const measured = measure(shape);
  return rewrite(shape, ({ vertex, exclusive }) => {
    let resized = vertex;
    for (const field of LEAF_FIELDS) {
      const amount = DIMENSIONS[field].amountIn(resources);
      if (amount === undefined || amount === DIMENSIONS[field].amountIn(measured)) continue;
      resized = withAmount(resized, DIMENSIONS[field].leaf, amount, !exclusive);
    }
    // With no leaves left it would be taken whole.
    if (!exclusive && resized.with && childrenOf(resized).length === 0)
      resized = withAmount(resized, 'core', 1, true);
    // Leaves that are added where there is no node must still lie with the others, in one.
    const gained = childrenOf(resized).length > childrenOf(vertex).length;
    if (gained && vertex.type === undefined)
      resized = { ...resized, type: 'slot', exclusive: false };
    return requiring(withDevices(resized, resources.accelerator), requires);
  });
}

/**
 * The shape to match for one that was resized. An exclusive node gains no leaves there, but it must
 * hold the amounts, of those types that the cluster has.
 */
export function demanding(
  shape: Shape,
  resources: Resources,
  types: { has(type: string): boolean },
): Shape {
  if (!anchorsOf(shape).some(({ exclusive }) => exclusive)) return shape;
  return rewrite(shape, ({ vertex, exclusive }) => {
    const missing = LEAF_FIELDS.filter(
      (field) =>
        exclusive && types.has(DIMENSIONS[field].leaf) && !hasType(vertex, DIMENSIONS[field].leaf),
    );
    const filled = missing.reduce(
      (so, field) =>
        withAmount(so, DIMENSIONS[field].leaf, DIMENSIONS[field].amountIn(resources) ?? 0, true),
      vertex,
    );
    if (filled === vertex) return vertex;
    return {
      ...(missing.includes('accelerator') ? withDevices(filled, resources.accelerator) : filled),
      exclusive,
    };
  });
}

/** The same shape, on nodes that meet some more terms. */
export function narrowed(shape: Shape, terms: readonly Term[]): Shape {
  return terms.length === 0 ? shape : rewrite(shape, ({ vertex }) => requiring(vertex, terms));
}

function rewrite(shape: Shape, change: (anchor: Anchor) => Shape): Shape {
  const [root, anchors] = anchored(shape);
  const changed = new Map(anchors.map((anchor) => [anchor.vertex, change(anchor)]));
  return replaceIn(root, (vertex) => changed.get(vertex));
}

/** Divides an amount evenly over a type's leaves, rounding up. */
function withAmount(vertex: Shape, type: string, amount: number, mayAdd: boolean): Shape {
  const leafOf = (each: number, requires?: readonly Term[]): Shape[] =>
    each === 0 ? [] : [defined({ type, [isBytes(type) ? 'size' : 'count']: each, requires })];
  const leaves = leavesOf(vertex, type);
  const copies = leaves.reduce((sum, [, times]) => sum + times, 0);
  if (copies === 0) {
    return mayAdd && amount > 0
      ? { ...vertex, with: [...childrenOf(vertex), ...leafOf(amount)] }
      : vertex;
  }
  // Whole leaves stay whole where an amount merely does not divide evenly.
  const mayShare =
    !isBytes(type) &&
    (copies === 1 || amount < 1 || leaves.some(([leaf]) => isFraction(leaf.count)));
  const each = (mayShare ? upToThousandths : Math.ceil)(amount / copies);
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
