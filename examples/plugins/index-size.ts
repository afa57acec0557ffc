import { definePlugin, type EngineData, formatSize, size } from 'allot';
import { z } from 'zod';

/** An aligner holds its index in memory and streams its reads, so the index alone gives its size. */
export default definePlugin({
  name: 'index-size',
  options: z.object({
    tools: z.array(z.string()).default(['BWA_MEM', 'STAR_ALIGN']),
    room: size.prefault('4 GB'),
  }),
  setup: ({ tools, room }) => ({
    beforeSubmit({ task, failures }) {
      const index = (task.data as EngineData | undefined)?.files?.index;
      const isAligner = tools.some((tool) => task.name.endsWith(tool));
      if (!isAligner || !index || failures.length > 0) return undefined;
      return { resources: { memory: index + room }, reason: `its index is ${formatSize(index)}` };
    },
  }),
});
