// The site's partitions and nodes, from `scontrol`, as a fleet.
import type { ClusterState } from '../../cluster/cluster.ts';
import { toClusterState } from '../../formats/cluster.ts';
import type { VertexDescription } from '../../formats/description.ts';
import { invalid } from '../../model/errors.ts';
import { defined } from '../../lib/plain.ts';
import { suggest } from '../../lib/suggest.ts';
import { MB } from '../../model/units.ts';

export interface SlurmSite {
  /** A node stands in it once for each of its partitions, since their limits differ. */
  readonly fleet: ClusterState;
  /** Where a task with no `queue` goes. */
  readonly partition?: string;
  readonly features: ReadonlySet<string>;
  /** Whether its nodes state these amounts. If not, a job that asked for one would be refused. */
  readonly states: { readonly memory: boolean; readonly disk: boolean };
  readonly mostNodesIn: (partition: string | undefined) => number;
}

/** One line of `scontrol --oneliner`. */
type Fields = (key: string) => string;

/** Stands for an amount that the site does not keep track of. */
const PLENTY = 100 * 1024 ** 4;

/** `chosen` is the config's partition, which may be a list with commas. */
export function readSite(partitionLines: string, nodeLines: string, chosen?: string): SlurmSite {
  const partitions = new Map(
    linesOf(partitionLines, 'PartitionName').map((one) => [one('PartitionName'), one]),
  );
  const unknown = listIn(chosen ?? '').find((name) => !partitions.has(name));
  if (unknown)
    throw invalid(`Slurm has no partition "${unknown}". ${suggest(unknown, partitions.keys())}`, {
      path: ['slurm', 'partition'],
    });

  const nodes = linesOf(nodeLines, 'NodeName');
  const states = {
    memory: nodes.some((node) => Number(node('RealMemory')) > 1),
    disk: nodes.some((node) => Number(node('TmpDisk')) > 0),
  };
  const resources = [...partitions].map(([name, partition]): VertexDescription => {
    const queue = chosen && listIn(chosen).includes(name) ? [...new Set([name, chosen])] : name;
    const maxTime = /^\d/.test(partition('MaxTime')) ? partition('MaxTime') : undefined;
    const members = nodes.filter((node) => listIn(node('Partitions')).includes(name));
    return {
      type: 'partition',
      attributes: defined({ queue, maxTime }) as VertexDescription['attributes'],
      with: members.map((node) => nodeOf(node, partition, states)),
    };
  });
  return {
    fleet: toClusterState({ resources }),
    partition: chosen ?? [...partitions].find(([, fields]) => fields('Default') === 'YES')?.[0],
    features: new Set(nodes.flatMap((node) => listIn(node('AvailableFeatures')))),
    states,
    mostNodesIn: (name) => limitIn(partitions.get(name ?? '')?.('MaxNodes')),
  };
}

function nodeOf(node: Fields, partition: Fields, states: SlurmSite['states']): VertexDescription {
  const features = listIn(node('AvailableFeatures'));
  const arch = node('Arch');
  const cpus = Math.min(
    Number(node('CPUEfctv') || node('CPUTot')),
    limitIn(partition('MaxCPUsPerNode')),
  );
  const memory = Math.min(
    Number(node('RealMemory')) - Number(node('MemSpecLimit')),
    limitIn(partition('MaxMemPerNode')),
  );
  const sizes = {
    memory: states.memory ? memory * MB : PLENTY,
    disk: states.disk ? Number(node('TmpDisk')) * MB : PLENTY,
  };
  const gpus = node('Gres')
    .replace(/\(.*?\)/g, '')
    .matchAll(/(?:^|,)gpu:(?:([^,:]+):)?(\d+)(?=,|$)/g);
  return {
    type: 'node',
    names: `${node('NodeName')}@${partition('PartitionName')}`,
    attributes: {
      ...Object.fromEntries(features.map((feature) => [feature, true])),
      hostname: node('NodeName'),
      ...(features.length > 0 && { feature: features }),
      ...(arch && {
        'cpu.target': [...new Set([arch, { x86_64: 'amd64', aarch64: 'arm64' }[arch] ?? arch])],
      }),
    },
    with: [
      { type: 'core', count: cpus },
      ...Object.entries(sizes).flatMap(([type, size]) => (size > 0 ? [{ type, size }] : [])),
      ...Array.from(gpus, ([, model, count]) => ({
        type: 'gpu',
        count: Number(count),
        ...(model && { attributes: { model } }),
      })),
    ],
  };
}

function linesOf(output: string, firstKey: string): Fields[] {
  return output
    .split('\n')
    .filter((line) => line.startsWith(`${firstKey}=`))
    .map(
      (line) => (key) =>
        new RegExp(`(?:^| )${key}=(\\S*)`).exec(line)?.[1]!.replace('(null)', '') ?? '',
    );
}

function listIn(text: string): string[] {
  return text.split(',').filter(Boolean);
}

/** `UNLIMITED` and 0 are no limit. */
function limitIn(text?: string): number {
  return Number(text) || Infinity;
}
