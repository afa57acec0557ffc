import { AllotError, definePlugin } from 'allot';
import { z } from 'zod';

export default definePlugin({
  name: 'note',
  options: z.object({ text: z.string() }),
  setup({ text }, { cluster }) {
    let isAllotError = false;
    try {
      cluster.drain('no-such-node');
    } catch (error) {
      isAllotError = error instanceof AllotError;
    }
    return { beforeSubmit: () => ({ annotations: { text, isAllotError } }) };
  },
});
