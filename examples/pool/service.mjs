// A service that runs tasks on workers that come and go. Kill it at any moment and start it again.
//   node service.mjs FOLDER    reads FOLDER/tasks.json, and keeps FOLDER/journal.jsonl
//   node worker.mjs FOLDER     as many as you like, at any time
import { appendFileSync, readFileSync, rmSync, truncateSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createCluster, createHost } from 'allot';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';

/** A worker that has not called for so long has left. */
const SILENCE = 10_000;

const [tasksFile, journal, socket] = ['tasks.json', 'journal.jsonl', 'socket'].map((name) =>
  join(process.argv[2], name),
);
const write = (entry) => appendFileSync(journal, `${JSON.stringify(entry)}\n`);

/** A line that a crash cut short is dropped: nothing was done on the strength of it. */
function readJournal() {
  const bytes = readFileSync(journal, { flag: 'a+' });
  truncateSync(journal, bytes.lastIndexOf('\n') + 1);
  return String(bytes)
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

const entries = readJournal();
const lastEntries = new Map(entries.map((entry) => [entry.taskId, entry]));
const cluster = createCluster({ elastic: true });
const history = entries.flatMap(({ record }) => record ?? []);
const host = await createHost({ cluster, history, plugins: [retry(), scale()] });
const records = new Map();
host.hooks.onTrace.tap('journal', (record) => records.set(record.id, record));

/** By name: its node, what it should be running, and the timer for its silence. */
const workers = new Map();

function admit(node) {
  cluster.add(node);
  workers.set(node.names, {
    node,
    runs: new Map(),
    timer: setTimeout(dismiss, SILENCE, node.names),
  });
  return workers.get(node.names);
}

function dismiss(name) {
  clearTimeout(workers.get(name).timer);
  cluster.remove(name);
  workers.delete(name);
}

/** Takes a worker's news, and answers with all that it should be running. A repeat does no harm. */
function sync({ node, news, isLeaving }) {
  const { runs, timer } = workers.get(node.names) ?? admit(node);
  timer.refresh();
  for (const [id, { usage, outcome }] of Object.entries(news)) {
    if (outcome) runs.get(id)?.end(outcome);
    else if (usage) runs.get(id)?.lease.observe(usage);
  }
  if (isLeaving) dismiss(node.names);
  return [...runs.values()].map(({ lease: { attempt, env, stopped } }) => ({
    attempt,
    env,
    stopped,
  }));
}

/** The worker hears of an attempt only once its start is in the journal, and forgets it only once its end is. */
async function follow(lease) {
  const { attempt, allocation } = lease;
  const worker = workers.get(allocation.nodes[0]);
  const outcome = await new Promise((end) => {
    const endIfGone = () =>
      workers.get(allocation.nodes[0]) !== worker && end({ cause: 'node-failure' });
    if (!worker) return end({ cause: 'node-failure' });
    write({ taskId: attempt.taskId, attempt, held: allocation.units, node: worker.node });
    worker.runs.set(attempt.id, { lease, end });
    lease.signal.addEventListener('abort', () => queueMicrotask(endIfGone));
  });
  const verdict = await host.report(attempt, outcome);
  write({ taskId: attempt.taskId, record: records.get(attempt.id), verdict });
  records.delete(attempt.id);
  worker?.runs.delete(attempt.id);
  return verdict;
}

async function work(task) {
  let {
    attempt,
    held,
    verdict = { action: 'retry', failures: [] },
  } = lastEntries.get(task.id) ?? {};
  if (attempt) verdict = await follow(await host.acquire(attempt, { held }));
  while (verdict.action === 'retry') {
    await sleep(verdict.delay ?? 0);
    verdict = await follow(await host.acquire(await host.prepare(task, verdict.failures)));
  }
  console.log(`${task.id}: ${verdict.action}`);
}

// Workers that had attempts are taken to be alive until they have been silent for too long.
for (const { node } of lastEntries.values()) if (node && !workers.has(node.names)) admit(node);
const working = Promise.all(JSON.parse(readFileSync(tasksFile, 'utf8')).map(work));

rmSync(socket, { force: true });
const server = createServer((request, response) => {
  const answer =
    request.method === 'GET' ? Promise.resolve(host.snapshot()) : json(request).then(sync);
  answer.then(
    (body) => response.end(JSON.stringify(body)),
    ({ message }) => response.writeHead(400).end(message),
  );
}).listen(socket);

await working;
for (const name of workers.keys()) dismiss(name);
server.close().closeAllConnections();
await host.close();
