// What an attempt asks for, as flags of `sbatch`.
import { listIn } from '../../lib/list-in.ts';
import { withoutShares } from '../../model/amounts.ts';
import type { Attempt } from '../../model/attempt.ts';
import { MB, MINUTE } from '../../model/units.ts';
import { allOf, constraintsOf, nodesMeeting } from './constraints.ts';
import { layoutOf } from './layout.ts';
import type { JobOptions } from './options.ts';
import { partitionsFor } from './partitions.ts';
import type { SlurmSite } from './site.ts';

type Flags = Record<string, string | number | boolean | undefined>;

/** `sbatch` takes only one of these. */
const MEMORY_FLAG = /^--(mem|mem-per-cpu|mem-per-gpu)=/;

/**
 * The user's `args` come first. Of two flags of one name the later counts, so those cannot undo what
 * the attempt was sized for. Where both can hold, as of `--constraint`, they are joined.
 */
export function flagsFor(
  attempt: Attempt,
  options: JobOptions,
  site: SlurmSite | undefined,
  onUnmet: (problem: string) => void,
): string[] {
  const { args, partitionChoice } = options;
  const { shape, resources } = attempt;
  const { nodes, tasks, exclusive, gpuType = resources.accelerator?.type } = layoutOf(shape);
  const { cpus = 1, time, accelerator, disk } = withoutShares(resources);
  const partitions = partitionsFor(attempt, site).slice(
    0,
    partitionChoice === 'first' ? 1 : undefined,
  );
  const cpusPerTask = nodes ? Math.ceil(cpus / tasks) : cpus;
  const memory = memoryFlags(attempt, cpusPerTask, partitions, options, site);
  const gpus = accelerator?.count ? [gpuType, accelerator.count].filter(Boolean).join(':') : '';
  const otherGres = listIn(valueIn(args, '--gres=')).filter((one) => !/^(gres\/)?gpu\b/.test(one));
  const { constraint, exclude, nodelist } = constraintsOf(attempt, partitions, site, onUnmet);
  const given = valueIn(args, '--constraint=', '-C');

  const own = written({
    partition: partitions.join(),
    ...(nodes
      ? { nodes: [...new Set(nodes)].join('-'), 'ntasks-per-node': tasks }
      : { ntasks: tasks }),
    'cpus-per-task': cpusPerTask,
    ...memory,
    ...(nodes ? { gres: gpus && [...otherGres, `gpu:${gpus}`].join() } : { 'gpus-per-task': gpus }),
    tmp: site?.states.disk === false ? undefined : megabytes(disk),
    time: time && Math.ceil(time / MINUTE),
    exclusive,
    constraint: constraint && allOf([given, constraint]),
    exclude: exclude && [valueIn(args, '--exclude=', '-x'), exclude].filter(Boolean).join(),
    nodelist,
  });
  const lastMemory =
    written(memory).length > 0 ? -1 : args.findLastIndex((flag) => MEMORY_FLAG.test(flag));
  return [...args.filter((flag, at) => at === lastMemory || !MEMORY_FLAG.test(flag)), ...own];
}

export function written(flags: Flags): string[] {
  return Object.entries(flags).flatMap(([name, value]) => {
    if (value === undefined || value === false || value === '') return [];
    return value === true ? `--${name}` : `--${name}=${value}`;
  });
}

/** With no setting, the form is that of a memory flag among the `args`. */
function memoryFlags(
  { shape, resources }: Attempt,
  cpusPerTask: number,
  partitions: readonly string[],
  { args, memoryFlag }: JobOptions,
  site?: SlurmSite,
): Flags {
  const form = memoryFlag ?? args.map((flag) => MEMORY_FLAG.exec(flag)?.[1]).findLast(Boolean);
  if (form === 'none' || form === 'mem-per-gpu') return {};
  const { nodes, tasks, exclusive, terms } = layoutOf(shape);
  const memory = site?.states.memory === false ? undefined : resources.memory;
  if (!nodes) return { 'mem-per-cpu': megabytes(memory && memory / cpusPerTask) };
  if (form === 'mem-per-cpu') {
    // Slurm multiplies it by all the cpus of a whole node, which are not known here.
    return exclusive ? {} : { 'mem-per-cpu': megabytes(memory && memory / (cpusPerTask * tasks)) };
  }
  if (memory || !exclusive) return { mem: megabytes(memory) };

  // To Slurm, 0 is all of a node's memory. Where a job may not have that, it would wait for ever.
  const isCapped = partitions.some((name) => site?.partitions.get(name)?.capsMemory);
  if (!site || !isCapped) return { mem: 0 };
  const least = nodesMeeting([...terms, { field: 'queue', match: partitions }], site)
    .map((node) => site.memory.get(site.fleet.topology.labelOf(node).name) ?? Infinity)
    .reduce((a, b) => Math.min(a, b), Infinity);
  return { mem: least < Infinity ? `${least}M` : undefined };
}

function megabytes(bytes?: number): string | undefined {
  return bytes ? `${Math.ceil(bytes / MB)}M` : undefined;
}

/** The value of the last flag that starts in one of these ways. */
export function valueIn(args: readonly string[], ...starts: string[]): string | undefined {
  return args
    .flatMap((flag) =>
      starts.filter((start) => flag.startsWith(start)).map(({ length }) => flag.slice(length)),
    )
    .at(-1);
}
