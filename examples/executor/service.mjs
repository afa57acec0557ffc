// A stand-in for a cloud's batch API. It runs what it is sent on this machine, for anyone who can reach
// its address, so that is on loopback and hard to guess. Usage: node service.mjs
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { createHost } from 'allot';
import { runCommand } from 'allot/node';

const REASONS = { 'out-of-memory': 'OutOfMemory', timeout: 'Deadline' };

const machine = [
  { type: 'core', count: 8 },
  { type: 'memory', size: '16 GB' },
];
const host = await createHost({ cluster: { resources: { type: 'node', with: machine } } });
const jobs = new Map();
const stops = new Map();
let isFull = false;

async function run(id, job, { command, env, memory, time }) {
  const stop = new AbortController();
  stops.set(id, stop);
  const cwd = mkdtempSync(join(tmpdir(), 'batch-'));
  const execute = (attempt, lease) => {
    Object.assign(job, { state: 'running', reason: undefined });
    return runCommand(attempt, { signal: lease.signal, env: {} }, { workdir: cwd });
  };
  const task = { name: id, command, env, cwd, resources: { memory, time } };
  const [record = {}] = (await host.run(task, execute, { signal: stop.signal })).attempts;
  rmSync(cwd, { recursive: true });
  const {
    exit: exitCode = 1,
    message: log,
    peakRss: peakBytes,
    start: started,
    complete: ended,
  } = record;
  const reason =
    record.status === 'COMPLETED' ? undefined : (stop.signal.reason ?? REASONS[record.cause]);
  Object.assign(job, { state: 'ended', reason, exitCode, log, peakBytes, started, ended });
}

/** A name is given once: to PUT it again changes nothing, and tells of the job that has it. */
async function answer(request, [, kind, id], query) {
  if (kind === 'quota') isFull = request.method === 'DELETE';
  if (kind !== 'jobs') return [kind === 'quota' ? 200 : 404, {}];
  const body = request.method === 'PUT' && (await json(request));
  if (body && !jobs.has(id)) {
    if (isFull && !body.barred) return [429, { reason: 'the quota is used up.' }];
    jobs.set(id, body.barred ? { state: 'barred' } : { state: 'queued', reason: 'Capacity' });
    const fail = ({ message }) =>
      Object.assign(jobs.get(id), { state: 'ended', exitCode: 1, log: message });
    if (!body.barred) run(id, jobs.get(id), body).catch(fail);
  }
  if (request.method === 'DELETE') stops.get(id)?.abort(query.get('reason') ?? 'Deleted');
  return jobs.has(id) ? [200, jobs.get(id)] : [404, {}];
}

const key = randomUUID();
const server = createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://service');
  const parts = pathname.split('/').slice(1);
  const [status, body] =
    parts[0] === key
      ? await answer(request, parts, searchParams).catch(({ message }) => [
          400,
          { reason: message },
        ])
      : [404, {}];
  response.writeHead(status).end(JSON.stringify(body));
});
await once(server.listen(0, '127.0.0.1'), 'listening');
console.log(`http://127.0.0.1:${server.address().port}/${key}`);
