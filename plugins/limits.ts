import {
  definePlugin,
  timeLimit,
  formatResources,
  resourceFields,
  select,
  selectable,
} from 'allot';
import { z } from 'zod';

const { accelerator: _, ...AMOUNTS } = resourceFields;
const FIELDS = Object.keys(AMOUNTS) as (keyof typeof AMOUNTS)[];

/** Caps amounts, declared or chosen, after every other plugin. An amount that is unset stays unset. */
export default definePlugin({
  name: 'limits',
  enforce: 'post',
  options: selectable({
    ...AMOUNTS,
    time: timeLimit,
    reject: z.boolean(),
  }),
  setup: (options) => ({
    beforeStart({ task, resources, reasons }) {
      const caps = select(options, task);
      for (const field of FIELDS) {
        if ((resources[field] ?? 0) <= (caps[field] ?? Infinity)) continue;
        const by = reasons.findLast((reason) => reason.field === field && reason.plugin !== 'fit');
        if (by)
          return {
            reject: `"${by.plugin}" raises ${field} above the cap, since it is a post plugin too. List limits after it.`,
          };
      }
      return undefined;
    },

    beforeSubmit({ task, resources }) {
      const caps = select(options, task);
      const over = FIELDS.filter((field) => (resources[field] ?? 0) > (caps[field] ?? Infinity));
      if (over.length === 0) return undefined;

      const capped = Object.fromEntries(over.map((field) => [field, caps[field]]));
      return caps.reject
        ? {
            reject: `it asks for ${formatResources(resources)}, and the cap is ${formatResources(capped)}.`,
          }
        : { resources: capped, reason: `the cap is ${formatResources(capped)}` };
    },
  }),
});
