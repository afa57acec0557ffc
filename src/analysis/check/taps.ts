import type { Plugin } from '../../plugin/define.ts';
import type { Taps } from '../../plugin/events.ts';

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
