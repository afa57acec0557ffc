import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Cluster } from '../cluster/cluster.ts';
import { createCluster } from '../formats/cluster.ts';
import { readJobspec } from '../formats/jobspec/read.ts';
import { invalid, messageOf } from '../model/errors.ts';
import { type Jobspec, type Stage, tasksOf } from '../model/jobspec.ts';

const PROBLEMS: Record<string, string> = {
  ENOENT: 'there is no such file.',
  EISDIR: 'this is a folder. Name a file.',
  EACCES: 'you may not read this file.',
};

export function readText(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw invalid(PROBLEMS[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error), {
      file,
    });
  }
}

export function loadCluster(file: string): Cluster {
  return createCluster(readText(file), { file });
}

/** Reads a jobspec file. Each task's `cwd` is then absolute, and by default the file's folder. */
export function loadJobspec(file: string): Jobspec {
  const jobspec = readJobspec(readText(file), { file });
  const locate = (stage: Stage): Stage =>
    'group' in stage
      ? { ...stage, stages: stage.stages.map(locate) }
      : {
          ...stage,
          tasks: stage.tasks.map((task) => ({
            ...task,
            cwd: resolve(dirname(file), task.cwd ?? ''),
          })),
        };
  const stages = jobspec.stages.map(locate);
  return { ...jobspec, stages, tasks: tasksOf(stages) };
}
