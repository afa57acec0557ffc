import { z } from 'zod';
import { counted } from '../lib/counted.ts';
import { leavesSchema, WHOLE } from './count.ts';
import { duration, orShort, size, word } from './schema.ts';
import { formatDuration, formatSize } from './units.ts';

const accelerator = z.strictObject({
  count: leavesSchema(0),
  type: word.optional(),
  memory: size.optional(),
  limit: z.int().min(1).optional(),
});

export const resourcesSchema = z.strictObject({
  cpus: leavesSchema(1 / WHOLE).optional(),
  memory: size.optional(),
  disk: size.optional(),
  time: duration.refine((time) => time > 0, 'must be above 0. Leave it out instead.').optional(),
  accelerator: orShort<number, typeof accelerator>(accelerator, { type: 'number' }, (given) =>
    typeof given === 'number' ? { count: given } : given,
  ).optional(),
});

/** The schema of each resource, for a plugin's options. */
export const resourceFields = resourcesSchema.shape;

/** `type` and `memory` are required of each device; `limit` is only passed to the executor. */
export type Accelerator = Readonly<z.output<typeof accelerator>>;

/** Amounts per node, or per replica. Sizes are bytes, `time` is milliseconds, and cpus and devices may have thousandths. */
export type Resources = Readonly<z.output<typeof resourcesSchema>>;

/** {@link Resources} as people write them: `{ memory: '4 GB', time: '2h', accelerator: 1 }`. */
export type ResourcesInput = z.input<typeof resourcesSchema>;

/** `2 cpus, 4 GB, 1h, 1 a100 gpu`. */
export function formatResources({ cpus, memory, disk, time, accelerator: gpu }: Resources): string {
  const device = [gpu?.memory && formatSize(gpu.memory), gpu?.type, 'gpu'].filter(Boolean);
  const parts = [
    cpus && counted(cpus, 'cpu'),
    memory && formatSize(memory),
    disk && `${formatSize(disk)} disk`,
    time && formatDuration(time),
    gpu?.count && counted(gpu.count, device.join(' ')),
  ];
  return parts.filter(Boolean).join(', ');
}
