import { z } from 'zod';
import { listOf, text, timeLimit, word } from '../../model/schema.ts';

const sbatchFlag = z
  .string()
  .regex(/^(-\S*|--[\w-]+=.*)$/s, 'must be one flag with its value, as in "--qos=high".')
  .refine((flag) => !/^(-p|--partition)/.test(flag), 'give this as slurm.partition.')
  .refine(
    (flag) => !/^(-M|--clusters?=)/.test(flag),
    'set SLURM_CLUSTERS instead, so that polls go there too.',
  )
  .refine(
    (flag) => !/^(-a|-W|--array|--wrap|--wait$)/.test(flag),
    'cannot be used: an attempt is one job, which allot follows.',
  );

export const slurmSchema = z.strictObject({
  partition: word.optional(),
  account: text.optional(),
  args: listOf(text.pipe(sbatchFlag)).default([]),
  maxJobs: z.int().min(1).default(100),
  pollInterval: timeLimit.default(15_000),
});

/** The config's `slurm` section. docs/slurm.md describes it. */
export type SlurmOptions = z.input<typeof slurmSchema>;

export type SlurmSettings = z.output<typeof slurmSchema>;
