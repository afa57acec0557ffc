import { statfsSync } from 'node:fs';
import { arch, availableParallelism, hostname, machine, platform, totalmem } from 'node:os';
import type { ClusterDescription, VertexDescription } from '../../cluster/api.ts';
import { MB } from '../../model/units.ts';
import { readCgroupLimits } from './cgroups.ts';
import { inheritedDevices, listDevices } from './devices.ts';

/** Describes this machine as a cluster of one node, within the limits of its container or job. */
export function discoverMachine(): ClusterDescription {
  const target = arch() === 'x64' ? 'amd64' : arch();
  const { bavail, bsize } = statfsSync('.');
  const limits = readCgroupLimits();
  const node = {
    type: 'node',
    names: hostname().replace(/[[\],/\s]/g, '-'),
    attributes: {
      'cpu.target': [...new Set([target, machine()])],
      platform: target,
      os: platform(),
    },
    with: [
      { type: 'core', count: Math.min(availableParallelism(), limits.cpus) },
      {
        type: 'memory',
        size: Math.min(totalmem(), limits.memory, process.constrainedMemory() || Infinity),
      },
      { type: 'disk', size: Math.max(bavail * bsize, MB) },
      ...discoverGpus(),
    ],
  };
  return { resources: [node] };
}

function discoverGpus(): VertexDescription[] {
  const found = listDevices();
  // An inherited device is an index, or the start of a UUID.
  const visible = inheritedDevices()?.map((device) =>
    found.find(({ id, uuid }) => id === device || uuid.startsWith(device)),
  );
  return (visible ?? found).map((gpu) => {
    const { mebibytes, model: name } = gpu ?? {};
    const short = name?.match(/\b[a-z]{1,2}\d{1,4}[a-z]?\b/i)?.[0].toLowerCase();
    const attributes = {
      'gpu.vendor': 'nvidia',
      ...(name && { model: short ? [short, name] : name }),
      ...(Number(mebibytes) > 0 && { memory: `${mebibytes} MB` }),
    };
    return { type: 'gpu', attributes };
  });
}
