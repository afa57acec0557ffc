import { readFileSync, statSync } from 'node:fs';
import type { Cluster } from '../cluster/api.ts';
import { createCluster } from '../formats/cluster.ts';
import { invalid, unreadable } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { formatSize } from '../model/units.ts';

export function readText(file: string): string {
  try {
    if (statSync(file).size <= LIMITS.fileBytes) return readFileSync(file, 'utf8');
  } catch (error) {
    throw unreadable(file, error);
  }
  throw invalid(`this is larger than the limit of ${formatSize(LIMITS.fileBytes)}.`, { file });
}

export function loadCluster(file: string): Cluster {
  return createCluster(readText(file), { file });
}

export function refuseNextflowConfig(file: string): void {
  if (/(?<!\ballot)\.config$/.test(file))
    throw invalid('this looks like a Nextflow config. Give it with --nextflow-config.', { file });
}
