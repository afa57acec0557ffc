import { dirname, resolve } from 'node:path';
import { readJobspecWith } from '../formats/jobspec/read.ts';
import { type Jobspec, type Stage, tasksOf } from '../model/jobspec.ts';
import type { Row } from '../model/row.ts';
import { readText, refuseNextflowConfig } from './files.ts';
import { findRows } from './sheet.ts';

/**
 * Reads a jobspec file, with the sheets that it names. Each task's `cwd` is then absolute, and by
 * default the file's folder.
 */
export function loadJobspec(file: string): Jobspec {
  refuseNextflowConfig(file);
  const dir = resolve(dirname(file));
  const warnings: string[] = [];
  const found = new Map<string, Row[]>();
  const jobspec = readJobspecWith(readText(file), { file }, (path) => {
    if (!found.has(path))
      found.set(
        path,
        findRows(path, dirname(file), (warning) => warnings.push(warning)),
      );
    return found.get(path)!;
  });

  const locate = (stage: Stage): Stage =>
    'group' in stage
      ? { ...stage, stages: stage.stages.map(locate) }
      : {
          ...stage,
          tasks: stage.tasks.map((task) => ({ ...task, cwd: resolve(dir, task.cwd ?? '') })),
        };
  const stages = jobspec.stages.map(locate);
  return {
    ...jobspec,
    dir,
    stages,
    tasks: tasksOf(stages),
    warnings: [...jobspec.warnings, ...warnings],
  };
}
