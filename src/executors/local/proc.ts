// Reads Linux's /proc. A process can end at any moment, so every read may come back empty.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

export const HAS_PROC: boolean = process.platform === 'linux';

export interface Process {
  readonly pid: number;
  /** With its start time, so that a reused pid is another process. */
  readonly key: string;
  readonly parent: number;
  readonly session: number;
  /** Milliseconds, with those of the children that it has waited for. */
  readonly cpuTime: number;
}

/** /proc counts in hundredths of a second on every architecture that Node supports. */
const TICK = 10;

function read(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

export function listPids(): number[] {
  return readdirSync('/proc').map(Number).filter(Number.isInteger);
}

export function processOf(pid: number): Process | undefined {
  const stat = read(pid, 'stat');
  if (stat === '') return undefined;
  // The name may hold spaces, so count from its end. Fields are numbered as in proc(5).
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const field = (number: number): number => Number(fields[number - 3]);
  const cpuTime = (field(14) + field(15) + field(16) + field(17)) * TICK;
  return { pid, key: `${pid}@${field(22)}`, parent: field(4), session: field(6), cpuTime };
}

function bytesOf(text: string, name: string): number | undefined {
  const found = new RegExp(`^${name}:\\s+(\\d+) kB`, 'm').exec(text);
  return found ? Number(found[1]) * 1024 : undefined;
}

/** Its resident bytes now, and the most that it ever had. */
export function residentOf(pid: number): { now: number; peak: number } {
  const status = read(pid, 'status');
  return { now: bytesOf(status, 'VmRSS') ?? 0, peak: bytesOf(status, 'VmHWM') ?? 0 };
}

/** Its resident bytes, with each shared page divided among its sharers. This is slow to read. */
export function proportionalOf(pid: number): number {
  return bytesOf(read(pid, 'smaps_rollup'), 'Pss') ?? residentOf(pid).now;
}

export function variableOf(pid: number, name: string): string | undefined {
  const entries = read(pid, 'environ').split('\0');
  return entries.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1);
}

/** The processes that were started with a variable at this value. Only Linux can tell. */
export function markedWith(name: string, value: string): number[] {
  return HAS_PROC ? listPids().filter((pid) => variableOf(pid, name) === value) : [];
}

/** Empty if the process has ended. */
export function commandLineOf(pid: number): string {
  return HAS_PROC ? read(pid, 'cmdline') : ps(pid, 'args');
}

/** Tells a process from all others that this machine gives the same id. Empty if it has ended. */
export function birthOf(pid: number): string {
  if (!HAS_PROC) return ps(pid, 'lstart');
  const key = commandLineOf(pid) && processOf(pid)?.key;
  return key ? `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()} ${key}` : '';
}

function ps(pid: number, field: string): string {
  const env = { PATH: process.env.PATH, TZ: 'UTC' };
  return spawnSync('ps', ['-ww', '-o', `${field}=`, '-p', `${pid}`], {
    encoding: 'utf8',
    env,
  }).stdout.trim();
}
