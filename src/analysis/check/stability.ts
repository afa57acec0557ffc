import type { Attempt } from '../../model/attempt.ts';
import type { Plugin } from '../../plugin/define.ts';
import { withTaps } from '../../plugin/wrap.ts';

/** Enough to catch a coin toss all but once in two million times, over three retries. */
const ASKED = 8;
/** The first attempt is the same under every failure, so its askings add up. */
const FIRST_ASKED = 3;
const ATTEMPTS = 4;

/** The plugin, with its first attempts put to `beforeSubmit` many times. `tell` hears of an answer that changes. */
export function repeating(plugin: Plugin, tell: (number: number, message: string) => void): Plugin {
  return withTaps(plugin, (taps) => {
    if (!taps.beforeSubmit) return {};
    return {
      async beforeSubmit(attempt: Attempt) {
        const { number } = attempt;
        const first = await taps.beforeSubmit!(attempt);
        if (number > ATTEMPTS) return first;
        const said = JSON.stringify(first) ?? 'nothing';
        for (let asked = 1; asked < (number === 1 ? FIRST_ASKED : ASKED); asked++) {
          const again = JSON.stringify(await taps.beforeSubmit!(attempt)) ?? 'nothing';
          if (again === said) continue;
          tell(
            number,
            `plugin "${plugin.name}" answers attempt ${number} with ${said}, and then with ${again}. beforeSubmit must have no side effects and use no chance.`,
          );
          break;
        }
        return first;
      },
    };
  });
}
