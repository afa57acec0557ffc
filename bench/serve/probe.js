// A plugin that tells a task called `probe` how much memory its process has in use.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

function memoryInUse() {
  gc();
  // `external` holds the WebAssembly core.
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

export default {
  name: 'probe',
  setup: () => ({
    beforeSubmit: ({ task }) =>
      task.name === 'probe' ? { env: { BYTES: memoryInUse() } } : undefined,
  }),
};
