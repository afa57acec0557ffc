// A shape in Slurm's terms: so many nodes or tasks, all alike.
import { runsOf } from '../../model/count.ts';
import { type AllotError, invalid } from '../../model/errors.ts';
import { childrenOf, isExclusive, type Shape, timesOf } from '../../model/shape.ts';
import { asList, describeTerm, type Term } from '../../model/terms.ts';

export interface JobLayout {
  /** The least and most nodes. Undefined where Slurm may spread the tasks as it likes. */
  readonly nodes?: readonly [least: number, most: number];
  /** On each node if there are `nodes`, and else in all. */
  readonly tasks: number;
  readonly exclusive: boolean;
  /** What each node must meet. */
  readonly terms: readonly Term[];
  readonly gpuType?: string;
}

/** The types that `sbatch` has a flag for. */
const LEAVES = ['core', 'memory', 'disk', 'gpu'];
const isLeaf = ({ type = '' }: Shape): boolean => LEAVES.includes(type);

export function inexpressible(what: string): AllotError {
  return invalid(`Slurm cannot be asked for ${what}.`);
}

/** Throws if `sbatch` has no way to ask for the shape. */
export function layoutOf(shape: Shape): JobLayout {
  const chain = chainOf(shape);
  const at = chain.findIndex(({ type }) => type === 'node');
  const node = chain[at];
  const [above, below] = [chain.slice(0, at + 1), chain.slice(at + 1)];
  const leaves = chain.flatMap((vertex) => childrenOf(vertex).filter(isLeaf));
  const outside = above.slice(0, -1).flatMap(childrenOf).find(isLeaf);
  if (outside) throw inexpressible(`${outside.type} outside its node`);

  const runs = runsOf(node?.count);
  const isSpan = runs.length === 1 && runs[0]![2] === 1 && runs[0]![1] < Infinity;
  const ranged = [...chain, ...leaves].find(
    (vertex) =>
      typeof (vertex.replicas ?? vertex.count ?? 1) !== 'number' &&
      !(vertex === node && isSpan && !node.replicas),
  );
  if (ranged)
    throw inexpressible(
      `a range of the type ${ranged.type}. Only nodes can have one, such as "2-4"`,
    );

  const slot = above.findLast(({ type }) => type === 'slot');
  const exclusive =
    node !== undefined && isExclusive(node, slot ? isExclusive(slot, false) : false);
  const times = (vertices: readonly Shape[]): number =>
    vertices.reduce((product, vertex) => product * timesOf(vertex), 1);
  const common = {
    exclusive,
    terms: chain.flatMap(({ requires = [] }) => requires),
    gpuType: gpuTypeOf(leaves),
  };

  const copies = times(node ? above : below);
  if (copies > 1 && !exclusive && (!node || node.replicas)) return { ...common, tasks: copies };
  const most = (copies / timesOf(node ?? {})) * Math.max(runs[0]![1], timesOf(node ?? {}));
  return { ...common, nodes: [copies, most], tasks: node ? times(below) : 1 };
}

/** The vertices from the root down that hold others. */
function chainOf(shape: Shape): Shape[] {
  const chain: Shape[] = [{ with: shape }];
  for (;;) {
    const [inner, other] = childrenOf(chain.at(-1)!).filter((child) => !isLeaf(child));
    if (!inner) return chain;
    const foreign = [inner, other].find((one) => ![undefined, 'node', 'slot'].includes(one?.type));
    if (foreign)
      throw inexpressible(
        `the type ${foreign.type}. It knows node, slot, core, memory, disk and gpu`,
      );
    if (other) throw inexpressible('nodes or slots of different kinds in one job');
    chain.push(inner);
  }
}

function gpuTypeOf(leaves: readonly Shape[]): string | undefined {
  const types = new Set<string | undefined>();
  for (const { type, requires = [] } of leaves) {
    if (type === 'gpu' && requires.length === 0) types.add(undefined);
    for (const term of requires) {
      const isModel = type === 'gpu' && term.field === 'model' && term.not === undefined;
      const models = isModel ? asList(term.match ?? term.value) : [];
      if (models.length !== 1) throw inexpressible(`${type} with ${describeTerm(term)}`);
      types.add(String(models[0]));
    }
  }
  if (types.size > 1) throw inexpressible('GPUs of different types in one job');
  return [...types][0];
}
