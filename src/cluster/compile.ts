// Turns a shape into steps for one cluster: resolves types and units, and settles slots and order.
import { type Count, isFraction, type CountRun, runsOf } from '../model/count.ts';
import { AllotError } from '../model/errors.ts';
import { bytesIn, childrenOf, isExclusive, type Shape } from '../model/shape.ts';
import { suggest } from '../lib/suggest.ts';
import type { Term } from '../model/terms.ts';
import { bytesPer, MB } from '../model/units.ts';
import type { Topology, VertexType } from './topology.ts';

/** One vertex of a shape, as assembly/step.ts takes it. */
export interface Step {
  readonly shape: Shape;
  readonly kind: 'amount' | 'distinct' | 'replicas' | 'copies';
  readonly type: VertexType;
  readonly runs: readonly CountRun[];
  readonly unit: number;
  readonly exclusive: boolean;
  readonly ranked: boolean;
  readonly terms: readonly Term[];
  readonly children: readonly Step[];
}

/** What a vertex's ancestors in the shape mean for it. */
interface Ancestry {
  readonly topology: Topology;
  readonly inNode: boolean;
  readonly inSlot: boolean;
  /** The `requires` of a root or slot, on their way down to the nodes. */
  readonly carried: readonly Term[];
}

const ONCE = runsOf(1);

/** Throws a `misfit` if the shape names what the cluster does not have. */
export function compileShape(shape: Shape, topology: Topology): Step {
  const root = shape.type === undefined ? shape : { with: shape };
  return copiesStep(root, { topology, inNode: false, inSlot: false, carried: [] });
}

function stepOf(shape: Shape, context: Ancestry): Step {
  if (shape.type === 'slot') return slotStep(shape, context);
  const type = typeNamed(shape.type!, context.topology);
  const onNode = type.name === 'node' || type.underNode;
  const terms = [...(onNode ? context.carried : []), ...(shape.requires ?? [])];
  const children = childrenOf(shape);

  if (shape.size !== undefined && !(type.isLeaf && type.isSized)) {
    throw misfit(`The type "${type.name}" is counted, not sized. Give it a count.`);
  }
  if (type.isLeaf) {
    if (children.length > 0) throw misfit(`No ${type.name} holds any ${children[0]!.type}.`);
    const amount = wantedOfLeaf(shape, type);
    return {
      shape,
      kind: 'amount',
      type,
      ...amount,
      exclusive: false,
      ranked: false,
      terms,
      children: [],
    };
  }

  const inNode = context.inNode || onNode;
  return {
    shape,
    kind: shape.replicas === undefined ? 'distinct' : 'replicas',
    type,
    runs: runsOf(shape.replicas ?? roundedUp(shape.count)),
    unit: 1,
    // A shared vertex with no contents would book nothing at all.
    exclusive: children.length === 0 || isExclusive(shape, context.inSlot),
    ranked: inNode && !context.inNode,
    terms,
    children: stepsOf(children, { ...context, inNode, carried: onNode ? [] : context.carried }),
  };
}

/** A vertex that has parts is shared by asking for those. A fraction of it takes it whole. */
function roundedUp(count: Count | undefined): Count | undefined {
  return isFraction(count) ? Math.ceil(count) : count;
}

/** A copy never straddles nodes, so contents that lie in nodes are put into one. */
function slotStep(slot: Shape, outer: Ancestry): Step {
  const context = { ...outer, inSlot: isExclusive(slot, outer.inSlot) };
  const liesInNode = (shape: Shape): boolean =>
    shape.type === 'slot'
      ? childrenOf(shape).every(liesInNode)
      : shape.type !== 'node' && typeNamed(shape.type!, context.topology).underNode;
  const inside = context.inNode ? [] : childrenOf(slot).filter(liesInNode);
  if (inside.length === 0) return copiesStep(slot, context);

  const outside = childrenOf(slot).filter((child) => !inside.includes(child));
  const node = { type: 'node', exclusive: false, with: inside };
  if (outside.length > 0) return copiesStep({ ...slot, with: [node, ...outside] }, context);
  const replicas = slot.replicas ?? slot.count;
  return stepOf({ ...node, replicas, requires: slot.requires }, context);
}

function copiesStep(shape: Shape, context: Ancestry): Step {
  const carried = [...context.carried, ...(shape.requires ?? [])];
  return {
    shape,
    kind: 'copies',
    type: context.topology.tables[0]!,
    runs: runsOf(shape.replicas ?? shape.count),
    unit: 1,
    exclusive: false,
    ranked: false,
    terms: [],
    children: stepsOf(childrenOf(shape), { ...context, carried }),
  };
}

function wantedOfLeaf(shape: Shape, type: VertexType): Pick<Step, 'runs' | 'unit'> {
  const bytes = bytesIn(shape);
  if (shape.size !== undefined && type.inBytes !== (bytes !== undefined)) {
    const fix = type.inBytes ? `with a unit, as in "${shape.size} GB"` : 'as a plain number';
    throw misfit(`Give the size of ${type.name} ${fix}, as the cluster does.`);
  }
  if (shape.size !== undefined) {
    return { runs: ONCE, unit: Math.ceil(bytes === undefined ? Number(shape.size) : bytes / MB) };
  }

  const count = shape.replicas ?? shape.count ?? 1;
  const scale = type.inBytes ? bytesPer(shape.unit ?? '') : undefined;
  const unit = scale ? scale / MB : type.unit;
  if (type.isCounted && isFraction(count)) return { runs: ONCE, unit: Math.round(count * unit) };
  return type.isSized && typeof count === 'number'
    ? { runs: ONCE, unit: Math.ceil(count * unit) }
    : { runs: runsOf(count), unit: Math.ceil(unit) };
}

/** Deepest first, then largest first, and of equals those with requirements. */
function stepsOf(shapes: readonly Shape[], context: Ancestry): Step[] {
  return shapes
    .map((shape) => stepOf(shape, context))
    .sort(
      (a, b) =>
        depthOf(b) - depthOf(a) ||
        bulkOf(b) - bulkOf(a) ||
        Math.sign(b.terms.length) - Math.sign(a.terms.length),
    );
}

function depthOf({ kind, children }: Step): number {
  return kind === 'amount' ? 0 : 1 + Math.max(0, ...children.map(depthOf));
}

function bulkOf(step: Step): number {
  const inside = step.children.reduce((sum, child) => sum + bulkOf(child), 0);
  return leastOfStep(step) * (inside || step.unit / step.type.unit);
}

/** Whether the choice of nodes for one part of a request can leave another part without room. */
export function choicesInterfere({ ranked, kind, runs, children }: Step): boolean {
  if (ranked) return false;
  const repeats = kind !== 'distinct' && runs.at(-1)![1] > 1;
  return repeats || children.length > 1 || children.some(choicesInterfere);
}

export function leastOfStep(step: Step): number {
  return step.runs[0]![0];
}

function typeNamed(name: string, { types, tables }: Topology): VertexType {
  const type = types.get(name);
  if (type) return type;
  const known = tables.slice(1).map((other) => other.name);
  throw misfit(`The cluster has no type "${name}". ${suggest(name, known)}`);
}

function misfit(problem: string): AllotError {
  return new AllotError('misfit', problem);
}
