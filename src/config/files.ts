import { readFileSync } from 'node:fs';
import type { Cluster } from '../cluster/cluster.ts';
import { createCluster } from '../formats/cluster.ts';
import { invalid, messageOf } from '../model/errors.ts';

const PROBLEMS: Record<string, string> = {
  ENOENT: 'there is no such file.',
  EISDIR: 'this is a folder. Name a file.',
  EACCES: 'you may not read this file.',
};

export function readText(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw unreadable(file, error);
  }
}

/** Words the system's refusal to read a file. */
export function unreadable(file: string, error: unknown): Error {
  const problem = PROBLEMS[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
  return invalid(problem, { file });
}

export function loadCluster(file: string): Cluster {
  return createCluster(readText(file), { file });
}
