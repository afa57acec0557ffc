// The JSON Graph Format, as Fluxion writes it. A vertex's containment path gives its place.
import { z } from 'zod';
import { type Label, ROOT_LABEL, type Tree, treeOf } from '../cluster/topology.ts';
import { parse, word } from '../model/schema.ts';
import { isBytes } from '../model/shape.ts';
import { attributesSchema } from '../model/terms.ts';
import type { Source } from './document.ts';
import { gpuProblem } from './gpus.ts';

/** Fluxion's `status` of a vertex that is down. */
const DOWN = 1;

const metadataSchema = z.object({
  type: word,
  id: z.number().optional(),
  rank: z.number().optional(),
  size: z.number().min(0).optional(),
  unit: z.string().optional(),
  status: z.number().optional(),
  properties: attributesSchema.optional(),
  paths: z.object({
    containment: z.string().startsWith('/', 'must start with a slash.').optional(),
  }),
});

const jgfSchema = z.object({
  graph: z.object({ nodes: z.array(z.object({ metadata: metadataSchema })) }),
});

interface Branch {
  label: Label;
  children?: Branch[];
}

export function readJgf({ value, complain }: Source): { tree: Tree; down: string[] } {
  const vertices = parse(jgfSchema, value, complain).graph.nodes.map(({ metadata }) => metadata);
  const at = (index: number): PropertyKey[] => ['graph', 'nodes', index, 'metadata', 'paths'];
  const indexOf = (path: string): number =>
    vertices.findIndex(({ paths }) => paths.containment === path);
  const root: Branch = { label: ROOT_LABEL };
  const branches = new Map<string, Branch>([['', root]]);
  const down: string[] = [];

  vertices.forEach((metadata, index) => {
    const path = metadata.paths.containment;
    if (path === undefined) return;
    if (branches.has(path)) throw complain(`two vertices have the path ${path}.`, at(index));
    branches.set(path, { label: labelOf(metadata, path) });
    if (metadata.status === DOWN) down.push(path);
  });
  if (branches.size === 1) throw complain('no vertex has a containment path.', ['graph', 'nodes']);

  for (const [path, branch] of branches) {
    if (branch === root) continue;
    const above = path.slice(0, path.lastIndexOf('/'));
    const parent = branches.get(above);
    if (!parent)
      throw complain(
        `no vertex has the path ${above}, which is this one's parent.`,
        at(indexOf(path)),
      );
    const { type, size } = branch.label;
    const problem = gpuProblem(type, size !== undefined, parent.label.type === 'gpu');
    if (problem) throw complain(problem, at(indexOf(path)).slice(0, -1));
    (parent.children ??= []).push(branch);
  }
  return { tree: flatten(root, branches.size), down };
}

function labelOf(metadata: z.output<typeof metadataSchema>, path: string): Label {
  const { type, rank = -1, size = 1, unit, properties } = metadata;
  const name = path.slice(path.lastIndexOf('/') + 1);
  return {
    type,
    name,
    id: metadata.id ?? Number(/\d*$/.exec(name)![0]),
    rank: rank < 0 ? undefined : rank,
    size: size !== 1 || (unit && type !== 'gpu') || isBytes(type) ? size : undefined,
    unit,
    attributes: properties,
  };
}

function flatten(root: Branch, count: number): Tree {
  const labels: Label[] = [];
  const parents = new Int32Array(count);
  const add = ({ label, children = [] }: Branch, parent: number): void => {
    const vertex = labels.push(label) - 1;
    parents[vertex] = parent;
    for (const child of children) add(child, vertex);
  };
  add(root, 0);
  return treeOf(labels, parents);
}
