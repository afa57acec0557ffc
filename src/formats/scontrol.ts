// What `scontrol show` prints, on one line for each record or on several.
import type { ClusterDescription, VertexDescription } from '../cluster/api.ts';
import { listIn } from '../lib/list-in.ts';
import { invalid } from '../model/errors.ts';
import { MB } from '../model/units.ts';
import type { ReadOptions, Source } from './document.ts';

/** The value of a key in one record. It is empty if there is none. */
export type Fields = (key: string) => string;

const RECORD_START = /^\s*(NodeName|PartitionName)=/m;
/** States in which a node takes no job. */
const OUT_OF_SERVICE = /DOWN(?<!POWER(ED|ING)?_DOWN)|DRAIN|FAIL|MAINT|INVAL|FUTURE/;

export function isScontrol(text: string): boolean {
  return RECORD_START.test(text);
}

export function fieldsIn(record: string): Fields {
  return (key) =>
    new RegExp(`(?:^|\\s)${key}=(\\S*)`).exec(record)?.[1]!.replace('(null)', '') ?? '';
}

/** A node tells its architecture only once it has been up. */
export function attributesOf(node: Fields): VertexDescription['attributes'] {
  const features = listIn(node('AvailableFeatures'));
  const arch = node('Arch');
  return {
    ...Object.fromEntries(features.map((feature) => [feature, true])),
    ...(features.length > 0 && { feature: features }),
    ...(arch
      ? { 'cpu.target': [...new Set([arch, { x86_64: 'amd64', aarch64: 'arm64' }[arch] ?? arch])] }
      : { unknown: 'cpu.target' }),
  };
}

export function gpusOf(
  node: Fields,
  spell: (model: string) => string | string[] = String,
): VertexDescription[] {
  const gpus = node('Gres')
    .replace(/\(.*?\)/g, '')
    .matchAll(/(?:^|,)gpu:(?:([^,:]+):)?(\d+)(?=,|$)/g);
  return Array.from(gpus, ([, model, count]) => ({
    type: 'gpu',
    count: Number(count),
    ...(model && { attributes: { model: spell(model) } }),
  }));
}

interface NodeRecord {
  readonly line: number;
  readonly fields: Fields;
}

/** The output of `scontrol show node`, as allot's own description of the nodes that are in a partition. */
export function readScontrol(text: string, { file }: ReadOptions = {}): Source {
  const all = nodesIn(text);
  if (all.length === 0)
    throw invalid('this has partitions, and no node. Give the output of "scontrol show node".', {
      file,
    });
  const hasPartitions = all.some(({ fields }) => fields('Partitions'));
  const names = new Set<string>();
  const nodes = all
    .flatMap(({ line, fields }) => {
      const name = fields('NodeName');
      const refuse = (problem: string): never => {
        throw invalid(`the node ${name} ${problem}`, { file, line });
      };
      if (names.size === names.add(name).size) refuse('is given twice. Rename or remove one.');
      const node = { line, ...amountsOf(fields, refuse), fields };
      if (!hasPartitions || fields('Partitions')) return node;
      // Slurm prints `CfgTRES` after `Partitions`, so only a node that has it is known to be in none.
      return fields('CfgTRES') ? [] : refuse('has no partition. Add one, as in Partitions=main.');
    })
    // Slurm fills the nodes of the lowest weight first.
    .sort((a, b) => a.weight - b.weight);

  // `RealMemory` is 1 where a site has not set it, and Slurm then keeps no account of memory.
  const statesMemory = nodes.some(({ megabytes }) => megabytes > 1);
  const resources = nodes.map(({ fields, cpus, megabytes, weight }): VertexDescription => {
    const disk = Number(fields('TmpDisk')) * MB;
    return {
      type: 'node',
      names: fields('NodeName'),
      attributes: {
        ...attributesOf(fields),
        ...(hasPartitions && { queue: listIn(fields('Partitions')) }),
        ...(OUT_OF_SERVICE.test(fields('State')) && { 'slurm.down': fields('NodeName') }),
        'slurm.weight': weight,
      },
      with: [
        { type: 'core', size: cpus },
        ...(statesMemory ? [{ type: 'memory', size: megabytes * MB }] : []),
        ...(disk > 0 ? [{ type: 'disk', size: disk }] : []),
        // `sacct` may give a model in lower case.
        ...gpusOf(fields, (model) => [...new Set([model, model.toLowerCase()])]),
      ],
    };
  });
  return {
    value: { resources } satisfies ClusterDescription,
    complain: (problem, [, index]) => invalid(problem, { file, line: nodes[Number(index)]?.line }),
  };
}

function nodesIn(text: string): NodeRecord[] {
  const records: { line: number; lines: string[] }[] = [];
  for (const [index, line] of text.split(/\r\n|\r|\n/).entries()) {
    if (RECORD_START.test(line)) records.push({ line: index + 1, lines: [] });
    if (!/^\s*#/.test(line)) records.at(-1)?.lines.push(line);
  }
  return records
    .filter(({ lines }) => lines[0]!.trimStart().startsWith('NodeName='))
    .map(({ line, lines }) => ({ line, fields: fieldsIn(lines.join(' ')) }));
}

/** What jobs may have of a node, which leaves out what is set aside for the system. */
function amountsOf(
  node: Fields,
  refuse: (problem: string) => never,
): { cpus: number; megabytes: number; weight: number } {
  const number = (key: string, fallback?: number): number => {
    const text = node(key);
    if (/^\d{1,10}$/.test(text)) return Number(text);
    if (text !== '') return refuse(`has ${key}=${text}. Give a whole number, with no unit.`);
    return (
      fallback ??
      refuse(`has no ${key}. Give its cpus and megabytes, as in CPUTot=64 RealMemory=256000.`)
    );
  };
  // `CPUs` is the spelling of slurm.conf.
  const total = number(node('CPUs') && !node('CPUTot') ? 'CPUs' : 'CPUTot');
  const setAside = number('CoreSpecCount', 0) * number('ThreadsPerCore', 1);
  return {
    cpus: Math.min(total - setAside, number('CPUEfctv', Infinity)),
    megabytes: Math.max(1, number('RealMemory') - number('MemSpecLimit', 0)),
    weight: number('Weight', 1),
  };
}
