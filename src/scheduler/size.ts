import type { ClusterState } from '../cluster/cluster.ts';
import type { Step } from '../cluster/compile.ts';
import type { CompiledRequest } from '../cluster/requests.ts';
import { defined } from '../lib/plain.ts';
import { ALL_DIMENSIONS } from '../model/dimensions.ts';
import { bytesIn, childrenOf, type Shape } from '../model/shape.ts';

/** Nearly every task needs some of these. Any other leaf is a device, such as a GPU. */
const COMMON_LEAVES = new Set(
  ALL_DIMENSIONS.flatMap(({ field, leaf }) => (field !== 'accelerator' && leaf) || []),
);

/**
 * A shape on one tree, taken apart into its form and its amounts. Of two sizes of one form, the
 * smaller fits wherever the larger does. So one refusal rules out every larger size as well.
 */
export class Size {
  /** The shape without its amounts, as text. */
  readonly form: string;
  /** The scheduler's note that it did not fit, which holds until capacity is next freed. */
  refusedAt = -1;
  /** The version of the tree at which it would not fit even if nothing ran. */
  unschedulableAt = -1;
  readonly request: CompiledRequest;
  readonly amounts: readonly number[];
  readonly #tree: ClusterState;
  #devices?: CompiledRequest | null;

  constructor(request: CompiledRequest, tree: ClusterState) {
    const amounts: number[] = [];
    this.form = JSON.stringify(mapAmounts(request.shape, (amount) => (amounts.push(amount), 0)));
    this.request = request;
    this.amounts = amounts;
    this.#tree = tree;
  }

  /** The request for its devices alone. Undefined if it has none, or takes a whole node or the like. */
  get devices(): CompiledRequest | undefined {
    if (this.#devices === undefined) {
      const { root, shape } = this.request;
      const devices = someStep(root!, ({ exclusive }) => exclusive) ? undefined : devicesIn(shape);
      this.#devices = devices ? this.#tree.compile(devices) : null;
    }
    return this.#devices ?? undefined;
  }

  /** Whether no amount is above that of another size of its form. */
  isWithin({ amounts }: Size): boolean {
    for (let at = 0; at < amounts.length; at++) if (this.amounts[at]! > amounts[at]!) return false;
    return true;
  }
}

export function isCommonLeaf(type: string): boolean {
  return COMMON_LEAVES.has(type);
}

/** Writes the shape in one way, however it was given. A range is a part of the form. */
function mapAmounts(shape: Shape, change: (amount: number) => number): Shape {
  const { type, exclusive, requires, unit, size, replicas, count = 1 } = shape;
  const mapped: Shape = defined({ type, exclusive, requires, unit });
  const bytes = bytesIn(shape);
  const times = replicas ?? count;
  if (bytes !== undefined) Object.assign(mapped, { unit: 'B', size: change(bytes) });
  else if (size !== undefined) mapped.size = change(Number(size));
  else if (type !== undefined)
    mapped[replicas ? 'replicas' : 'count'] = typeof times === 'number' ? change(times) : times;
  if (shape.with) mapped.with = childrenOf(shape).map((child) => mapAmounts(child, change));
  return mapped;
}

function devicesIn(shape: Shape): Shape | undefined {
  if (childrenOf(shape).length === 0) return isCommonLeaf(shape.type!) ? undefined : shape;
  const children = childrenOf(shape).flatMap((child) => devicesIn(child) ?? []);
  return children.length > 0 ? { ...shape, with: children } : undefined;
}

function someStep(step: Step, test: (step: Step) => boolean): boolean {
  return test(step) || step.children.some((child) => someStep(child, test));
}
