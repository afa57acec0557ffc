// Usage: drive.js run|host|serve|echo LANES FIRST LAST. Takes tasks through an engine, and prints its
// memory after FIRST tasks and after LAST, and the calls a second between the two.
import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { createHost, MB } from 'allot';
import tower from 'allot/plugins/tower';
import { CLI, scratchFolder } from '../measure.js';
import probe from './probe.js';

const [engine, ...counts] = process.argv.slice(2);
const [lanes, first, last] = counts.map(Number);
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const parts = [
  { type: 'core', count: 16 },
  { type: 'memory', size: '64 GB' },
];
// It holds 32 first attempts, so that with 64 lanes half of them wait.
const cluster = { resources: [{ type: 'node', count: 4, with: parts }] };
const host = await createHost({ plugins: [tower(), probe], cluster });

// Every task has a name and a meter of its own, and one in ten is retried.
const taskOf = (index) => ({
  name: `task${index}`,
  consumes: [{ type: 'file', id: index, level: 50 }],
  data: index % 10 === 0,
});
const outcomeOf = ({ task, number }) => ({
  exitCode: task.data && number === 1 ? 137 : 0,
  usage: { peakRss: 100 * MB },
});

function clientOf(...args) {
  const server = spawn(process.execPath, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const pending = new Map();
  let ids = 0;
  createInterface(server.stdout).on('line', (line) => {
    const { id, result, error } = JSON.parse(line);
    if (error) throw new Error(error.message);
    pending.get(id)(result);
    pending.delete(id);
  });
  return (method, params) => {
    server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: ++ids, method, params })}\n`);
    return new Promise((resolve) => pending.set(ids, resolve));
  };
}

async function connect() {
  if (engine === 'serve') {
    const file = join(scratchFolder(), 'cluster.json');
    writeFileSync(file, JSON.stringify(cluster));
    const flags = ['--plugin', 'tower', '--plugin', here('probe.js'), '--cluster', file];
    return clientOf(CLI, 'serve', ...flags);
  }
  if (engine === 'echo') {
    const [echo, attempt] = [clientOf(here('echo.js')), await host.prepare(taskOf(1))];
    return (method, params) => echo(method, method === 'prepare' ? attempt : params);
  }
  return (method, { task, failures, attempt, outcome }) =>
    method === 'prepare' ? host.prepare(task, failures) : host[method](attempt, outcome);
}

const call = await connect();
let [next, calls] = [0, 0];

async function work(task) {
  if (engine === 'run') return host.run(task, outcomeOf);
  for (let verdict = { action: 'retry' }; verdict.action === 'retry'; calls += 3) {
    const prepared = await call('prepare', { task, failures: verdict.failures });
    const { attempt } = await call('acquire', { attempt: prepared });
    verdict = await call('report', { attempt, outcome: outcomeOf(attempt) });
  }
}

async function workUpTo(count) {
  const [start, earlier] = [performance.now(), calls];
  const lane = async () => {
    while (next < count) await work(taskOf(next++));
  };
  await Promise.all(Array.from({ length: lanes }, lane));
  const speed = (1000 * (calls - earlier)) / (performance.now() - start);
  const { env } = await call('prepare', { task: { name: 'probe' } });
  return { speed, bytes: Number(env.BYTES) };
}

const [early, late] = [await workUpTo(first), await workUpTo(last)];
console.log(JSON.stringify({ before: early.bytes, after: late.bytes, calls: late.speed }));
process.exit();
