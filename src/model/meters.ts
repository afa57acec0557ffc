import { z } from 'zod';
import { invalid } from './errors.ts';
import { numberOrText, reading, text, word } from './schema.ts';
import { parseSize } from './units.ts';

const quantity = numberOrText('2 or "64 GB"')
  .transform(
    reading((given) => (typeof given === 'number' ? given : Number(given) || parseSize(given))),
  )
  .refine((amount) => amount > 0, 'must be above 0.');

export const meterSchema = z.strictObject({
  type: word,
  id: text,
  capacity: quantity,
  resource: z.enum(['cpus', 'memory', 'accelerator']).optional(),
});

export const consumptionSchema = z
  .strictObject({
    type: word,
    id: text,
    level: z.number().positive().optional(),
    amount: quantity.optional(),
    capacity: quantity.optional(),
    resource: z.enum(['cpus', 'memory', 'accelerator', 'tasks']).optional(),
  })
  .transform(
    reading((use) => {
      const ways = [use.level, use.amount, use.resource].filter((way) => way !== undefined);
      if (ways.length === 1 && !use.resource === !use.capacity) return use;
      throw invalid(
        'give either level, a percentage, or amount, in units of a declared meter; or else resource and capacity.',
      );
    }),
  );

/** Capacity outside the tree. With `resource`, every attempt is charged its total of that. */
export type Meter = Readonly<z.output<typeof meterSchema>>;

/**
 * What a task takes of one meter: a `level` out of 100, or an `amount` of a declared one. Or, of one that
 * is not declared, its total of a `resource`, as long as the meter's use stays within `capacity`.
 */
export type Consumption = Readonly<z.output<typeof consumptionSchema>>;

/** A key that differs whenever the type or the id does. */
export function meterKey({ type, id }: { type: string; id: string }): string {
  return `${type.length}:${type}:${id}`;
}

export function describeMeter({ type, id }: { type: string; id: string }): string {
  return `meter (${type}, ${id})`;
}
