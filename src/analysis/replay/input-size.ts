// Finds the plugins that look for a task's `inputSize`, where a trace has none to give them.
import type { Attempt } from '../../model/attempt.ts';
import type { Plugin } from '../../plugin/define.ts';

/** Watching has a cost, so it ends for a process after so many of its first attempts. */
const WATCHED_ATTEMPTS = 20;

/** The same plugin, which calls `onRead` when its `beforeSubmit` reads `task.inputSize`. */
export function watchingInputSize(plugin: Plugin, onRead: () => void): Plugin {
  const watched = (attempt: Attempt): Attempt => {
    const task = Object.defineProperty({ ...attempt.task }, 'inputSize', { get: onRead });
    return Object.freeze({ ...attempt, task: Object.freeze(task) });
  };
  return {
    ...plugin,
    async setup(context) {
      const taps = await plugin.setup(context);
      if (typeof taps?.beforeSubmit !== 'function') return taps;
      const counts = new Map<string, number>();
      const beforeSubmit: typeof taps.beforeSubmit = (attempt) => {
        const count = counts.get(attempt.task.name) ?? 0;
        if (count >= WATCHED_ATTEMPTS && attempt.number === 1) return taps.beforeSubmit!(attempt);
        counts.set(attempt.task.name, count + 1);
        return taps.beforeSubmit!(watched(attempt));
      };
      return { ...taps, beforeSubmit };
    },
  };
}
