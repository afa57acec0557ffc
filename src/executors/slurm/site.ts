// The site's partitions and nodes, from `scontrol`, as a fleet.
import { listIn } from '../../lib/list-in.ts';
import type { ClusterState } from '../../cluster/cluster.ts';
import { toClusterState } from '../../formats/cluster.ts';
import { attributesOf, type Fields, fieldsIn, gpusOf } from '../../formats/scontrol.ts';
import type { VertexDescription } from '../../cluster/api.ts';
import { defined } from '../../lib/plain.ts';
import { parseHostlist } from '../../model/hostlist.ts';
import { MB, readDuration } from '../../model/units.ts';

export interface Partition {
  readonly name: string;
  readonly takesJobs: boolean;
  /** In milliseconds. `Infinity` is no limit. */
  readonly maxTime: number;
  /** The limit of a job that asks for none. */
  readonly defaultTime: number;
  readonly minNodes: number;
  readonly maxNodes: number;
  /** Whether a job may have less than all of a node's memory. */
  readonly capsMemory: boolean;
  /** The nodes that `scontrol` does not show. */
  readonly hidden: readonly string[];
}

export interface SlurmSite {
  /** A node stands in it once for each of its partitions, since their limits differ. */
  readonly fleet: ClusterState;
  readonly partitions: ReadonlyMap<string, Partition>;
  readonly defaultPartition?: string;
  /** Undefined if some nodes are hidden, which may have any. */
  readonly features?: ReadonlySet<string>;
  /** Whether its nodes state these amounts. If not, a job that asked for one would be refused. */
  readonly states: { readonly memory: boolean; readonly disk: boolean };
  /** The MB that a job may have of a node of the fleet, by its name there. */
  readonly memory: ReadonlyMap<string, number>;
}

/** These stand for amounts that the site does not keep track of, or does not tell. */
const PLENTY = { bytes: 100 * 1024 ** 4, cpus: 4096, gpus: 16 };

/** The texts are what `scontrol show` prints of `partition`, `node` and `config`. */
export function readSite(partitionLines: string, nodeLines: string, config = ''): SlurmSite {
  const nodes = linesOf(nodeLines, 'NodeName');
  const shown = new Set(nodes.map((node) => node('NodeName')));
  const states = {
    memory: nodes.length === 0 || nodes.some((node) => Number(node('RealMemory')) > 1),
    disk: nodes.some((node) => Number(node('TmpDisk')) > 0),
  };
  const ofCluster: Fields = (key) => new RegExp(`^${key} *= (\\S*)`, 'm').exec(config)?.[1] ?? '';
  const partitions = new Map<string, Partition>();
  const memory = new Map<string, number>();

  const lines = linesOf(partitionLines, 'PartitionName');
  const resources = lines.map((fields): VertexDescription => {
    const name = fields('PartitionName');
    // A partition's own limit on memory, in either form, replaces the cluster's.
    const hasOwn = Number(fields('MaxMemPerNode')) > 0 || fields('MaxMemPerCPU') !== '';
    const [perNode, perCpu] = ['MaxMemPerNode', 'MaxMemPerCPU'].map((key) =>
      limitIn((hasOwn ? fields : ofCluster)(key)),
    ) as [number, number];
    const maxTime = timeIn(fields('MaxTime'));
    const hidden = parseHostlist(fields('Nodes'))
      .names()
      .filter((node) => !shown.has(node));
    partitions.set(name, {
      name,
      takesJobs: !/DRAIN|INACTIVE/.test(fields('State')),
      maxTime,
      defaultTime: Math.min(timeIn(fields('DefaultTime')), maxTime),
      minNodes: Number(fields('MinNodes')),
      maxNodes: limitIn(fields('MaxNodes')),
      capsMemory: Math.min(perNode, perCpu) < Infinity,
      hidden,
    });

    const mostCpus = limitIn(fields('MaxCPUsPerNode'));
    const members = nodes.filter((node) => listIn(node('Partitions')).includes(name));
    const describe = (host: string, node?: Fields): VertexDescription => {
      const cpus = Math.min(
        node ? Number(node('CPUEfctv') || node('CPUTot')) : PLENTY.cpus,
        mostCpus,
      );
      const real =
        node && states.memory && Number(node('RealMemory')) - Number(node('MemSpecLimit'));
      const megabytes = Math.min(real || PLENTY.bytes / MB, perNode, cpus * perCpu);
      if (real) memory.set(`${host}@${name}`, megabytes);
      const disk = node && states.disk ? Number(node('TmpDisk')) * MB : PLENTY.bytes;
      return {
        type: 'node',
        names: `${host}@${name}`,
        attributes: { ...(node ? attributesOf(node) : { unknown: true }), hostname: host },
        with: [
          { type: 'core', size: cpus },
          { type: 'memory', size: megabytes * MB },
          ...(disk > 0 ? [{ type: 'disk', size: disk }] : []),
          ...(node ? gpusOf(node) : [{ type: 'gpu', count: PLENTY.gpus }]),
        ],
      };
    };
    const attributes = { queue: name, maxTime: maxTime < Infinity ? fields('MaxTime') : undefined };
    return {
      type: 'partition',
      attributes: defined(attributes) as VertexDescription['attributes'],
      with: [
        ...members.map((node) => describe(node('NodeName'), node)),
        ...hidden.map((host) => describe(host)),
      ],
    };
  });

  const isWhole = [...partitions.values()].every(({ hidden }) => hidden.length === 0);
  const features = nodes.flatMap((node) => listIn(node('AvailableFeatures')));
  return {
    fleet: toClusterState({ resources }),
    partitions,
    defaultPartition: lines.find((fields) => fields('Default') === 'YES')?.('PartitionName'),
    features: isWhole ? new Set(features) : undefined,
    states,
    memory,
  };
}

function linesOf(output: string, firstKey: string): Fields[] {
  return output
    .split('\n')
    .filter((line) => line.startsWith(`${firstKey}=`))
    .map(fieldsIn);
}

/** `UNLIMITED` and 0 are no limit. */
function limitIn(text: string): number {
  return Number(text) || Infinity;
}

/** `UNLIMITED` and `NONE` are no limit. */
function timeIn(text: string): number {
  return (/^\d/.test(text) && readDuration(text)) || Infinity;
}
