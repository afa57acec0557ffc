import type { TracerProvider } from '@opentelemetry/api';
import { definePlugin, duration, importPeers } from 'allot';
import { z } from 'zod';
import { chooseExporters, OTEL_PACKAGES, startSdk } from './otel/otlp.ts';
import { type Api, Spans } from './otel/spans.ts';

const providerSchema = z.custom<TracerProvider>(
  (given) => typeof (given as TracerProvider | null)?.getTracer === 'function',
  "must be one of OpenTelemetry's tracer providers.",
);

/** Makes an OpenTelemetry span of the run, of each task and of each attempt. */
export default definePlugin({
  name: 'otel',
  options: z.object({
    tracerProvider: providerSchema.optional(),
    flushTimeout: duration.optional(),
  }),
  async setup({ tracerProvider, flushTimeout }, context) {
    if (context.simulated) return {};
    const api = await importPeers(() => import('@opentelemetry/api'), ...OTEL_PACKAGES);
    const given = tracerProvider ?? registeredProvider(api);
    const exporters = given ? [] : chooseExporters(context.warn);
    const sdk = exporters.length > 0 ? await startSdk(exporters, flushTimeout, context) : undefined;
    const provider = given ?? sdk?.provider;
    if (!provider) return {};

    const spans = new Spans(api, provider.getTracer('allot'));
    return {
      onStart: (run) => spans.startRun(run),
      onTrace(record) {
        spans.add(record);
        return sdk?.forward();
      },
      onClose(summary) {
        spans.endRun(summary);
        return sdk?.close();
      },
    };
  },
});

/** The API always gives a proxy, which has a tracer only once the application has registered its SDK. */
function registeredProvider({ trace, ProxyTracerProvider }: Api): TracerProvider | undefined {
  const proxy = trace.getTracerProvider();
  return proxy instanceof ProxyTracerProvider && !proxy.getDelegateTracer('allot')
    ? undefined
    : proxy;
}
