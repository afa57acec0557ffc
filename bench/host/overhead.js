// Runs so many no-op tasks, all submitted at once, through allot or its peer. Prints the cost of one.
import { createHost, definePlugin } from 'allot';
import PQueue from 'p-queue';
import pRetry from 'p-retry';

const CONCURRENCY = 64;

const double = definePlugin({
  name: 'double',
  setup: () => ({
    beforeSubmit: ({ number }) => ({ resources: { memory: number * 2 ** 30 } }),
    onFailure: ({ attempt }) => (attempt.number <= 3 ? { action: 'retry' } : undefined),
  }),
});

const ENGINES = {
  async allot() {
    const node = [
      { type: 'core', count: CONCURRENCY / 4 },
      { type: 'memory', size: '64 GB' },
    ];
    const host = await createHost({
      plugins: [double()],
      cluster: { resources: [{ type: 'node', count: 4, with: node }] },
    });
    return (work) => host.run({ name: 'noop' }, work);
  },
  async peer() {
    const queue = new PQueue({ concurrency: CONCURRENCY });
    return (work) => queue.add(() => pRetry(work, { retries: 3 }));
  },
};

const [engine, tasks] = [process.argv[2], Number(process.argv[3])];
const submit = await ENGINES[engine]();

async function round(count, whileWaiting = () => {}) {
  let done = 0;
  const work = async () => (done++, { exitCode: 0 });
  const start = performance.now();
  const all = Array.from({ length: count }, () => submit(work));
  whileWaiting();
  await Promise.all(all);
  if (done !== count) throw new Error(`Only ${done} of ${count} tasks ran.`);
  return ((performance.now() - start) * 1000) / count;
}

function heapUsed() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

for (let i = 0; i < 3; i++) await round(10_000);
// Each size is timed over the same number of tasks in all, so that garbage collection counts alike.
const times = [];
while (times.length * tasks < 300_000) times.push(await round(tasks));

const before = heapUsed();
let bytes;
await round(tasks, () => (bytes = (heapUsed() - before) / tasks));
console.log(JSON.stringify({ time: times.reduce((a, b) => a + b) / times.length, bytes }));
