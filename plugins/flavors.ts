// Named machine sizes, as in the Metagenomics Toolkit (metagenomics/metagenomics-tk).
import { definePlugin, GB, select, selectable, size } from 'allot';
import { z } from 'zod';

const FLAVORS = {
  tiny: { cpus: 1, memory: GB },
  small: { cpus: 7, memory: 14 * GB },
  medium: { cpus: 14, memory: 29 * GB },
  large: { cpus: 28, memory: 58 * GB },
  highmemMedium: { cpus: 14, memory: 113 * GB },
  highmemLarge: { cpus: 28, memory: 230 * GB },
};

/** Gives each task a whole flavor. One that may `grow` takes the next larger memory at each attempt. */
export default definePlugin({
  name: 'flavors',
  options: selectable({ grow: z.boolean() }).extend({
    flavors: z
      .record(z.string(), z.strictObject({ cpus: z.int().min(1), memory: size }))
      .default(FLAVORS),
  }),
  labels: ({ flavors }) => Object.keys(flavors),
  setup({ flavors, ...options }, { warn }) {
    const sorted = Object.entries(flavors)
      .map(([name, resources]) => ({ name, ...resources }))
      .sort((a, b) => a.memory - b.memory || a.cpus - b.cpus);
    return {
      beforeSubmit({ task, declared: { cpus = 0, memory = 0 }, number }) {
        const own =
          sorted.findLast(({ name }) => task.labels?.includes(name)) ??
          sorted.find((one) => one.cpus >= cpus && one.memory >= memory);
        if (!own)
          return { reject: 'no flavor holds what it declares. Add a larger one to flavors.' };

        const larger = sorted.filter(
          (one, i) => one.memory > own.memory && one.memory > sorted[i - 1]!.memory,
        );
        const steps = select(options, task).grow ? number - 1 : 0;
        const { name, ...resources } = larger.slice(0, steps).at(-1) ?? own;
        if (steps > larger.length)
          warn(`"${task.name}" stays on ${name}: no flavor has more memory.`);
        return { resources, reason: name };
      },
    };
  },
});
