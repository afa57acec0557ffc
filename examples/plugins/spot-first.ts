import { definePlugin } from 'allot';

/** Uses spot nodes while they have room, but not for a task that has lost two. Use it beside `retry`. */
export default definePlugin({
  name: 'spot-first',
  beforeSubmit({ failures }) {
    const preemptions = failures.filter(({ cause }) => cause === 'preempted').length;
    return preemptions < 2
      ? { prefers: { field: 'spot', exists: true }, reason: 'spot is cheaper' }
      : { requires: { field: 'spot', exists: false }, reason: `preempted ${preemptions} times` };
  },
});
