// Reads the tasks in Nextflow's execution report. They are data in a script, which is never run.
import { parsedJson } from '../../lib/plain.ts';
import { invalid } from '../../model/errors.ts';
import { isMap } from '../../model/schema.ts';
import { endOfJson } from './json.ts';
import { Fault, type FileSource } from '../source.ts';
import { rowOfObject } from './rows.ts';
import { table } from './table.ts';
import { wholeText } from './text.ts';

const DATA = /\bwindow\.data\s*=\s*(?=\{\s*"trace"\s*:)/g;

export const nextflowReport: FileSource = {
  unit: 'task',
  names: /^(execution_)?report([-_.].*)?\.html(\.\d+)?(\.gz)?$/,
  toMeasure: table.toMeasure,
  recognizes: (start) => /^\s*<(!doctype html|html|!--)/i.test(start),

  async read(chunks, sink) {
    const { file } = sink;
    const tasks = tasksIn(await wholeText(chunks, file), file);
    for (const [i, task] of tasks.entries())
      sink.add(isMap(task) ? rowOfObject(withBlanks(task)) : new Fault('it is no task'), i + 1);
  },
};

function tasksIn(page: string, file?: string): unknown[] {
  // The run's command line or error, further up the page, could hold the same words.
  const found = [...page.matchAll(DATA)].at(-1);
  if (!found && !/<title>.*Nextflow Workflow Report/i.test(page))
    throw invalid(
      "this page is not Nextflow's execution report. That is the one of -with-report, often pipeline_info/execution_report.html.",
      { file },
    );
  const start = found ? found.index + found[0].length : page.length;
  const text = page.slice(start, endOfJson(page, start));
  // Nextflow escapes text for JavaScript, which differs from JSON only in `\'`.
  const data = parsedJson(text.replace(/\\[\\']/g, (pair) => (pair === "\\'" ? "'" : pair)));
  if (isMap(data) && Array.isArray(data.trace)) return data.trace;
  throw invalid(
    isMap(data) && data.trace === null
      ? "this report lists no tasks. Nextflow leaves them out when a run has more than report.maxTasks, which is 10,000 unless set. Give the run's trace, or raise that setting."
      : "the tasks in this report are cut short or damaged. Copy it again, or give the run's trace.",
    { file },
  );
}

/** Nextflow prints what is unknown as `-`. */
function withBlanks(task: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(task).map(([field, value]) => [field, value === '-' ? null : value]),
  );
}
