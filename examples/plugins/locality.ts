import { definePlugin } from 'allot';

/** Runs a task where its sample was last worked on, if there is room, since the data is in that node's cache. */
export default definePlugin({
  name: 'locality',
  setup() {
    const homes = new Map<string | undefined, readonly string[]>();
    return {
      onTrace({ status, tag, nodes }) {
        if (status === 'COMPLETED' && tag && nodes.length > 0) homes.set(tag, nodes);
      },
      beforeSubmit({ task }) {
        const nodes = homes.get(task.tag);
        if (nodes)
          return { prefers: { field: 'hostname', match: nodes }, reason: 'its data is there' };
      },
    };
  },
});
