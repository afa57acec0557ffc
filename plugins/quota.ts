import { type Attempt, type Consumption, definePlugin, formatSize, type Patch, size } from 'allot';
import { z } from 'zod';
import { amountOf, excessOf, Holdings, type Limits, meterOf, RESOURCES } from './quota/holdings.ts';

/** Only after a change of quotas must an attempt ask again. Otherwise it waits for a meter. */
const ASK_AGAIN_AFTER = '10s';

const amount = z.number().min(0);
const limitsSchema = z
  .strictObject({
    cpus: amount,
    memory: z.union([z.literal(0), size]),
    accelerator: amount,
    tasks: z.int().min(0),
  })
  .partial();

function nameOf({ account }: Attempt): string {
  return account ? `the account "${account}"` : 'tasks with no account';
}

function refusal(attempt: Attempt, resource: string, limit: number): { reject: string } {
  const amount = resource === 'memory' && limit > 0 ? formatSize(limit) : limit;
  return { reject: `the quota of ${resource} for ${nameOf(attempt)} is ${amount}.` };
}

/** Bounds what each account holds at once. */
export default definePlugin({
  name: 'quota',
  // It must see the account that other plugins have chosen.
  enforce: 'post',
  options: z.object({
    accounts: z.record(z.string(), limitsSchema).default({}),
    default: limitsSchema.default({}),
    borrow: z.boolean().default(false),
  }),
  setup({ accounts, default: usual, borrow }, { cluster, demoteAccount }) {
    const named = new Map(
      Object.entries(accounts).map(([account, own]) => [account, { ...usual, ...own }]),
    );
    const limitsOf = (account = ''): Limits => named.get(account) ?? usual;
    const policy = { limitsOf, borrow, demoteAccount };
    const holdings = Holdings.on(cluster).join(policy);

    function meter(attempt: Attempt): Patch | undefined {
      const limits = limitsOf(attempt.account);
      if (limits.cpus !== undefined && !attempt.resources.cpus)
        return {
          reject: `it takes a whole node, which the quota of cpus for ${nameOf(attempt)} cannot count. Give its resources.cpus too.`,
        };
      const consumes: Consumption[] = [];
      for (const resource of RESOURCES) {
        const capacity = limits[resource];
        if (capacity) consumes.push({ ...meterOf(attempt, resource), resource, capacity });
        else if (capacity === 0 && amountOf(attempt, resource) > 0)
          return refusal(attempt, resource, 0);
      }
      return consumes.length > 0 ? { consumes } : undefined;
    }

    return {
      beforeSubmit: borrow ? undefined : meter,
      beforeAcquire(attempt) {
        const limits = borrow ? {} : limitsOf(attempt.account);
        // An embedder may have prepared it before this quota came.
        const excess = excessOf(attempt, limits);
        if (excess) return refusal(attempt, excess, limits[excess]!);
        const full = holdings.lackBeyondMeters(attempt, limits);
        if (!full) return { release: holdings.add(attempt) };
        return { defer: ASK_AGAIN_AFTER, reason: `the quota of ${full} for ${nameOf(attempt)}` };
      },
      // An attempt that was adopted, or that ran before this plugin came, was not admitted by it.
      onRunning(event) {
        if (!holdings.has(event.attempt))
          event.signal.addEventListener('abort', holdings.add(event.attempt));
      },
      onClose: () => holdings.leave(policy),
    };
  },
});
