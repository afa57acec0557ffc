import { dirname, resolve } from 'node:path';
import { readJobspecWith } from '../formats/jobspec/read.ts';
import { variablesIn } from '../formats/jobspec/variables.ts';
import type { Jobspec } from '../model/jobspec.ts';
import { foldedName, placeholdersIn, type Row, variablesFor } from '../model/row.ts';
import { readText, refuseNextflowConfig } from './files.ts';
import { createLocator } from './paths.ts';
import { findRows, type SheetContext } from './sheet.ts';

type SheetSummary = NonNullable<Jobspec['sheets']>[number];

/**
 * Reads a jobspec file, with the sheets that it names. Each task's `cwd` is then absolute, and by
 * default the file's folder.
 */
export function loadJobspec(file: string): Jobspec {
  refuseNextflowConfig(file);
  const dir = resolve(dirname(file));
  const warnings: string[] = [];
  const text = readText(file);
  const used = new Set([...variablesIn(text), ...placeholdersIn(text)].map(foldedName));
  const context: SheetContext = {
    dir: dirname(file),
    isUsed: (name) => [name, ...variablesFor(name)].some((one) => used.has(foldedName(one))),
    warn: (warning) => warnings.push(warning),
  };
  const found = new Map<string, Row[]>();
  const sheets = new Map<Row[], SheetSummary>();
  const jobspec = readJobspecWith(
    text,
    { file },
    {
      findRows(settings) {
        const key = JSON.stringify(settings);
        if (found.has(key)) return found.get(key)!;
        const rows = findRows(settings, context);
        found.set(key, rows);
        sheets.set(rows, {
          path: settings.sheet,
          rows: rows.length,
          columns: Object.keys(rows[0]!),
        });
        return rows;
      },
      locate: createLocator(dir),
      onRows: (rows, count) => sheets.set(rows, { ...sheets.get(rows)!, rows: count }),
    },
  );

  // The tasks are new, and this function's own to change.
  for (const task of jobspec.tasks)
    Object.assign(task, { cwd: task.cwd === undefined ? dir : resolve(dir, task.cwd) });
  return {
    ...jobspec,
    file: resolve(file),
    dir,
    sheets: [...sheets.values()],
    warnings: [...jobspec.warnings, ...warnings],
  };
}
