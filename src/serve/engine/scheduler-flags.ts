// The flags that a pipeline itself gives its scheduler, as in `clusterOptions`, and those that a policy adds.
import { jobSchema, mergeOptions } from '../../executors/slurm/options.ts';
import { defined } from '../../lib/plain.ts';
import type { Attempt } from '../../model/attempt.ts';
import { invalid } from '../../model/errors.ts';
import type { Resources } from '../../model/resources.ts';
import { parse } from '../../model/schema.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../model/units.ts';
import type { Field, PipelineRequest } from './messages.ts';

const SLURM: Record<Field, RegExp> = {
  cpus: /(^|\s)(-[cn]|--(cpus-per|ntasks|mincpus|exclusive|mem-per-cpu))/,
  memory: /(^|\s)--mem(-per-[cg]pu)?[=\s]/,
  time: /(^|\s)(-t|--time[=\s])/,
  disk: /(^|\s)--tmp[=\s]/,
  accelerator: /(^|\s)(-G|--gpus|--gres[=\s]\S*\bgpu)/,
  queue: /(^|\s)(-p|--partition)/,
};

/** Grid Engine, PBS and LSF. */
const OTHERS: Record<Field, RegExp> = {
  cpus: /(^|\s)(-pe|-n)\s|\b(ncpus|ppn)=/,
  memory: /(mem|mem_free|h_rss|h_data|virtual_free)=|(^|\s)-M\s*\d/,
  time: /\b(walltime|[hs]_rt)=|(^|\s)-W\s*\d/,
  disk: /\b(tmp|tmpfs|jobfs|scratch\w*)=/,
  accelerator: /gpus?=|(^|\s)-gpu\s/,
  queue: /(^|\s)-q\s/,
};

/** The fields that the pipeline's flags state, and that do not follow a new size. */
export function statedFields({ scheduler }: PipelineRequest): Field[] {
  if (!scheduler) return [];
  const { name, flags = '', follows = [] } = scheduler;
  return fieldsIn(flags, name === 'slurm' ? SLURM : OTHERS).filter((one) => !follows.includes(one));
}

/** The request as the scheduler will see it. What its flags state is left alone. */
export function withStated(request: PipelineRequest): PipelineRequest {
  const fields = statedFields(request);
  if (fields.length === 0) return request;
  const { name, flags = '' } = request.scheduler!;
  const stated = name === 'slurm' ? amountsIn(flags, request.resources) : {};
  const real = fields.map((field) => [field, field === 'queue' ? undefined : stated[field]]);
  const reasons = fields.map((field) => [field, `the pipeline's flags for ${name} state it`]);
  return {
    ...request,
    resources: { ...request.resources, ...defined(Object.fromEntries(real)) },
    notChanged: { ...request.notChanged, ...Object.fromEntries(reasons) },
  };
}

/** Not even a cap reaches the scheduler where the pipeline's own flags state the amount. */
export function asStated(resources: Resources, request: PipelineRequest): Resources {
  const amounts = statedFields(request).flatMap((field) =>
    field === 'queue' ? [] : [[field, request.resources[field]]],
  );
  return defined({ ...resources, ...Object.fromEntries(amounts) } as Resources);
}

/** What an engine must add to `sbatch` for this attempt: the GPUs and the options that a policy chose. */
export function sbatchFlagsFor(attempt: Attempt, request: PipelineRequest): string[] {
  const { name, follows = [] } = request.scheduler ?? {};
  if (name !== 'slurm') return [];
  const options = parse(jobSchema, attempt.executorOptions?.slurm ?? {}, (problem) =>
    invalid(`executorOptions.slurm: ${problem}`),
  );
  // These flags come after the engine's own, where they would undo the size that is recorded.
  const flags = mergeOptions({ args: [] }, options).args.filter(
    (flag) => flag.startsWith('--exclusive') || fieldsIn(flag, SLURM).length === 0,
  );
  const { count, type } = attempt.resources.accelerator ?? {};
  const own = request.resources.accelerator;
  if (count && (count !== own?.count || type !== own.type) && !follows.includes('accelerator')) {
    const others = valueOf([request.scheduler!.flags, ...flags].join(' '), '--gres');
    const gpus = ['gpu', type, count].filter(Boolean).join(':');
    flags.push(`--gres=${[others, gpus].filter(Boolean).join()}`);
  }
  return flags;
}

function fieldsIn(flags: string, patterns: Record<Field, RegExp>): Field[] {
  return (Object.keys(patterns) as Field[]).filter((field) => patterns[field].test(flags));
}

function amountsIn(flags: string, own: Resources): Resources {
  const count = (names: string): number | undefined => Number(valueOf(flags, names)) || undefined;
  const [, type, devices] =
    /\bgpu(?::([a-z][^:,]*))?(?::(\d+))?/i.exec(valueOf(flags, '--gres') ?? '') ??
    /^(?:(.+):)?(\d+)$/.exec(valueOf(flags, '-G|--gpus(?:-per-node|-per-task)?') ?? '') ??
    [];
  const gpus = SLURM.accelerator.test(flags) ? Number(devices ?? 1) : 0;
  const perTask = count('-c|--cpus-per-task') ?? own.cpus ?? 1;
  const cpus =
    gpus * (count('--cpus-per-gpu') ?? 0) ||
    perTask * (count('--ntasks-per-node') ?? count('-n|--ntasks') ?? 1);
  const bytes = (name: string): number => bytesIn(valueOf(flags, name));
  return {
    cpus,
    memory:
      bytes('--mem') || cpus * bytes('--mem-per-cpu') || gpus * bytes('--mem-per-gpu') || undefined,
    disk: bytes('--tmp') || undefined,
    time: timeIn(valueOf(flags, '-t|--time')) || undefined,
    accelerator: gpus ? defined({ count: gpus, type }) : undefined,
  };
}

/** Of the last flag with one of these names, as `--mem=1G`, `--mem 1G` or `-c4`. */
function valueOf(flags: string, names: string): string | undefined {
  const flag = new RegExp(`(?:^|\\s)(?:${names})(?:=|\\s+|(?<=(?:^|\\s)-\\w))(\\S+)`, 'g');
  return [...flags.replace(/["']/g, '').matchAll(flag)].at(-1)?.[1];
}

function bytesIn(text = ''): number {
  const [, amount = 0, unit = 'M'] = /^(\d+)([KMGT])?B?$/.exec(text.toUpperCase()) ?? [];
  return Number(amount) * 1024 ** ('KMGT'.indexOf(unit) + 1);
}

/** Slurm reads `m`, `m:s`, `h:m:s`, and `d-h` with or without its minutes and seconds. */
function timeIn(text = ''): number {
  const parts = text.split(/[-:]/).map(Number);
  const units = [DAY, HOUR, MINUTE, SECOND].slice(
    text.includes('-') ? 0 : parts.length > 2 ? 1 : 2,
  );
  return parts.reduce((sum, part, at) => sum + part * units[at]!, 0);
}
