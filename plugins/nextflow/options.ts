import { listOf } from 'allot';
import { z } from 'zod';

const word = z.string().min(1);

export const optionsSchema = z.object({
  config: listOf(word).refine((files) => files.length > 0, 'must name a file.'),
  profiles: listOf(z.string())
    .default([])
    .transform((given) => [...new Set(given.flatMap((text) => text.match(/[^\s,]+/g) ?? []))]),
  params: z.record(word, z.json()).default({}),
  inputs: z.record(word, z.json()).default({}),
  env: z.record(word, z.string()).default({}),
  commands: z.record(word, z.string()).default({}),
  parser: z.enum(['strict', 'legacy']).optional(),
});

export type Options = z.output<typeof optionsSchema>;
