import { definePlugin } from 'allot';
import { z } from 'zod';

const NOTHING = { spent: 0, held: {} as Record<string, number> };

/** Keeps each team, a label, within its cpu-hours. Attempts pay for their time limits in advance. */
export default definePlugin({
  name: 'team-budget',
  options: z.object({ cpuHours: z.record(z.string(), z.number().min(0)) }),
  setup({ cpuHours }, { store }) {
    const teamOf = (labels?: readonly string[]) => labels?.find((l) => Object.hasOwn(cpuHours, l));
    const settle = (team: string | undefined, id: string, used = 0) =>
      team &&
      store.update<typeof NOTHING>(team, ({ spent, held: { [id]: paid, ...held } } = NOTHING) => {
        return { spent: paid ? spent - paid + used : spent, held };
      });
    return {
      async beforeAcquire({ id, task, resources: { cpus = 1, time } }) {
        const team = teamOf(task.labels);
        if (!team) return;
        if (!time) return { reject: `tasks of ${team} need a time limit`, action: 'ignore' };
        const books = await store.update<typeof NOTHING>(team, ({ spent, held } = NOTHING) =>
          id in held || spent + cpus * time > cpuHours[team]! * 3_600_000
            ? { spent, held }
            : { spent: spent + cpus * time, held: { ...held, [id]: cpus * time } },
        );
        if (!(id in books.held)) return { reject: `${team} is out of cpu-hours`, action: 'ignore' };
        return { release: ({ started }) => started || settle(team, id) };
      },
      // This hears of an attempt that was adopted after a restart, too.
      onTrace: (end) => settle(teamOf(end.labels), end.id, (end.cpus ?? 1) * (end.realtime ?? 0)),
    };
  },
});
