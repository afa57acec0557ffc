// Tasks as the browser gets them: worded already, so that its script needs none of the model.
import { gzipSync } from 'node:zlib';
import { runtimeOf } from '../analysis/replay/account.ts';
import { type Fate, fateOf } from './failures.ts';
import { type Gauge, GAUGES } from './usage.ts';
import type { RecordedTask } from '../formats/trace-reader/records.ts';
import { formatHostlist } from '../model/hostlist.ts';
import type { TraceRecord } from '../model/record.ts';
import { changeOf, requestOf } from '../model/words.ts';
import type { Facts } from './facts.ts';
import { decisionOf, fareOf, FORMATS, saidBy } from './words.ts';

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
  readonly said?: string;
}

export interface TaskRow {
  readonly name: string;
  readonly process: string;
  readonly shortProcess: string;
  readonly fate: Fate;
  readonly attempts: readonly AttemptRow[];
}

/** More would not open in a browser. The figures above the table still cover every attempt. */
export const MOST_ATTEMPTS = 200_000;

const GRAVEST_FIRST: readonly Fate[] = ['failed', 'retried', 'aborted', 'completed'];

/** Gzipped JSON in base64, which is small enough to mail and holds nothing that HTML could read. */
export function packedRows(facts: Facts): string {
  const { tasks } = facts.subject;
  const short = new Map([...facts.byProcess.keys()].map((name) => [name, facts.short(name)]));
  let room = MOST_ATTEMPTS;
  const rows = GRAVEST_FIRST.flatMap((fate) => tasks.filter((task) => fateOf(task) === fate))
    .filter((task) => (room -= task.length) >= 0)
    .map((task) => taskRow(task, short.get(task[0]!.process)!));
  return gzipSync(JSON.stringify(rows)).toString('base64');
}

function taskRow(task: RecordedTask, shortProcess: string): TaskRow {
  const { name, process } = task[0]!;
  return {
    name: name.replace(process, () => shortProcess),
    process,
    shortProcess,
    fate: fateOf(task),
    attempts: task.map(attemptRow),
  };
}

function attemptRow(record: TraceRecord): AttemptRow {
  const { attempt, status, submit, complete, nodes } = record;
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
      Requested: requestOf(record) || undefined,
      Waited: start - submit >= 1000 ? FORMATS.time(start - submit) : undefined,
      Queue: record.queue,
      Node: nodes.length > 1 ? formatHostlist(nodes) : (nodes[0] ?? record.hostname),
      Devices: record.acceleratorIds.join(', ') || undefined,
      Job: record.nativeId,
      Output: record.workdir,
      Then: decisionOf(record),
    },
    reasons: record.reasons.map((reason) => [
      reason.field,
      changeOf(reason),
      [reason.plugin, reason.reason].filter(Boolean).join(': '),
    ]),
    said: saidBy(record),
  };
}

function gaugeOf(record: TraceRecord, gauge: Gauge): AttemptRow['gauges'][Gauge] {
  const [used, requested] = [GAUGES[gauge].used(record), GAUGES[gauge].requested(record)];
  const show = FORMATS[gauge];
  const text =
    (used === undefined ? '?' : show(used)) + (requested ? ` of ${show(requested)}` : '');
  return [text, used ?? 0, requested ?? 0];
}
