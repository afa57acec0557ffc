// Tasks as the browser gets them: worded already, so that its script needs none of the model.
import { gzipSync } from 'node:zlib';
import { figure } from '../analysis/replay/words.ts';
import type { RecordedAttempt } from '../history/trace.ts';
import { formatHostlist } from '../model/hostlist.ts';
import { isImpossible, runtimeOf, USE_OF } from '../model/measurements.ts';
import type { TraceRecord } from '../model/record.ts';
import { changeOf, requestOf } from '../model/words.ts';
import type { Facts } from './facts.ts';
import { FATES } from './markup.ts';
import type { TaskOutcome } from './outcomes.ts';
import { type Stderr, stderrOf } from './stderr.ts';
import type { Gauge } from './usage.ts';
import { decisionOf, fareOf, FORMATS, rowText } from './words.ts';

export interface AttemptRow extends Pick<
  TraceRecord,
  'attempt' | 'status' | 'submit' | 'complete'
> {
  readonly start: number;
  readonly fare: string;
  /** What was used and requested, in words and as numbers. An unknown number is 0. */
  readonly gauges: Record<Gauge, readonly [text: string, used: number, requested: number]>;
  /** Under the titles by which they are shown. */
  readonly details: Record<string, string | undefined>;
  readonly reasons: readonly (readonly [field: string, change: string, why: string])[];
  readonly stderr?: Stderr;
}

export interface TaskRow extends Omit<TaskOutcome, 'attempts' | 'row'> {
  readonly row?: string;
  readonly shortProcess: string;
  readonly attempts: readonly AttemptRow[];
}

/** More would not open in a browser. The figures above the table still cover every attempt. */
export const MOST_ATTEMPTS = 200_000;

/** A task with no attempt takes the room of one. */
export function roomFor({ attempts }: TaskOutcome): number {
  return attempts.length || 1;
}

/** Gzipped JSON in base64, which is small enough to mail and holds nothing that HTML could read. */
export function packedRows(facts: Facts): string {
  let room = MOST_ATTEMPTS;
  const rows = Object.keys(FATES)
    .flatMap((wanted) => facts.outcomes.filter(({ fate }) => fate === wanted))
    .filter((task) => (room -= roomFor(task)) >= 0)
    .map((task) => taskRow(task, facts));
  return gzipSync(JSON.stringify(rows)).toString('base64');
}

function taskRow(task: TaskOutcome, facts: Facts): TaskRow {
  return {
    ...task,
    name: facts.nameOf(task),
    row: task.row && rowText(task.row),
    shortProcess: facts.short(task.process),
    attempts: task.attempts.map((record) => attemptRow(record, facts)),
  };
}

function attemptRow(record: RecordedAttempt, { isBilled }: Facts): AttemptRow {
  const { attempt, status, submit, complete, nodes, nodeCount, billed } = record;
  const start = record.start ?? Math.max(submit, complete - runtimeOf(record));
  return {
    attempt,
    status,
    submit,
    start,
    complete,
    fare: fareOf(record),
    gauges: {
      memory: gaugeOf(record, 'memory'),
      cpus: gaugeOf(record, 'cpus'),
      time: gaugeOf(record, 'time'),
    },
    details: {
      Requested:
        requestOf(record) + (nodeCount ? ` on each of ${nodeCount} nodes` : '') || undefined,
      'Left out': isImpossible(record)
        ? `${FORMATS.memory(record.peakRss ?? 0)} at ${record.pcpu ?? '?'}% cpu cannot be true`
        : undefined,
      Billed: isBilled && billed !== undefined ? figure(billed) : undefined,
      User: record.user,
      Account: record.account,
      Waited: start - submit >= 1000 ? FORMATS.time(start - submit) : undefined,
      Queue: record.queue,
      Node: nodes.length > 1 ? formatHostlist(nodes) : (nodes[0] ?? record.hostname),
      Devices: record.acceleratorIds.join(', ') || undefined,
      Job: record.nativeId,
      Output: record.workdir,
      Cause: [record.cause, record.signal].filter(Boolean).join(', ') || undefined,
      Then: decisionOf(record),
    },
    reasons: record.reasons.map((reason) => [
      reason.field,
      changeOf(reason),
      [reason.plugin, reason.reason].filter(Boolean).join(': '),
    ]),
    stderr: stderrOf(record),
  };
}

function gaugeOf(record: TraceRecord, gauge: Gauge): AttemptRow['gauges'][Gauge] {
  const [used, requested] = [USE_OF[gauge](record), record[gauge]];
  const show = FORMATS[gauge];
  const text =
    (used === undefined ? '?' : show(used)) + (requested ? ` of ${show(requested)}` : '');
  return [text, used ?? 0, requested ?? 0];
}
