// The methods of `allot serve --engine`.
import { invalid } from '../../model/errors.ts';
import { bindMethods } from '../protocol/bind.ts';
import { ENGINE_METHODS } from '../protocol/table.ts';
import { type Channel, serveLines } from '../server.ts';
import type { Params } from './messages.ts';
import { type EngineOptions, EngineRun, runClosed } from './run.ts';
import type { Totals } from './totals.ts';

/** What differs from one pipeline to the next, and so is known only at `start`. */
export interface EngineSetup {
  readonly options: EngineOptions;
  /** The names of the user's plugins. */
  readonly policy: readonly string[];
  /** The lines that the engine shows at its end. */
  readonly summarize: (totals: Totals) => string[];
}

export async function serveEngine(
  channel: Channel,
  setUp: (pipeline: Params<'start'>) => Promise<EngineSetup>,
): Promise<void> {
  let started: Promise<EngineSetup & { run: EngineRun }> | undefined;
  let closing: Promise<{ summary: string[] }> | undefined;

  const running = async (): Promise<EngineRun> => {
    if (closing) throw runClosed();
    if (!started) throw invalid('call start first.');
    return (await started).run;
  };
  const close = async ({ status }: Params<'close'>): Promise<{ summary: string[] }> => {
    const setup = await started?.catch(() => undefined);
    await setup?.run.close(status);
    return { summary: setup?.summarize(setup.run.totals) ?? [] };
  };

  const methods = bindMethods(ENGINE_METHODS, {
    start: async (pipeline) => {
      if (started) throw invalid('the run has started already.');
      const { policy, options } = await (started = setUp(pipeline).then(async (setup) => ({
        ...setup,
        run: await EngineRun.start(setup.options).catch(async (error: unknown) => {
          await setup.options.execution?.executor.close();
          throw error;
        }),
      })));
      const { name, files } = options.execution?.executor ?? {};
      return { policy, executor: name === undefined ? undefined : { name, files } };
    },
    size: async (params) => (await running()).size(params),
    resize: async (params) => (await running()).resize(params),
    discard: async (params) => (await running()).discard(params),
    submit: async (params) => (await running()).submit(params),
    watch: async (params) => (await running()).watch(params),
    execute: async (params) => (await running()).execute(params),
    nativeId: async (params) => (await running()).nativeId(params),
    verify: async (params) => (await running()).verify(params) ?? undefined,
    end: async (params) => (await running()).end(params),
    close: (params) => (closing ??= close(params)),
  });

  await serveLines(channel, () => ({
    methods,
    isClosed: () => closing !== undefined,
    // An engine that goes without a word has been killed.
    close: () => (closing ??= close({ status: 'cancelled' })),
  }));
}
