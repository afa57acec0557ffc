// An SDK of the plugin's own, for a process that has set up none.
import type { TracerProvider } from '@opentelemetry/api';
import type { ReadableSpan, SpanExporter } from '@opentelemetry/sdk-trace-base';
import { createDelivery, importPeers, type PluginContext } from 'allot';

/** The latest that run on Node 20. */
export const OTEL_PACKAGES = [
  '@opentelemetry/api@1',
  '@opentelemetry/sdk-trace-base@2',
  '@opentelemetry/resources@2',
  '@opentelemetry/exporter-trace-otlp-proto@0.223',
];

export interface OwnSdk {
  readonly provider: TracerProvider;
  /** Hands the spans that have ended to the delivery. */
  forward(): Promise<void> | undefined;
  close(): Promise<void>;
}

const EXPORTERS = ['otlp', 'console'];
/** By OTLP's specification. */
const RETRYABLE = [429, 502, 503, 504];

/** Those that the environment asks for, of the ones that this plugin has. */
export function chooseExporters(warn: PluginContext['warn']): string[] {
  const { OTEL_SDK_DISABLED: disabled, OTEL_TRACES_EXPORTER: list = '' } = process.env;
  const names = list.toLowerCase().match(/[^\s,]+/g) ?? ['otlp'];
  if (disabled?.toLowerCase() === 'true' || names.some((name) => name === 'none')) return [];
  for (const name of names.filter((one) => !EXPORTERS.includes(one)))
    warn(`nothing is sent to ${name}. OTEL_TRACES_EXPORTER may name otlp, console or none.`);
  return names.filter((name) => EXPORTERS.includes(name));
}

/** The SDK's own batching drops spans without a word, so allot's delivery takes its place. */
export async function startSdk(
  exporters: readonly string[],
  flushTimeout: number | undefined,
  context: PluginContext,
): Promise<OwnSdk> {
  const isSent = exporters.includes('otlp');
  const { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: own, OTEL_EXPORTER_OTLP_PROTOCOL: all } = process.env;
  const protocol = own || all || 'http/protobuf';
  if (isSent && protocol !== 'http/protobuf') {
    const fix =
      "Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to that, and use the collector's HTTP port.";
    throw new Error(`cannot export by ${protocol}, only by http/protobuf. ${fix}`);
  }
  const [{ BasicTracerProvider, ConsoleSpanExporter }, resources, { OTLPTraceExporter }] =
    await importPeers(
      () =>
        Promise.all([
          import('@opentelemetry/sdk-trace-base'),
          import('@opentelemetry/resources'),
          import('@opentelemetry/exporter-trace-otlp-proto'),
        ]),
      ...OTEL_PACKAGES,
    );

  const exporter = new OTLPTraceExporter();
  const printer = exporters.includes('console') ? new ConsoleSpanExporter() : undefined;
  let rejected = 0;
  onPartialSuccess(exporter, ({ rejectedSpans = 0, errorMessage }) => {
    rejected += Number(rejectedSpans);
    if (errorMessage)
      context.warn(`the collector says: ${errorMessage.replace(/\s+/g, ' ').slice(0, 300)}`);
  });
  const delivery = createDelivery<ReadableSpan>(
    {
      send: (spans) => send(exporter, [...spans]),
      batchSize: 512,
      retryOn: RETRYABLE,
      flushTimeout,
    },
    context,
  );
  const ended: ReadableSpan[] = [];
  const provider = new BasicTracerProvider({
    resource: resources
      .defaultResource()
      .merge(resources.resourceFromAttributes({ 'service.name': 'allot' }))
      .merge(resources.detectResources({ detectors: [resources.envDetector] })),
    spanProcessors: [
      {
        onEnd(span) {
          printer?.export([span], () => {});
          if (isSent) ended.push(span);
        },
        onStart() {},
        async forceFlush() {},
        async shutdown() {},
      },
    ],
  });
  const forward = (): Promise<void> | undefined =>
    ended
      .splice(0)
      .map((span) => delivery.add(span))
      .at(-1);
  return {
    provider,
    forward,
    async close() {
      await forward();
      await delivery.close().finally(() => void exporter.shutdown());
      if (rejected > 0) throw new Error(`the collector rejected ${rejected} of the spans.`);
    },
  };
}

interface PartialSuccess {
  readonly rejectedSpans?: number;
  readonly errorMessage?: string;
}

/**
 * The exporter calls a partial success a success, and tells only the logger that the whole process
 * shares. It has no option for this, so its own handler of answers is replaced.
 */
function onPartialSuccess(
  exporter: SpanExporter,
  listener: (partial: PartialSuccess) => void,
): void {
  const handleResponse = (response?: { partialSuccess?: PartialSuccess }): void =>
    listener(response?.partialSuccess ?? {});
  Object.assign(Reflect.get(exporter, '_delegate') ?? {}, { _responseHandler: { handleResponse } });
}

/** The exporter gives a refusal's HTTP status as the `code` of its error. */
function send(exporter: SpanExporter, spans: ReadableSpan[]): Promise<Response | void> {
  return new Promise((resolve, reject) => {
    exporter.export(spans, ({ error }) => {
      const status = (error as { code?: unknown } | undefined)?.code;
      if (typeof status === 'number') resolve(new Response(null, { status }));
      else if (error) reject(error);
      else resolve();
    });
  });
}
