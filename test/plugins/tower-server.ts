// A server that holds a client to the protocol of Seqera Platform, and keeps what it is told.
import { z } from 'zod';
import { listen } from './endpoint.ts';

const text = (most) => z.string().min(1).max(most);
const date = z.iso.datetime({ offset: true });
const count = z.int().min(0);
const counts = Object.fromEntries(
  'pending submitted running succeeded failed cached ignored retries aborted loadCpus loadMemory peakRunning peakCpus peakMemory'
    .split(' ')
    .map((name) => [name, count]),
);
const progress = z.looseObject({
  ...counts,
  processes: z.array(z.looseObject({ ...counts, index: count, name: text(255) })),
});

const STATUSES = ['NEW', 'SUBMITTED', 'RUNNING', 'COMPLETED', 'FAILED', 'ABORTED'];
const amounts = 'attempt cpus memory disk time duration realtime peakRss peakVmem rchar wchar';
const task = z.strictObject({
  taskId: z.int().min(1),
  status: z.enum(STATUSES),
  hash: text(34),
  name: text(255),
  process: text(255),
  tag: text(255).optional(),
  queue: text(100).optional(),
  nativeId: text(100).optional(),
  hostname: text(255).optional(),
  workdir: text(512).optional(),
  errorAction: text(10).optional(),
  exit: z.int32(),
  submit: date,
  start: date.optional(),
  complete: date.optional(),
  module: z.array(z.string()),
  pcpu: z.number().optional(),
  accelerator: count.nullable(),
  acceleratorType: z.string().nullable(),
  ...Object.fromEntries(amounts.split(' ').map((name) => [name, count.optional()])),
});

const paths = 'workDir projectDir homeDir launchDir scriptFile commandLine'.split(' ');
const identity = { sessionId: z.uuid(), runName: text(80), projectName: text(100) };
const workflow = z.looseObject({
  ...identity,
  ...Object.fromEntries(paths.map((name) => [name, text(255)])),
  id: z.literal('wf1'),
  start: date,
  userName: text(40),
  scriptName: text(100),
});
const ended = { complete: date, duration: count, success: z.boolean(), stats: z.looseObject({}) };

const CALLS = {
  'POST /api/trace/create': identity,
  'PUT /api/trace/wf1/begin': {
    workflow: workflow.extend({ complete: z.undefined().optional() }),
    processNames: z.array(text(255)),
    towerLaunch: z.literal(false),
  },
  'PUT /api/trace/wf1/progress': {
    tasks: z.array(task).min(1).max(100),
    progress,
    containers: z.array(z.never()),
  },
  'PUT /api/trace/wf1/heartbeat': { progress },
  'PUT /api/trace/wf1/complete': {
    workflow: workflow.extend({ ...ended, errorMessage: text(255).optional() }),
    metrics: z.array(z.looseObject({ process: text(255) })),
    progress,
  },
};

/** `interfere(call, response)` may answer in the server's place, and then returns something. */
export async function towerServer(interfere = (_call, _response): unknown => undefined) {
  const [calls, violations, tasks] = [[], [], new Map()];

  const accept = (call) => {
    const names = [...calls, call].map(({ name }) => name).join(' ');
    if (!/^create( begin( progress| heartbeat)*( complete)?)?$/.test(names))
      throw new Error(`out of order: ${names}`);
    if (call.headers['content-type'] !== 'application/json; charset=utf-8')
      throw new Error('not JSON');
    z.strictObject({ ...CALLS[call.route], instant: count }).parse(call.body);
    for (const given of call.body.tasks ?? []) {
      const known = tasks.get(given.taskId);
      if (known && known.hash !== given.hash) throw new Error(`${given.taskId} is used twice`);
      if (known && STATUSES.indexOf(known.status) > Math.min(2, STATUSES.indexOf(given.status)))
        throw new Error(`${given.taskId} went from ${known.status} to ${given.status}`);
      tasks.set(given.taskId, given);
    }
    calls.push(call);
  };

  const { url } = await listen((request, body, response) => {
    const { pathname, search } = new URL(request.url, url);
    const call = {
      name: pathname.split('/').at(-1),
      route: `${request.method} ${pathname}`,
      search,
      headers: request.headers,
      body: pathname.includes('/oauth/') ? new URLSearchParams(String(body)) : JSON.parse(body),
    };
    if (interfere(call, response)) return;
    try {
      accept(call);
      response.end(JSON.stringify({ workflowId: 'wf1' }));
    } catch (error) {
      violations.push(error.message);
      response.writeHead(400).end();
    }
  });
  return { endpoint: `${url}/api`, calls, violations, tasks };
}
