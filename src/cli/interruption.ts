import type { Plugin } from '../plugin/define.ts';

/** A signal that comes so long after the first ends the process at once. npm passes one Ctrl-C on twice. */
const FORCE_EXIT_AFTER = 3000;

/**
 * Turns signals, and errors that nothing caught, into an orderly end of the run. The plugin arms it,
 * so that until tasks can start, Ctrl-C ends the process as usual.
 */
export function watchForInterruption(
  warn: (message: string) => void,
  signals: readonly NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP'],
): {
  plugin: Plugin;
  signal: AbortSignal;
} {
  const controller = new AbortController();
  let first: number | undefined;
  const interrupt = (): void => {
    if (Date.now() - (first ??= Date.now()) > FORCE_EXIT_AFTER) process.exit(1);
    controller.abort();
  };
  const onStart = (): void => {
    for (const signal of signals) process.on(signal, interrupt);
    process.on('uncaughtException', (error: unknown) => {
      const where = error instanceof Error ? error.stack : error;
      warn(`stopping on an error outside any hook. A plugin may lack an await.\n${String(where)}`);
      controller.abort();
    });
  };
  return {
    plugin: { name: 'allot:interruption', setup: () => ({ onStart }) },
    signal: controller.signal,
  };
}
