// Reads the tasks of a run on Seqera Platform, as its API and `tw runs dump` give them.
import { counted } from '../../lib/counted.ts';
import { parsedJson } from '../../lib/plain.ts';
import { invalid } from '../../model/errors.ts';
import type { Cause } from '../../model/outcome.ts';
import { isMap } from '../../model/schema.ts';
import type { TraceRow } from './columns.ts';
import { endOfJson } from './json.ts';
import { Fault, type FileSource } from '../source.ts';
import { rowOfObject } from './rows.ts';
import { table } from './table.ts';
import { wholeText } from './text.ts';

/** How AWS, Google and Azure word the loss of a machine. */
const RECLAIMED = /Host EC2.*terminated|spot (instance|interrupt|reclaim)|preempt/i;
const OUT_OF_MEMORY = /OutOfMemory|OOMKilled/;
const EXIT_TERMINATED = 143;
const EXIT_GOOGLE_PREEMPTED = 50_001;

export const seqera: FileSource = {
  unit: 'task',
  names: /^workflow-tasks\.json$/,
  toMeasure: table.toMeasure,

  recognizes(start) {
    if (!/^\s*[[{][\s[{]*"/.test(start)) return false;
    // A trace in JSON Lines has a whole record on its first line.
    const first = parsedJson(/.+/.exec(start.trimStart())![0]);
    if (isMap(first) && (first.name ?? first.process)) return 'dateCreated' in first;
    return /"(workflow|tasks?|dateCreated|exitStatus)"\s*:/.test(start);
  },

  async read(chunks, sink) {
    const pages = valuesIn(await wholeText(chunks, sink.file), sink.file).flat();
    const tasks = pages.flatMap((page) => (isMap(page) && 'tasks' in page ? page.tasks : page));
    const seen = new Set<string>();
    for (const [i, entry] of tasks.entries()) {
      const task = isMap(entry) ? (entry.task ?? entry) : entry;
      if (!isMap(task) || !('taskId' in task)) {
        sink.add(new Fault("it has no taskId, so it is not one of Seqera's tasks"), i + 1);
        continue;
      }
      // Pages overlap if the run went on between two requests.
      const key = JSON.stringify([task.id, task.taskId, task.hash]);
      if (!seen.has(key)) sink.add(rowOfTask(task), i + 1);
      seen.add(key);
    }
    const { total } = pages.find(isMap) ?? {};
    if (typeof total === 'number' && total > seen.size)
      sink.warn(
        `this has ${seen.size} of the run's ${counted(total, 'task')}, since the API gives them in pages. Be sure to give every page.`,
      );
  },
};

/** Pages that were saved to one file follow each other with nothing between them. */
function valuesIn(text: string, file?: string): unknown[] {
  const values: unknown[] = [];
  const next = /\S/g;
  for (let found = next.exec(text); found; found = next.exec(text)) {
    const end = endOfJson(text, found.index);
    const value = end && parsedJson(text.slice(found.index, end));
    if (!value) {
      const problem = end ? 'is not valid JSON' : 'is cut short, or has text after its JSON';
      throw invalid(`this list of tasks ${problem}. Download it again.`, { file });
    }
    values.push(value);
    next.lastIndex = end;
  }
  return values;
}

function rowOfTask(task: Record<string, unknown>): TraceRow | Fault {
  // Seqera's `id` and `taskId` number the attempts. Only the hash is the same in a resumed run.
  const { id: _id, taskId: _taskId, cost, exit, exitStatus, errorMessage, ...fields } = task;
  const row = rowOfObject({
    ...fields,
    exit: exit ?? exitStatus,
    message: errorMessage,
    billed: cost,
  });
  if (!(row instanceof Fault) && row.status === 'FAILED')
    row.cause = causeOfFailure(row, task.priceModel === 'spot');
  return row;
}

/** Undefined where the exit code says all that is known. */
function causeOfFailure(row: TraceRow, isSpot: boolean): Cause | undefined {
  const { exit, message = '', start, complete, realtime = 0, time = Infinity } = row;
  if (OUT_OF_MEMORY.test(message)) return 'out-of-memory';
  if (RECLAIMED.test(message) || exit === EXIT_GOOGLE_PREEMPTED) return 'preempted';
  if (Math.max(realtime, start && complete ? complete - start : 0) >= time) return 'timeout';
  // A machine that is taken back leaves no exit code, or has just the time to send SIGTERM.
  const wasCutOff = exit === EXIT_TERMINATED || (exit === undefined && message === '');
  return isSpot && wasCutOff ? 'preempted' : undefined;
}
