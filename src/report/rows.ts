// Tasks as the browser gets them: worded already, so that its script needs none of the model.
import { gzipSync } from 'node:zlib';
import { figure } from '../analysis/replay/words.ts';
import type { RecordedAttempt } from '../history/trace.ts';
import { formatHostlist } from '../model/hostlist.ts';
import { isImpossible, measurementOf, runtimeOf, USE_OF } from '../model/measurements.ts';
import type { TraceRecord } from '../model/record.ts';
import { SECOND } from '../model/units.ts';
import { changeOf } from '../model/words.ts';
import type { Facts } from './facts.ts';
import { FATES } from './markup.ts';
import type { TaskOutcome } from './outcomes.ts';
import { type Stderr, stderrOf } from './stderr.ts';
import type { Gauge } from './usage.ts';
import { decisionOf, exactRequestOf, FORMATS, rowText, titleOfField } from './words.ts';

export interface AttemptRow extends Pick<
  TraceRecord,
  'attempt' | 'status' | 'submit' | 'complete' | 'cause'
> {
  readonly start: number;
  readonly fare: string;
  /** Why it no longer counts, if it is from before its task was edited, rerun or removed. */
  readonly earlier?: string;
  /** The number of its card of failures. */
  readonly card?: number;
  /** What was used and requested, in words and as numbers. An unknown use is null, and no request is 0. */
  readonly gauges: Record<Gauge, readonly [text: string, used: number | null, requested: number]>;
  /** For how long it held its resources, in words, if that is well above its runtime. */
  readonly held?: string;
  /** Under the titles by which they are shown. */
  readonly details: Record<string, string | undefined>;
  readonly reasons: readonly (readonly [title: string, change: string, why: string])[];
  readonly stderr?: Stderr;
}

export interface TaskRow extends Omit<TaskOutcome, 'attempts' | 'earlier' | 'row'> {
  readonly row?: string;
  readonly shortProcess: string;
  readonly user?: string;
  readonly account?: string;
  /** The earlier ones come first. */
  readonly attempts: readonly AttemptRow[];
}

/** More would not open in a browser. The figures above the table still cover every attempt. */
export const MOST_ATTEMPTS = 200_000;

/** A task with no attempt takes the room of one. */
export function roomFor({ attempts, earlier }: TaskOutcome): number {
  return attempts.length + earlier.length || 1;
}

/** Whether an attempt held its resources for well longer than its command ran, as when files are staged. */
export function wasStaged(record: TraceRecord): boolean {
  const { runtime, held } = measurementOf(record);
  return held - runtime > Math.max(2 * SECOND, runtime / 20);
}

/** Gzipped JSON in base64, which is small enough to mail and holds nothing that HTML could read. */
export function packedRows(facts: Facts): string {
  let room = MOST_ATTEMPTS;
  const cards = new Map(
    facts.failures.flatMap(({ attempts }, card) => attempts.map((one) => [one, card] as const)),
  );
  const rows = Object.keys(FATES)
    .flatMap((wanted) => facts.outcomes.filter(({ fate }) => fate === wanted))
    .filter((task) => (room -= roomFor(task)) >= 0)
    .map((task) => taskRow(task, facts, cards));
  return gzipSync(JSON.stringify(rows)).toString('base64');
}

function taskRow(
  task: TaskOutcome,
  facts: Facts,
  cards: ReadonlyMap<TraceRecord, number>,
): TaskRow {
  const { process, fate, fare, attempts } = task;
  const rowOf = (record: RecordedAttempt, earlier?: string): AttemptRow => ({
    ...attemptRow(record, facts),
    earlier,
    card: cards.get(record),
  });
  return {
    name: facts.nameOf(task),
    row: task.row && rowText(task.row),
    process,
    shortProcess: facts.short(process),
    user: attempts[0]?.user,
    account: (attempts[0] ?? task.earlier[0]?.record)?.account,
    fate,
    fare,
    attempts: [
      ...task.earlier.map(({ record, why }) => rowOf(record, why)),
      ...attempts.map((record) => rowOf(record)),
    ],
  };
}

function attemptRow(record: RecordedAttempt, facts: Facts): AttemptRow {
  const { attempt, status, cause, submit, complete, nodes, nodeCount, billed } = record;
  const { busyGpus, peakGpuMemory } = record;
  const start = record.start ?? Math.max(submit, complete - runtimeOf(record));
  const held = wasStaged(record) ? FORMATS.time(complete - start) : undefined;
  return {
    cause,
    held,
    attempt,
    status,
    submit,
    start,
    complete,
    fare: facts.fareOf(record),
    gauges: {
      memory: gaugeOf(record, 'memory'),
      cpus: gaugeOf(record, 'cpus'),
      time: gaugeOf(record, 'time'),
    },
    details: {
      Requested:
        exactRequestOf(record) + (nodeCount ? ` on each of ${nodeCount} nodes` : '') || undefined,
      'Left out': isImpossible(record)
        ? `${FORMATS.memory(record.peakRss ?? 0)} at ${record.pcpu ?? '?'}% cpu cannot be true`
        : undefined,
      Billed: facts.isBilled && billed !== undefined ? figure(billed) : undefined,
      User: record.user,
      Account: record.account,
      Waited: start - submit >= 1000 ? FORMATS.time(start - submit) : undefined,
      Held:
        held &&
        `${held}, of which the command ran for ${FORMATS.time(runtimeOf(record))}. The rest is staging and start-up.`,
      Queue: record.queue,
      Node: nodes.length > 1 ? formatHostlist(nodes) : (nodes[0] ?? record.hostname),
      'Busy GPUs':
        busyGpus === undefined
          ? undefined
          : `at most ${FORMATS.cpus(busyGpus)} of ${record.accelerator ?? '?'}`,
      'Peak GPU memory': peakGpuMemory === undefined ? undefined : FORMATS.memory(peakGpuMemory),
      Devices: record.acceleratorIds.join(', ') || undefined,
      Job: record.nativeId,
      Output: record.workdir,
      Signal: record.signal,
      Then: decisionOf(record),
    },
    reasons: record.reasons.map((reason) => [
      titleOfField(reason.field),
      changeOf(reason),
      [reason.plugin, reason.reason].filter(Boolean).join(': '),
    ]),
    stderr: stderrOf(record),
  };
}

function gaugeOf(record: TraceRecord, gauge: Gauge): AttemptRow['gauges'][Gauge] {
  const isUntimed = gauge === 'time' && record.realtime === undefined && runtimeOf(record) === 0;
  const [used, requested] = [isUntimed ? undefined : USE_OF[gauge](record), record[gauge]];
  const show = FORMATS[gauge];
  const text =
    (used === undefined ? '?' : show(used)) + (requested ? ` of ${show(requested)}` : '');
  return [text, used ?? null, requested ?? 0];
}
