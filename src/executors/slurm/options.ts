// What a config, a task and a plugin may tell the Slurm executor.
import { z } from 'zod';
import { queueSchema } from '../../model/placement.ts';
import { listOf, text, timeLimit, word } from '../../model/schema.ts';

const ONE_JOB = 'cannot be used: an attempt is one job, which allot follows.';

/** `sbatch` takes any unambiguous start of a flag's name, and some variables in the place of flags. */
const REFUSED: readonly { flag: RegExp; variable?: string; problem: string }[] = [
  { flag: /^(-p|--part)/, problem: "give this as slurm.partition, or as a task's queue." },
  {
    flag: /^(-M|--clusters?=)/,
    variable: 'SBATCH_CLUSTERS',
    problem: 'set SLURM_CLUSTERS instead, so that polls go there too.',
  },
  {
    flag: /^(-a|--arr)/,
    variable: 'SBATCH_ARRAY_INX',
    problem: `${ONE_JOB} For job arrays, set slurm.arraySize.`,
  },
  { flag: /^(-W|--wr|--wait$)/, variable: 'SBATCH_WAIT', problem: ONE_JOB },
];

/** The first variable that stands for a flag which `args` would refuse. */
export function refusedVariable(env: Readonly<Record<string, unknown>>): string | undefined {
  const refused = REFUSED.find(({ variable }) => variable && env[variable] !== undefined);
  return refused && `the variable ${refused.variable}: ${refused.problem} Unset it.`;
}

const sbatchFlag = z
  .string()
  .regex(/^(-\S*|--[\w-]+=.*)$/s, 'must be one flag with its value, as in "--qos=high".')
  .superRefine((given, context) => {
    const refused = REFUSED.find(({ flag }) => flag.test(given));
    if (refused) context.addIssue({ code: 'custom', message: refused.problem });
  });

const perJob = {
  account: text.optional(),
  qos: text.optional(),
  args: listOf(text.pipe(sbatchFlag)).default([]),
  memoryFlag: z.enum(['mem', 'mem-per-cpu', 'none']).optional(),
  partitionChoice: z.enum(['all', 'first']).optional(),
  before: word.optional(),
  ignoreSbatchLines: z.boolean().optional(),
};

export const jobSchema = z.strictObject(perJob);

export const slurmSchema = z.strictObject({
  ...perJob,
  partition: z
    .union([queueSchema, z.literal(false)], { error: 'must be a name, a list of them, or false.' })
    .optional(),
  fit: z.boolean().default(true),
  maxJobs: z.int().min(1).optional(),
  arraySize: z.int().min(1).default(1),
  submitInterval: timeLimit.optional(),
  pollInterval: timeLimit.default(15_000),
});

/** The config's `slurm` section. docs/guides/slurm.md describes it. */
export type SlurmOptions = z.input<typeof slurmSchema>;

export type SlurmSettings = z.output<typeof slurmSchema>;

/** What may differ from job to job: `executorOptions.slurm`. */
export type JobOptions = z.output<typeof jobSchema>;

/** The config's options under an attempt's, with the account and the QOS of each among its `args`. */
export function mergeOptions(config: JobOptions, own: JobOptions): JobOptions {
  const argsOf = ({ args, account, qos }: JobOptions): string[] => [
    ...args,
    ...(account ? [`--account=${account}`] : []),
    ...(qos ? [`--qos=${qos}`] : []),
  ];
  return {
    args: [...argsOf(config), ...argsOf(own)],
    memoryFlag: own.memoryFlag ?? config.memoryFlag,
    partitionChoice: own.partitionChoice ?? config.partitionChoice,
    ignoreSbatchLines: own.ignoreSbatchLines ?? config.ignoreSbatchLines,
    before: [config.before, own.before].filter(Boolean).join('\n') || undefined,
  };
}
