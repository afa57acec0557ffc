import { readFileSync, statSync } from 'node:fs';
import type { Cluster } from '../cluster/api.ts';
import { createCluster } from '../formats/cluster.ts';
import { invalid, messageOf } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { formatSize } from '../model/units.ts';

const PROBLEMS: Record<string, string> = {
  ENOENT: 'there is no such file.',
  EISDIR: 'this is a folder. Name a file.',
  EACCES: 'you may not read this file.',
};

export function readText(file: string): string {
  try {
    if (statSync(file).size <= LIMITS.fileBytes) return readFileSync(file, 'utf8');
  } catch (error) {
    throw unreadable(file, error);
  }
  throw invalid(`this is larger than the limit of ${formatSize(LIMITS.fileBytes)}.`, { file });
}

/** Words the system's refusal to read a file. */
export function unreadable(file: string, error: unknown): Error {
  const problem = PROBLEMS[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
  return invalid(problem, { file });
}

export function loadCluster(file: string): Cluster {
  return createCluster(readText(file), { file });
}

export function refuseNextflowConfig(file: string): void {
  if (/(?<!\ballot)\.config$/.test(file))
    throw invalid('this looks like a Nextflow config. Give it with --nextflow-config.', { file });
}
