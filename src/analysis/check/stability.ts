import type { Plugin } from '../../plugin/define.ts';
import { simulate, type SimulatedTask, type SimulationOptions } from '../../simulation/simulate.ts';
import type { Finding } from './finding.ts';
import { withTaps } from './taps.ts';

/** Enough to catch a coin toss all but once in two million times, over the three retries. */
const ASKED = 8;
const ATTEMPTS = 4;

/** Puts each attempt to each `beforeSubmit` many times, and finds one that changes its answer. */
export async function findUnstable(
  tasks: readonly SimulatedTask[],
  options: SimulationOptions,
): Promise<Omit<Finding, 'subject'>[]> {
  let found: { taskId: string; number: number; message: string } | undefined;
  const repeating = (plugin: Plugin): Plugin =>
    withTaps(plugin, (taps) => {
      if (!taps.beforeSubmit) return {};
      return {
        async beforeSubmit(attempt) {
          const first = await taps.beforeSubmit!(attempt);
          const said = JSON.stringify(first) ?? 'nothing';
          for (let asked = 1; asked < ASKED && !found; asked++) {
            const again = JSON.stringify(await taps.beforeSubmit!(attempt)) ?? 'nothing';
            if (again === said) continue;
            const message = `plugin "${plugin.name}" answers attempt ${attempt.number} with ${said}, and then with ${again}. beforeSubmit must have no side effects and use no chance.`;
            found = { taskId: attempt.taskId, number: attempt.number, message };
          }
          return first;
        },
      };
    });

  const results = await simulate(tasks, {
    ...options,
    plugins: options.plugins?.map(repeating),
    maxAttempts: ATTEMPTS,
  });
  if (!found) return [];
  const { taskId, number, message } = found;
  const attempts = results
    .flatMap((result) => result.attempts)
    .filter((one) => one.taskId === taskId);
  return [{ kind: 'unstable', message, attempts: attempts.slice(0, number) }];
}
