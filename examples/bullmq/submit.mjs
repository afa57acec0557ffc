// Adds a job that needs more memory than the small worker has, and waits for it.
import { formatSize } from 'allot';
import { Queue, QueueEvents } from 'bullmq';

const connection = { url: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379' };
const queue = new Queue('commands', { connection });
const events = new QueueEvents('commands', { connection });

const job = await queue.add('heavy', {
  command: ['node', '-e', 'b = Buffer.alloc(150 * 2 ** 20, 1); setTimeout(() => {}, 700)'],
});
const { usage } = await job.waitUntilFinished(events);
console.log(`heavy used ${formatSize(usage.peakRss)}`);
await Promise.all([queue.close(), events.close()]);
