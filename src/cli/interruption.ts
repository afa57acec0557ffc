import type { Plugin } from '../host/plugin.ts';

/**
 * Turns signals, and errors that nothing caught, into an orderly end of the run. The plugin arms it,
 * so that until tasks can start, Ctrl-C ends the process as usual.
 */
export function watchForInterruption(warn: (message: string) => void): {
  plugin: Plugin;
  signal: AbortSignal;
} {
  const controller = new AbortController();
  const onStart = (): void => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
      process.on(signal, () => controller.abort());
    process.on('uncaughtException', (error: unknown) => {
      const where = error instanceof Error ? error.stack : error;
      warn(`stopping on an error outside any hook. A plugin may lack an await.\n${String(where)}`);
      controller.abort();
    });
  };
  return {
    plugin: { name: 'interruption', setup: () => ({ onStart }) },
    signal: controller.signal,
  };
}
