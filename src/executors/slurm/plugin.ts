// What Slurm changes of an attempt after the user's plugins, and before fit.
import { withoutShares } from '../../model/amounts.ts';
import type { Plugin } from '../../plugin/define.ts';
import type { SlurmSettings } from './options.ts';
import { timeAfterTimeout } from './partitions.ts';
import type { SlurmSite } from './site.ts';

const ROUNDED = 'rounded up to a whole one';
const REASONS = { cpus: ROUNDED, accelerator: ROUNDED, time: 'the limit of a longer partition' };

export function sizingPlugin({ partition }: SlurmSettings, site?: SlurmSite): Plugin {
  const usual = partition === false ? undefined : (partition ?? site?.defaultPartition);
  return {
    name: 'slurm',
    enforce: 'post',
    setup: ({ warn }) => ({
      beforeSubmit(attempt) {
        const { queue = usual, resources } = attempt;
        const whole = withoutShares(resources);
        const time = timeAfterTimeout(attempt, queue, site);
        if (whole === resources && !time) return { queue };
        if (whole !== resources)
          warn('Slurm gives out whole cpus and GPUs, so shares of them are rounded up.');
        const { cpus, accelerator } = whole;
        return { queue, resources: { cpus, accelerator, time }, reason: REASONS };
      },
    }),
  };
}
