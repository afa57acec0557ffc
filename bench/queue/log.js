// A job log in the Standard Workload Format, through allot and through a plain EASY backfill.
import { readFileSync } from 'node:fs';
import { simulate } from 'allot/testing';

/** Where a log has no requested times, a job asks for the first of these minutes that is enough. */
const LIMITS = [5, 15, 30, 60, 120, 240, 480, 720, 1440, 2880, 5760].map((minutes) => minutes * 60);

/** The number of nodes, and at most so many jobs. Times are seconds, and a job that ran past its limit is given the time that it took. */
export function readLog(file, most = Infinity) {
  const text = readFileSync(file, 'utf8');
  const lines = text.split('\n').filter((line) => /^\s*\d/.test(line));
  const jobs = lines.slice(0, most).map((line) => {
    const [, submit, , ran, given, , , asked, time] = line.trim().split(/\s+/).map(Number);
    const runtime = Math.max(1, ran);
    const limit = time > 0 ? Math.max(time, runtime) : LIMITS.find((one) => one > runtime);
    return {
      submit,
      runtime,
      nodes: asked > 0 ? asked : given,
      limit,
    };
  });
  const nodes = Number(/MaxNodes: *(\d+)/.exec(text)[1]);
  return { nodes, jobs: jobs.filter((job) => job.nodes > 0 && job.nodes <= nodes) };
}

/** The mean slowdown, and the mean and longest wait in hours. */
export function measure(jobs, starts) {
  const waits = jobs.map(({ submit }, i) => starts[i] - submit);
  const mean = (numbers) => numbers.reduce((a, b) => a + b) / numbers.length;
  const slowdowns = jobs.map(({ runtime }, i) =>
    Math.max(1, (waits[i] + runtime) / Math.max(runtime, 10)),
  );
  return {
    slowdown: mean(slowdowns),
    wait: mean(waits) / 3600,
    longest: Math.max(...waits) / 3600,
  };
}

export async function startsByAllot(
  { jobs, nodes: count },
  { withLimits = true, ...options } = {},
) {
  const tasks = jobs.map(({ submit, runtime, nodes, limit }) => ({
    name: 'job',
    at: submit * 1000,
    shape: { type: 'node', count: nodes },
    resources: withLimits ? { time: limit * 1000 } : {},
    needs: { time: runtime * 1000 },
  }));
  const cluster = { resources: [{ type: 'node', count, with: { type: 'core' } }] };
  const results = await simulate(tasks, { cluster, ...options });
  if (results.some(({ status }) => status !== 'completed')) throw new Error('A job was lost.');
  return results.map(({ attempts }) => attempts[0].start / 1000);
}

/** The first job that waits is promised a start. Another may go if it ends by then, or takes only spare nodes. */
export function startsByEasy({ jobs, nodes }) {
  const starts = new Map();
  let [now, free, arrived, running, waiting] = [0, nodes, 0, [], []];
  const start = (job) => {
    starts.set(job, now);
    free -= job.nodes;
    running.push(job);
  };
  const endOf = (job, duration) => starts.get(job) + job[duration];

  while (starts.size < jobs.length) {
    running.sort((a, b) => endOf(a, 'runtime') - endOf(b, 'runtime'));
    const nextEnd = running.length > 0 ? endOf(running[0], 'runtime') : Infinity;
    now = Math.min(nextEnd, jobs[arrived]?.submit ?? Infinity);
    if (now === nextEnd) free += running.shift().nodes;
    else waiting.push(jobs[arrived++]);
    while (waiting[0]?.nodes <= free) start(waiting.shift());
    if (waiting.length === 0) continue;

    let [promised, spare] = [Infinity, free - waiting[0].nodes];
    for (const job of running.toSorted((a, b) => endOf(a, 'limit') - endOf(b, 'limit'))) {
      if (endOf(job, 'limit') > promised) break;
      spare += job.nodes;
      if (spare >= 0) promised = endOf(job, 'limit');
    }
    for (const job of waiting) {
      const isShort = now + job.limit <= promised;
      if (job.nodes > free || (!isShort && job.nodes > spare)) continue;
      if (!isShort) spare -= job.nodes;
      start(job);
    }
    waiting = waiting.filter((job) => !starts.has(job));
  }
  return jobs.map((job) => starts.get(job));
}
