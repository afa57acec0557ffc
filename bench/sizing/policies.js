import { definePlugin, MB } from 'allot';

/** Asks for 1.1 times the largest peak seen in the process, and doubles on failure. */
export const maxPlusTenth = definePlugin({
  name: 'max-plus-tenth',
  setup() {
    const largest = new Map();
    return {
      onTrace({ process, status, peakRss }) {
        if (status === 'COMPLETED')
          largest.set(process, Math.max(largest.get(process) ?? 0, peakRss));
      },
      beforeSubmit({ task, failures }) {
        const memory =
          failures.length > 0
            ? 2 * failures.at(-1).resources.memory
            : Math.ceil((1.1 * largest.get(task.name)) / MB) * MB;
        return memory ? { resources: { memory } } : undefined;
      },
      onFailure: () => ({ action: 'retry' }),
    };
  },
});
