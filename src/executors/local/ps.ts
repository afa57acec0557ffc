// Asks `ps`, where there is no /proc. It tells neither shared pages nor environments.
import { spawnSync } from 'node:child_process';
import type { Process, ProcessTable } from './process-table.ts';

const COLUMNS = ['pid', 'ppid', 'pgid', 'rss', 'time', 'state', 'lstart'];

let listed = new Map<number, Process & { resident: number }>();

function ps(columns: readonly string[], ...selection: string[]): string {
  const args = ['-ww', ...columns.flatMap((column) => ['-o', `${column}=`]), ...selection];
  const env = { PATH: process.env.PATH, TZ: 'UTC' };
  return spawnSync('ps', args, { encoding: 'utf8', env, maxBuffer: Infinity }).stdout?.trim() ?? '';
}

/** macOS writes `75:03.20`, and others `1-02:15:03`. */
function millisecondsIn(time: string): number {
  const [seconds = 0, minutes = 0, hours = 0, days = 0] = time.split(/[-:]/).map(Number).reverse();
  return Math.round(1000 * (seconds + 60 * (minutes + 60 * (hours + 24 * days))));
}

const residentOf = (pid: number): number => listed.get(pid)?.resident ?? 0;

export const psTable: ProcessTable = {
  list() {
    listed = new Map();
    for (const line of ps(COLUMNS, '-A').split('\n').filter(Boolean)) {
      const [pid, parent, group, kilobytes, time = '', state = '', ...start] = line
        .trim()
        .split(/\s+/);
      listed.set(Number(pid), {
        pid: Number(pid),
        key: `${pid}@${start.join(' ')}`,
        parent: Number(parent),
        session: Number(group),
        cpuTime: millisecondsIn(time),
        hasEnded: state.startsWith('Z'),
        resident: Number(kilobytes) * 1024,
      });
    }
    return [...listed.keys()];
  },
  processOf: (pid) => listed.get(pid),
  memoryOf: (pid) => ({ held: residentOf(pid), mapped: 0, mostResident: 0 }),
  shareOf: residentOf,
  variableOf: () => ({ isKnown: true }),
  commandLineOf: (pid) => ps(['args'], '-p', `${pid}`),
  birthOf: (pid) => ps(['lstart'], '-p', `${pid}`),
};
