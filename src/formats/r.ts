// Flux's resource set, R (RFC 20).
import { z } from 'zod';
import { type Allocation, CoreAllocation } from '../cluster/allocation.ts';
import { type Label, ROOT_LABEL, type Tree, treeOf } from '../cluster/topology.ts';
import { invalid } from '../model/errors.ts';
import { groupBy } from '../lib/group-by.ts';
import { formatHostlist, joinHostlists, parseHostlist } from '../model/hostlist.ts';
import { countIds, expandIds, formatIds, parseIdset } from '../model/idset.ts';
import { LIMITS } from '../model/limits.ts';
import { parse, reading, text, word } from '../model/schema.ts';
import type { Source } from './document.ts';

const ids = text.transform(reading(parseIdset));

const rSchema = z.object({
  version: z.literal(1),
  execution: z.object({
    R_lite: z.array(z.object({ rank: ids, children: z.record(word, ids) })),
    nodelist: z
      .array(z.string().transform(reading(parseHostlist)))
      .transform(reading(joinHostlists)),
    properties: z.record(word, ids).default({}),
  }),
});

export function readR({ value, complain }: Source): Tree {
  const { R_lite: entries, nodelist, properties } = parse(rSchema, value, complain).execution;
  const refuse = (problem: string): Error => complain(problem, ['execution', 'R_lite']);
  const ranks = countIds(entries.flatMap(({ rank }) => rank));
  if (ranks !== nodelist.count)
    throw refuse(`has ${ranks} ranks, but nodelist has ${nodelist.count} names.`);
  const sizes = entries.map(
    ({ rank, children }) => Math.max(1, countIds(rank)) * countIds(Object.values(children).flat()),
  );
  if (sizes.reduce((sum, size) => sum + size, ranks) > LIMITS.vertices)
    throw refuse(`a cluster may have ${LIMITS.vertices} vertices at most.`);

  const names = nodelist.names();
  const targets = entries
    .flatMap(({ rank, children }) => {
      const leaves = Object.entries(children).flatMap(([type, set]) =>
        expandIds(set).map((id) => ({ type, name: type + id, id })),
      );
      return expandIds(rank).map((one) => ({ rank: one, leaves }));
    })
    .sort((a, b) => a.rank - b.rank);
  const twice = targets.find(({ rank }, i) => rank === targets[i - 1]?.rank);
  if (twice) throw refuse(`rank ${twice.rank} is listed twice.`);

  const labels: Label[] = [ROOT_LABEL, { type: 'cluster', name: 'cluster0', id: 0 }];
  const parents = [0, 0];
  targets.forEach(({ rank, leaves }, i) => {
    const held = Object.entries(properties).filter(([, set]) =>
      set.some(([first, last]) => rank >= first && rank <= last),
    );
    const attributes = Object.fromEntries(held.map(([name]) => [name, true]));
    const node = labels.push({ type: 'node', name: names[i]!, id: rank, rank, attributes }) - 1;
    parents.push(1);
    for (const leaf of leaves) {
      labels.push(leaf);
      parents.push(node);
    }
  });
  return treeOf(labels, parents);
}

/** An allocation's nodes, cores, GPUs and properties, as the JSON text of Flux's R. */
export function writeR(allocation: Allocation): string {
  if (!(allocation instanceof CoreAllocation))
    throw invalid('writeR takes an allocation from a cluster.');
  const { topology } = allocation;
  const targets = allocation.nodeVertices
    .map((node) => ({ node, rank: Number(topology.attribute(node, 'rank')) }))
    .sort((a, b) => a.rank - b.rank);

  const [cores, gpus] = ['core', 'gpu'].map((type) =>
    idsBy(allocation.leaves(type), ([leaf]) => [topology.nodeOf(leaf), topology.labelOf(leaf).id]),
  );
  const idset = (list: number[] = []): string => formatIds(list.sort((a, b) => a - b));
  const alike = idsBy(targets, ({ node, rank }) => [
    `${idset(cores!.get(node))} ${idset(gpus!.get(node))}`,
    rank,
  ]);
  // A property has no value. One that starts with + describes the instance, and is not passed on.
  const flags = targets.flatMap(({ node, rank }) =>
    Object.entries(topology.labelOf(node).attributes ?? {})
      .filter(([name, value]) => (value === true || value === '') && !name.startsWith('+'))
      .map(([name]): [string, number] => [name, rank]),
  );
  const properties = [...idsBy(flags, (flag) => flag)].map(([name, ranks]) => [name, idset(ranks)]);

  return JSON.stringify({
    version: 1,
    execution: {
      R_lite: [...alike].map(([children, ranks]) => {
        const [core, gpu] = children.split(' ');
        return { rank: idset(ranks), children: { core, gpu: gpu || undefined } };
      }),
      nodelist: [formatHostlist(targets.map(({ node }) => topology.labelOf(node).name))].filter(
        Boolean,
      ),
      properties: properties.length > 0 ? Object.fromEntries(properties) : undefined,
    },
  });
}

function idsBy<Item, Key>(
  items: readonly Item[],
  entry: (item: Item) => [Key, number],
): Map<Key, number[]> {
  const groups = groupBy(items.map(entry), ([key]) => key);
  return new Map([...groups].map(([key, entries]) => [key, entries.map(([, id]) => id)]));
}
