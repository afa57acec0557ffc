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

export interface Otlp {
  readonly provider: TracerProvider;
  /** Hands the spans that have ended to the delivery. */
  forward(): Promise<void> | undefined;
  close(): Promise<void>;
}

export function isOtlpWanted(): boolean {
  const { env } = process;
  return env.OTEL_SDK_DISABLED?.toLowerCase() !== 'true' && env.OTEL_TRACES_EXPORTER !== 'none';
}

/** The SDK's own batching drops spans without a word, so allot's delivery takes its place. */
export async function startOtlp(
  flushTimeout: number | undefined,
  context: PluginContext,
): Promise<Otlp> {
  const { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: own, OTEL_EXPORTER_OTLP_PROTOCOL: all } = process.env;
  const protocol = own || all || 'http/protobuf';
  if (protocol !== 'http/protobuf') {
    const fix =
      "Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to that, and use the collector's HTTP port.";
    throw new Error(`cannot export by ${protocol}, only by http/protobuf. ${fix}`);
  }
  const [{ BasicTracerProvider }, resources, { OTLPTraceExporter }] = await importPeers(
    () =>
      Promise.all([
        import('@opentelemetry/sdk-trace-base'),
        import('@opentelemetry/resources'),
        import('@opentelemetry/exporter-trace-otlp-proto'),
      ]),
    ...OTEL_PACKAGES,
  );

  const exporter = new OTLPTraceExporter();
  const delivery = createDelivery<ReadableSpan>(
    { send: (spans) => send(exporter, [...spans]), batchSize: 512, flushTimeout },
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
        onEnd: (span) => ended.push(span),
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
    },
  };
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
