// Plugins with some of their powers changed, for the commands that only try a policy out.
import { answerSchema } from './admission.ts';
import type { Plugin } from './define.ts';
import type { Taps } from './events.ts';

/** The same plugin, with some of its hooks replaced. */
export function withTaps(plugin: Plugin, replace: (taps: Partial<Taps>) => Partial<Taps>): Plugin {
  return {
    ...plugin,
    async setup(context) {
      const taps = await plugin.setup(context);
      // The host reports a setup that returns no hooks.
      return taps && { ...taps, ...replace(taps) };
    },
  };
}

/** For asking what would run, and not when. The hook is still called, so that its mistakes show. */
export function neverDeferring(plugin: Plugin): Plugin {
  return withTaps(plugin, (taps) => {
    if (typeof taps.beforeAcquire !== 'function') return {};
    return {
      async beforeAcquire(attempt) {
        const answer = await taps.beforeAcquire!(attempt);
        const { defer, reason, ...rest } = answerSchema.safeParse(answer).data ?? {};
        if (defer === undefined) return answer;
        return Object.keys(rest).length > 0 ? rest : undefined;
      },
    };
  });
}

/** For a replay, which cannot know what a stop would have led to. */
export function neverStopping(plugin: Plugin): Plugin {
  return withTaps(plugin, (taps) => {
    if (typeof taps.onRunning !== 'function') return {};
    return { onRunning: (event) => taps.onRunning!(Object.freeze({ ...event, stop() {} })) };
  });
}
