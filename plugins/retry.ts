import {
  type Cause,
  CAUSES,
  definePlugin,
  duration,
  type FailureEvent,
  select,
  selectable,
  SHORTAGES,
} from 'allot';
import { z } from 'zod';

const RETRIES: Partial<Record<Cause, number>> = {
  ...Object.fromEntries(SHORTAGES.map(({ cause }) => [cause, 3])),
  preempted: 5,
  'node-failure': 5,
  'submit-error': 5,
  error: 1,
  cancelled: 0,
};

const DELAYS: Partial<Record<Cause, number>> = { 'submit-error': 10_000 };
const MAX_DELAY = 600_000;

const MAY_BE_THE_NODE: readonly Cause[] = ['node-failure', 'error'];

const count = z.int().min(0);
const curable = z.enum(CAUSES).exclude(['invalid']);

/** Retries within a budget for each cause, and never for lack of something that it would lack again. */
export default definePlugin({
  name: 'retry',
  options: selectable({
    retries: z.union([count, z.partialRecord(curable, count)]),
    delay: z.union([duration, z.partialRecord(curable, duration)]),
    backoff: z.number().min(1),
    maxDelay: duration,
    onlyIfMore: z.boolean(),
    otherNode: z.enum(['wait', 'prefer', 'require']),
    otherwise: z.enum(['ignore', 'finish', 'terminate']),
  }),
  setup: (options) => ({
    beforeSubmit({ task, failures }) {
      if (failures.length === 0) return undefined;
      const suspects = failures.filter(
        ({ cause, nodes }) => nodes?.length && MAY_BE_THE_NODE.includes(cause),
      );
      if (suspects.length === 0) return undefined;
      const avoids = suspects.flatMap(({ nodes }) => nodes!);
      const all = [...new Set(avoids)];
      // If it has failed on all that have room, any is better than the last.
      const prefers = [all, suspects.at(-1)!.nodes!].map((not) => ({ field: 'hostname', not }));
      const reason = 'it failed there';
      const { otherNode = 'wait' } = select(options, task);
      if (otherNode === 'require') return { prefers: prefers[0], requires: prefers[1], reason };
      return otherNode === 'wait' ? { prefers, avoids, reason } : { prefers, reason };
    },

    async onFailure(event) {
      const { task, failures } = event.attempt;
      const { cause } = event.failure;
      const {
        retries,
        delay,
        backoff = 2,
        maxDelay,
        onlyIfMore = true,
        otherwise = 'finish',
      } = select(options, task);

      if (cause === 'invalid') return { action: otherwise, reason: 'no retry can cure it' };

      const earlier = failures.filter((failure) => failure.cause === cause).length;
      const [used, budget] =
        typeof retries === 'number' && cause !== 'cancelled'
          ? [failures.length, retries]
          : [earlier, { ...RETRIES, ...(typeof retries === 'object' && retries) }[cause] ?? 0];
      if (used >= budget)
        return { action: otherwise, reason: `no retry is left of ${budget} for ${cause}` };

      const futile = onlyIfMore && (await whyFutile(event));
      if (futile) return { action: otherwise, reason: futile };

      const first = typeof delay === 'number' ? delay : (delay?.[cause] ?? DELAYS[cause] ?? 0);
      const wait =
        first && Math.min(first * backoff ** earlier, maxDelay ?? Math.max(MAX_DELAY, first));
      return {
        action: 'retry',
        delay: wait,
        reason: `retry ${used + 1} of ${budget} for ${cause}`,
      };
    },
  }),
});

/** Why a retry would get no more of what ran out, if it would not. */
async function whyFutile({ failure, next, refusal }: FailureEvent): Promise<string | undefined> {
  const shortage = SHORTAGES.find(({ cause }) => cause === failure.cause);
  if (!shortage) return undefined;
  const { name, field, amountIn, ranOutAt, format } = shortage;
  const retry = await next();
  if (!retry) return `a retry would be refused: ${(await refusal())?.message ?? 'it cannot run'}`;

  const gpus = failure.resources.accelerator?.count ?? 0;
  const hasMoreOfDevice = gpus % 1 > 0 && (retry.resources.accelerator?.count ?? 0) > gpus;
  if (name === 'acceleratorMemory' && hasMoreOfDevice) return undefined;

  const amount = amountIn(retry.resources);
  if (amount === undefined)
    return `a retry would get no more ${name}, since the task declares none`;
  if (amount > (ranOutAt(failure) ?? 0)) return undefined;
  const last = retry.reasons.findLast((reason) => reason.field === field);
  const why = last
    ? `${last.plugin} holds it there${last.reason ? ` (${last.reason})` : ''}`
    : 'no plugin gives it more';
  return `a retry would get no more ${name} than ${format(amount)}: ${why}`;
}
