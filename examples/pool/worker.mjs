// A worker of service.mjs. It goes on through the service's restarts, and leaves on SIGTERM.
import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { runCommand } from 'allot/node';

const [folder, cpus = '2', memory = '1 GB'] = process.argv.slice(2);
const parts = [
  { type: 'core', count: Number(cpus) },
  { type: 'memory', size: memory },
];
const node = { type: 'node', names: `worker-${process.pid}`, with: parts };

/** By attempt: how to stop it, and its last usage or its outcome. */
const runs = new Map();
let isLeaving = false;
process.once('SIGTERM', () => (isLeaving = true));

function start({ attempt, env }) {
  const run = { controller: new AbortController(), news: {} };
  const observe = (usage) => (run.news.usage = usage);
  const workdir = join(folder, 'attempts', attempt.id);
  run.ended = runCommand(attempt, { env, signal: run.controller.signal, observe }, { workdir })
    .catch(({ message }) => ({ cause: 'error', message }))
    .then((outcome) => (run.news = { outcome }));
  runs.set(attempt.id, run);
}

async function sync(body) {
  const news = Object.fromEntries(Array.from(runs, ([id, run]) => [id, run.news]));
  const call = request({ socketPath: join(folder, 'socket'), method: 'POST', agent: false });
  const [response] = await once(call.end(JSON.stringify({ node, news, ...body })), 'response');
  return json(response);
}

while (!isLeaving) {
  // The service may be down. What runs here goes on meanwhile.
  const wanted = await sync().catch(() => undefined);
  for (const one of wanted ?? []) if (!runs.has(one.attempt.id)) start(one);
  for (const [id, { controller }] of wanted ? runs : []) {
    const one = wanted.find(({ attempt }) => attempt.id === id);
    if (!one || one.stopped) controller.abort();
    if (!one) runs.delete(id);
  }
  await sleep(100);
}

for (const { controller } of runs.values()) controller.abort();
await Promise.all(Array.from(runs.values(), ({ ended }) => ended));
await sync({ isLeaving }).catch(() => {});
