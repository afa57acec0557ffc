import { definePlugin, type TraceRecord } from 'allot';
import { z } from 'zod';

const HOUR = 3_600_000;

/**
 * Keeps each team, which is a label, within so many cpu-hours. An attempt is charged for its whole
 * time limit when it starts, so tasks that run at once cannot overspend, and is refunded when it ends.
 */
export default definePlugin({
  name: 'team-budget',
  options: z.object({ cpuHours: z.record(z.string(), z.number().min(0)) }),
  setup({ cpuHours }, { history }) {
    const left = new Map(Object.entries(cpuHours).map(([team, hours]) => [team, hours * HOUR]));
    const charged = new Map<string, number>();
    const teamOf = (labels: readonly string[] = []) => labels.find((label) => left.has(label));

    function settle({ id, labels, cpus = 1, realtime = 0 }: TraceRecord) {
      const team = teamOf(labels);
      if (team) left.set(team, left.get(team)! + (charged.get(id) ?? 0) - cpus * realtime);
      charged.delete(id);
    }
    history.forEach(settle);

    return {
      beforeStart({ id, task, resources: { cpus = 1, time } }) {
        const team = teamOf(task.labels);
        if (!team) return;
        // `ignore` lets the other teams' tasks in the same workflow go on.
        if (!time) return { reject: `tasks of ${team} need a time limit`, action: 'ignore' };
        if (cpus * time > left.get(team)!)
          return { reject: `${team} is out of cpu-hours`, action: 'ignore' };
        charged.set(id, cpus * time);
        left.set(team, left.get(team)! - cpus * time);
      },
      onTrace: settle,
    };
  },
});
