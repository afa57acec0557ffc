// What an attempt asks for, as flags of `sbatch`.
import { testOf } from '../../cluster/requires.ts';
import { withoutShares } from '../../model/amounts.ts';
import type { Attempt } from '../../model/attempt.ts';
import { formatHostlist } from '../../model/hostlist.ts';
import { asList, type Term } from '../../model/terms.ts';
import { MB, MINUTE } from '../../model/units.ts';
import { layoutOf } from './layout.ts';
import type { SlurmSite } from './site.ts';

type Flags = Record<string, string | number | boolean | undefined>;

/** With no site, as in a dry run away from Slurm, only features constrain the nodes. */
export function flagsFor({ shape, resources, queue }: Attempt, site?: SlurmSite): string[] {
  const { nodes, tasks, exclusive, terms, gpuType = resources.accelerator?.type } = layoutOf(shape);
  const { cpus = 1, time, accelerator } = withoutShares(resources);
  const megabytes = (field: 'memory' | 'disk'): number | undefined =>
    site?.states[field] === false ? undefined : resources[field] && resources[field] / MB;
  const size = (amount?: number): string | undefined =>
    amount ? `${Math.ceil(amount)}M` : undefined;
  const memory = megabytes('memory');
  const gpus = accelerator?.count
    ? [gpuType, accelerator.count].filter(Boolean).join(':')
    : undefined;

  const amounts: Flags = nodes
    ? {
        nodes: [...new Set(nodes)].join('-'),
        'ntasks-per-node': tasks,
        'cpus-per-task': Math.ceil(cpus / tasks),
        // To Slurm, 0 is all of a node's memory.
        mem: size(memory) ?? (exclusive ? 0 : undefined),
        gres: gpus && `gpu:${gpus}`,
      }
    : {
        ntasks: tasks,
        'cpus-per-task': cpus,
        'mem-per-cpu': size(memory && memory / cpus),
        'gpus-per-task': gpus,
      };

  return written({
    partition: queue,
    ...amounts,
    tmp: size(megabytes('disk')),
    time: time && Math.ceil(time / MINUTE),
    exclusive,
    ...constraintsOf(terms, queue, site),
  });
}

export function written(flags: Flags): string[] {
  return Object.entries(flags).flatMap(([name, value]) => {
    if (value === undefined || value === false || value === '') return [];
    return value === true ? `--${name}` : `--${name}=${value}`;
  });
}

/** Slurm is told of features. Any other term is met by excluding the nodes that fail it. */
function constraintsOf(terms: readonly Term[], queue?: string, site?: SlurmSite): Flags {
  const choices = terms.map((term) => featuresIn(term, site));
  const wanted = choices.filter((choice) => choice.length > 0);
  const constraint = wanted
    .map((any) => (any.length > 1 && wanted.length > 1 ? `(${any.join('|')})` : any.join('|')))
    .join('&');
  const others = terms.filter((term, at) => choices[at]!.length === 0 && term.field !== 'queue');
  if (!site || others.length === 0) return { constraint };

  const { topology } = site.fleet;
  const inQueue = testOf(queue === undefined ? [] : [{ field: 'queue', match: queue }], topology);
  const nodes = Array.from(topology.types.get('node')!.vertices).filter(inQueue);
  const namesOf = (vertices: number[]): Set<string> =>
    new Set(vertices.map((at) => String(topology.attribute(at, 'hostname'))));
  const fit = namesOf(nodes.filter(testOf(others, topology)));
  return {
    constraint,
    exclude: formatHostlist([...namesOf(nodes)].filter((name) => !fit.has(name))),
  };
}

/** The features of which a term wants any one, if that is all that it says. */
function featuresIn(term: Term, site?: SlurmSite): string[] {
  if (term.field === undefined || (term.not ?? term.min ?? term.max) !== undefined) return [];
  const match = asList(term.match ?? term.value).map(String);
  const isProperty = term.exists === true || match.join() === 'true';
  const named = term.field === 'feature' ? match : isProperty ? [term.field] : [];
  return named.filter((feature) => site?.features.has(feature) ?? true);
}
