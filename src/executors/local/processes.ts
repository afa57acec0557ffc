import { orUndefined } from '../../lib/or-undefined.ts';
import { procTable } from './proc.ts';
import type { ProcessTable } from './process-table.ts';
import { psTable } from './ps.ts';

export const HAS_PROC: boolean = process.platform === 'linux';

export const processes: ProcessTable = HAS_PROC ? procTable : psTable;

/** The processes that were started with a variable at this value. Only Linux can tell. */
export function markedWith(name: string, value: string): number[] {
  if (!HAS_PROC) return [];
  return processes.list().filter((pid) => processes.variableOf(pid, name).value === value);
}

/** False if there is no such process. The signal 0 only asks. */
export function send(pid: number, signal: NodeJS.Signals | 0): boolean {
  return orUndefined(() => process.kill(pid, signal)) ?? false;
}
