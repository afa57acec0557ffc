// Reads Linux's /proc. A process can end at any moment, so every read may come back empty.
import { readdirSync, readFileSync } from 'node:fs';
import { orUndefined } from '../../lib/or-undefined.ts';
import type { Process, ProcessTable } from './process-table.ts';

/** /proc counts in hundredths of a second on every architecture that Node supports. */
const TICK = 10;

/** Undefined if the process has gone, or is another user's. */
function read(pid: number, file: string): string | undefined {
  return orUndefined(() => readFileSync(`/proc/${pid}/${file}`, 'utf8'));
}

/** The fields of `stat`, by their numbers in proc(5). */
function statOf(pid: number): ((field: number) => string) | undefined {
  const stat = read(pid, 'stat');
  if (!stat) return undefined;
  // The name may hold spaces, so count from its end.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return (field) => fields[field - 3]!;
}

function processOf(pid: number): Process | undefined {
  const field = statOf(pid);
  if (!field) return undefined;
  return {
    pid,
    key: `${pid}@${field(22)}`,
    parent: Number(field(4)),
    session: Number(field(6)),
    cpuTime: [14, 15, 16, 17].reduce((sum, at) => sum + Number(field(at)), 0) * TICK,
    // A process also shows as a zombie when only its first thread has ended.
    hasEnded: field(3) === 'Z' && field(20) === '1',
  };
}

function bytesOf(text: string, name: string): number | undefined {
  const found = new RegExp(`^${name}:\\s+(\\d+) kB`, 'm').exec(text);
  return found ? Number(found[1]) * 1024 : undefined;
}

function memoryOf(pid: number): { held: number; mapped: number; mostResident: number } {
  const status = read(pid, 'status') ?? '';
  const mapped = bytesOf(status, 'RssFile') ?? 0;
  const held = (bytesOf(status, 'VmRSS') ?? 0) - mapped;
  return { held, mapped, mostResident: bytesOf(status, 'VmHWM') ?? 0 };
}

export const procTable: ProcessTable = {
  list: () => readdirSync('/proc').map(Number).filter(Number.isInteger),
  processOf,
  memoryOf,

  shareOf(pid) {
    const rollup = read(pid, 'smaps_rollup') ?? '';
    const [all = Infinity, mapped] = [bytesOf(rollup, 'Pss'), bytesOf(rollup, 'Pss_File')];
    // Older kernels do not say how much of the share is of files.
    return mapped === undefined ? Math.min(all, memoryOf(pid).held) : all - mapped;
  },

  variableOf(pid, name) {
    let environ = read(pid, 'environ');
    if (environ === '') {
      const field = statOf(pid);
      const hasMemory = field && field(23) !== '0';
      // In the middle of an `exec`, the new program has memory but no environment yet.
      if (hasMemory && field(51) === '0') return { isKnown: false };
      environ = hasMemory ? read(pid, 'environ') : '';
    }
    const entry = environ?.split('\0').find((one) => one.startsWith(`${name}=`));
    return { isKnown: true, value: entry?.slice(name.length + 1) };
  },

  commandLineOf: (pid) => read(pid, 'cmdline') ?? '',

  birthOf(pid) {
    const key = read(pid, 'cmdline') && processOf(pid)?.key;
    return key ? `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()} ${key}` : '';
  },
};
