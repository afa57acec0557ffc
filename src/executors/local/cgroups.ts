// The limits that Linux's control groups put on this process, in version 2 or 1.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

function numbersIn(file: string): number[] {
  return existsSync(file) ? readFileSync(file, 'utf8').trim().split(' ').map(Number) : [];
}

/**
 * The tightest limits on this process's groups and on all above them: Slurm limits a job and systemd a
 * slice, and the process is in a group below that. No limit is `Infinity`. `root` is the file system's.
 */
export function readCgroupLimits(root = '/'): { cpus: number; memory: number } {
  const limits = { cpus: Infinity, memory: Infinity };
  const own = join(root, 'proc/self/cgroup');
  const groups = existsSync(own) ? readFileSync(own, 'utf8') : '';
  for (const [, controllers = '', path] of groups.matchAll(/^\d+:([^:]*):(\/.*)$/gm)) {
    // Version 2 names no controller. In a container, the upper part of the path may not be mounted.
    const mount = join(root, 'sys/fs/cgroup', controllers);
    for (let group = join(mount, path!); group.startsWith(mount); group = dirname(group)) {
      const read = (...files: string[]): number[] =>
        files.flatMap((file) => numbersIn(join(group, file)));
      const [memory = NaN] = read('memory.max', 'memory.limit_in_bytes');
      const [quota = NaN, period = NaN] = read('cpu.max', 'cpu.cfs_quota_us', 'cpu.cfs_period_us');
      if (memory > 0) limits.memory = Math.min(limits.memory, memory);
      if (quota > 0) limits.cpus = Math.min(limits.cpus, Math.max(1, Math.floor(quota / period)));
    }
  }
  return limits;
}
