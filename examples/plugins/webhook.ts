import { createDelivery, definePlugin, type TraceRecord } from 'allot';
import { z } from 'zod';

export default definePlugin({
  name: 'webhook',
  options: z.object({ url: z.url() }),
  setup({ url }, context) {
    const headers = { 'content-type': 'application/json' };
    const send = (batch: readonly TraceRecord[], signal: AbortSignal) =>
      fetch(url, { method: 'POST', headers, body: JSON.stringify(batch), signal });
    const delivery = createDelivery({ send }, context);
    return { onTrace: (record) => delivery.add(record), onClose: () => delivery.close() };
  },
});
