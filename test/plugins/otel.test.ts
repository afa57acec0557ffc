import { AsyncLocalStorage } from 'node:async_hooks';
import { context, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { createHost } from 'allot';
import otel from 'allot/plugins/otel';
import tower from 'allot/plugins/tower';
import { afterEach, expect, test, vi } from 'vitest';
import { listen } from './endpoint.ts';
import { otlpServer } from './otlp-server.ts';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  trace.disable();
  context.disable();
});

async function traced(url, options = {}, tasks = 1) {
  vi.stubEnv('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT', `${url}/v1/traces`);
  const warnings = [];
  const host = await createHost({
    name: 'demo',
    plugins: [tower(), otel(options)],
    warn: (message) => warnings.push(message),
  });
  const task = { name: 'train', tag: 's1', resources: { accelerator: { count: 2, type: 'a100' } } };
  const results = [];
  for (let i = 0; i < tasks; i++) {
    const execute = ({ number }) => ({ exitCode: number > 1 ? 0 : 137, usage: { peakRss: 5e8 } });
    results.push(await host.run(task, execute));
  }
  await host.close({ status: 'completed' });
  return { warnings, attempts: results[0].attempts };
}

test('OTLP carries a span for the run, the task and each attempt, under the right parents', async () => {
  const { url, spans, headers } = await otlpServer();
  vi.stubEnv('OTEL_SERVICE_NAME', 'pipeline');
  vi.stubEnv('OTEL_RESOURCE_ATTRIBUTES', 'site=north');
  vi.stubEnv('OTEL_EXPORTER_OTLP_HEADERS', 'x-team=genomics');
  const { attempts, warnings } = await traced(url);

  const [first, second, task, run] = spans;
  const nameOf = (id) => spans.find(({ spanId }) => spanId === id)?.name;
  expect(spans.map(({ name, parentSpanId }) => [name, nameOf(parentSpanId)])).toEqual([
    ['attempt train', 'task train'],
    ['attempt train', 'task train'],
    ['task train', 'run demo'],
    ['run demo', undefined],
  ]);
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1);
  expect(first).toMatchObject({
    resource: { 'service.name': 'pipeline', site: 'north' },
    start: attempts[0].submit,
    end: attempts[0].complete,
    status: { code: 2, message: 'out-of-memory' },
    attributes: {
      'allot.task.name': 'train (s1)',
      'allot.cause': 'out-of-memory',
      'allot.exit': 137,
      'allot.error_action': 'RETRY',
      'allot.request.memory': attempts[0].memory,
      'allot.request.accelerator': 2,
      'allot.request.accelerator_type': 'a100',
      'allot.usage.peak_rss': 5e8,
    },
  });
  expect(second.events).toContainEqual({
    name: 'allot.reason',
    attributes: attempts[1].reasons.find(({ field }) => field === 'memory'),
  });
  expect(task).toMatchObject({ start: first.start, end: second.end });
  expect(task.attributes).toMatchObject({ 'allot.task.attempts': 2, 'allot.status': 'COMPLETED' });
  expect(run.attributes['allot.run.status']).toBe('completed');
  expect([headers[0]['x-team'], warnings]).toEqual(['genomics', []]);
});

test("a burst that would overflow the SDK's own queue arrives whole", async () => {
  const { url, spans } = await otlpServer();
  await traced(url, {}, 1000);
  expect(spans).toHaveLength(3001);
});

test.each(['registered', 'given'])(
  "an application's %s provider gets the spans, under its active one, and nothing is exported",
  async (how) => {
    const { url, spans } = await otlpServer();
    const exporter = new InMemorySpanExporter();
    const provider = new BasicTracerProvider({
      spanProcessors: [new SimpleSpanProcessor(exporter)],
    });
    if (how === 'registered') trace.setGlobalTracerProvider(provider);
    const active = new AsyncLocalStorage();
    context.setGlobalContextManager({
      active: () => active.getStore() ?? ROOT_CONTEXT,
      disable() {},
      with: (given, work) => active.run(given, work),
    });
    const request = provider.getTracer('app').startSpan('request');
    await context.with(trace.setSpan(ROOT_CONTEXT, request), () =>
      traced(url, how === 'given' ? { tracerProvider: provider } : {}),
    );
    const finished = exporter.getFinishedSpans();
    expect([finished.length, spans]).toEqual([4, []]);
    expect(finished.at(-1).parentSpanContext).toEqual(request.spanContext());
  },
);

test('refused credentials give one warning, and are tried once', async () => {
  let tries = 0;
  const { url } = await listen((_, __, response) => ++tries && response.writeHead(403).end());
  expect([(await traced(url)).warnings, tries]).toEqual([
    [expect.stringContaining('refused the credentials'), expect.stringContaining('4 of 4 records')],
    1,
  ]);
});

test('close does not wait for a collector that hangs', async () => {
  const { url } = await listen(() => {});
  expect((await traced(url, { flushTimeout: 200 })).warnings).toEqual([
    expect.stringContaining('4 of 4 records did not arrive (it did not answer)'),
  ]);
});

test('it can be turned off, and refuses a protocol that it lacks', async () => {
  const { url, spans } = await otlpServer();
  vi.stubEnv('OTEL_EXPORTER_OTLP_PROTOCOL', 'grpc');
  await expect(traced(url)).rejects.toThrow('cannot export by grpc');
  vi.stubEnv('OTEL_SDK_DISABLED', 'true');
  await traced(url);
  expect(spans).toEqual([]);
});

test('spans that the collector rejects in a partial success are reported, and not sent again', async () => {
  let tries = 0;
  // partial_success { rejected_spans: 3, error_message: "too old" }
  const answer = Buffer.from('\x0a\x0b\x08\x03\x12\x07too old');
  const { url } = await listen((_, __, response) => ++tries && response.end(answer));
  expect([(await traced(url)).warnings, tries]).toEqual([
    [expect.stringContaining('says: too old'), expect.stringContaining('rejected 3 of the spans')],
    1,
  ]);
});

test.each([
  ...[408, 500, 501].map((status) => [status, 1]),
  ...[429, 502, 503, 504].map((status) => [status, 2]),
])('a batch that first gets %d is sent %d times', async (status, wanted) => {
  let tries = 0;
  const { url } = await listen((_, __, response) =>
    response.writeHead(++tries === 1 ? status : 200, { 'retry-after': '0' }).end(),
  );
  const { warnings } = await traced(url);
  expect([tries, warnings.join().includes(`HTTP ${status}`)]).toEqual([wanted, wanted === 1]);
});

test.each([
  ['', 4, 0, 0],
  ['None', 0, 0, 0],
  ['console', 0, 4, 0],
  ['otlp, console', 4, 4, 0],
  ['zipkin', 0, 0, 1],
  ['zipkin,otlp', 4, 0, 1],
])(
  'OTEL_TRACES_EXPORTER=%s sends %d spans, prints %d and warns %d times',
  async (names, ...counts) => {
    const { url, spans } = await otlpServer();
    const printed = vi.spyOn(console, 'dir').mockImplementation(() => {});
    vi.stubEnv('OTEL_TRACES_EXPORTER', names);
    const { warnings } = await traced(url);
    expect([spans.length, printed.mock.calls.length, warnings.length]).toEqual(counts);
  },
);
