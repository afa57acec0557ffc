import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, statfsSync } from 'node:fs';
import { arch, availableParallelism, hostname, machine, platform, totalmem } from 'node:os';
import type { ClusterDescription, VertexDescription } from '../../formats/description.ts';
import { MB } from '../../model/units.ts';
import { inheritedDevices } from './devices.ts';

/** Describes this machine as a cluster of one node, within the limits of its container. */
export function discoverMachine(): ClusterDescription {
  const target = arch() === 'x64' ? 'amd64' : arch();
  const { bavail, bsize } = statfsSync('.');
  const node = {
    type: 'node',
    names: hostname().replace(/[[\],/\s]/g, '-'),
    attributes: {
      'cpu.target': [...new Set([target, machine()])],
      platform: target,
      os: platform(),
    },
    with: [
      { type: 'core', count: Math.min(availableParallelism(), cpuQuota()) },
      { type: 'memory', size: Math.min(totalmem(), process.constrainedMemory() || Infinity) },
      { type: 'disk', size: Math.max(bavail * bsize, MB) },
      ...discoverGpus(),
    ],
  };
  return { resources: [node] };
}

/** A container's share of cpu time, in whole cpus, from cgroups version 2 or 1. */
function cpuQuota(): number {
  const files = ['cpu.max', 'cpu/cpu.cfs_quota_us', 'cpu/cpu.cfs_period_us'].map(
    (name) => `/sys/fs/cgroup/${name}`,
  );
  const text = files
    .filter(existsSync)
    .map((file) => readFileSync(file, 'utf8'))
    .join(' ');
  const [quota = NaN, period = NaN] = text.trim().split(/\s+/).map(Number);
  return quota > 0 ? Math.max(1, Math.floor(quota / period)) : Infinity;
}

function discoverGpus(): VertexDescription[] {
  const query = ['--query-gpu=index,uuid,memory.total,name', '--format=csv,noheader,nounits'];
  const { status, stdout } = spawnSync('nvidia-smi', query, { encoding: 'utf8', timeout: 30_000 });
  const lines = status === 0 ? stdout.trim().split('\n').filter(Boolean) : [];
  const found = lines.map((line) => line.split(',').map((cell) => cell.trim()));

  // An inherited device is an index, or the start of a UUID. A MIG slice is in no list.
  const visible = inheritedDevices()?.map((device) =>
    found.find(([index, uuid]) => index === device || uuid?.startsWith(device)),
  );
  return (visible ?? found).map((gpu) => {
    const [, , mebibytes, name] = gpu ?? [];
    const short = name?.match(/\b[a-z]{1,2}\d{1,4}[a-z]?\b/i)?.[0].toLowerCase();
    const attributes = {
      'gpu.vendor': 'nvidia',
      ...(name && { model: short ? [short, name] : name }),
      ...(Number(mebibytes) > 0 && { memory: `${mebibytes} MB` }),
    };
    return { type: 'gpu', attributes };
  });
}
