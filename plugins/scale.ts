import {
  definePlugin,
  type Failure,
  resourceFields,
  timeLimit,
  select,
  selectable,
  type Shortage,
  SHORTAGES,
  size,
} from 'allot';
import { z } from 'zod';

interface Growth<Amount = number> {
  factor?: number;
  step?: Amount;
  list?: readonly Amount[];
  max?: Amount;
}

function growthOf(
  amount: Shortage['schema'],
): z.ZodType<Growth | false, Growth<number | string> | false> {
  const growth = z
    .strictObject({
      factor: z.number().gt(1),
      step: amount,
      list: z.array(amount).min(1),
      max: amount,
    })
    .partial()
    .refine(
      ({ factor, step, list }) => [factor, step, list].filter(Boolean).length <= 1,
      'give only one of factor, step and list.',
    );
  return z.union([growth, z.literal(false)]);
}

const GROWTHS = Object.fromEntries(
  SHORTAGES.map(({ name, schema }) => [name, growthOf(schema)]),
) as Record<Shortage['name'], ReturnType<typeof growthOf>>;

/** Grows what ran out, and nothing else but by `atLeast`. What has grown stays grown, whatever fails later. */
export default definePlugin({
  name: 'scale',
  options: selectable({
    ...GROWTHS,
    atLeast: z.array(
      z.strictObject({ cpus: resourceFields.cpus, memory: size, time: timeLimit }).partial(),
    ),
  }),
  setup: (options) => ({
    beforeSubmit({ task, failures, resources: chosen }) {
      if (failures.length === 0) return undefined;
      const settings = select(options, task);
      let resources = chosen;
      const reasons: string[] = [];
      for (const { name, cause, amountIn, ranOutAt, withAmount, format } of SHORTAGES) {
        const growth = settings[name] ?? {};
        const failure = failures.findLast((one) => one.cause === cause);
        if (growth && name === 'acceleratorMemory' && resources.accelerator) {
          // A share may have failed only for its neighbours, so it first gets the device to itself.
          const shared = failures.findLast((one) => one.cause === cause && gpusOf(one) % 1 > 0);
          const count = Math.max(resources.accelerator.count, Math.ceil(gpusOf(shared)));
          resources = { ...resources, accelerator: { ...resources.accelerator, count } };
          if (shared && shared === failure) {
            reasons.push(`${cause} on a share of a device`);
            continue;
          }
        }
        const had = failure && ranOutAt(failure);
        if (!growth || !had) continue;

        const amount = Math.max(had, Math.min(grown(had, growth), growth.max ?? Infinity));
        if (amount > (amountIn(resources) ?? 0)) resources = withAmount(resources, amount);
        reasons.push(`${cause} at ${format(had)}${amount === had ? ', which is its cap' : ''}`);
      }
      const least = settings.atLeast?.[failures.length - 1] ?? settings.atLeast?.at(-1) ?? {};
      const raised = Object.entries(least).filter(
        ([field, amount]) => amount > (resources[field as keyof typeof least] ?? 0),
      );
      if (raised.length > 0) reasons.push(`the least for retry ${failures.length}`);
      resources = { ...resources, ...Object.fromEntries(raised) };
      return { resources, reason: reasons.join('; ') };
    },
  }),
});

function gpusOf(failure?: Failure): number {
  return failure?.resources.accelerator?.count ?? 0;
}

function grown(had: number, { factor = 2, step, list }: Growth): number {
  if (!list) return step ? had + step : had * factor;
  const larger = list.filter((amount) => amount > had);
  return larger.length > 0 ? Math.min(...larger) : had;
}
