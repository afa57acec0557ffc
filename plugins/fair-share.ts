import { definePlugin, GB, timeLimit } from 'allot';
import { z } from 'zod';
import { Ledger } from './fair-share/ledger.ts';

const weight = z.number().min(0);

/** Within a priority, the account that has used least of its share goes first. */
export default definePlugin({
  name: 'fair-share',
  options: z.object({
    shares: z.record(z.string(), z.number().positive()).default({}),
    halfLife: timeLimit.prefault('7d'),
    weights: z
      .strictObject({ cpus: weight, memory: weight, accelerator: weight })
      .partial()
      .default({}),
  }),
  async setup({ shares, halfLife, weights }, context) {
    const sizeOf = (nodes: readonly string[], cpus = 1, memory = 0, gpus = 0): number =>
      Math.max(1, nodes.length) *
      (cpus * (weights.cpus ?? 1) +
        (memory / GB) * (weights.memory ?? 0) +
        gpus * (weights.accelerator ?? 0));
    const member = { shares: new Map(Object.entries(shares)), halfLife, context };
    const ledger = await Ledger.join(member, ({ nodes, cpus, memory, accelerator }) =>
      sizeOf(nodes ?? [], cpus, memory, accelerator),
    );

    return {
      onRunning({ attempt: { account = '', resources }, nodes, signal }) {
        const size = sizeOf(nodes, resources.cpus, resources.memory, resources.accelerator?.count);
        signal.addEventListener('abort', ledger.hold(account, size));
      },
      onClose: () => ledger.leave(member),
    };
  },
});
