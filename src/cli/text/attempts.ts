// Simulated attempts, as lines for a person.
import type { Reason } from '../../model/attempt.ts';
import type { TraceRecord } from '../../model/record.ts';
import type { Annotations } from '../../model/task.ts';
import { formatDuration } from '../../model/units.ts';
import { aligned } from '../print.ts';
import { changeOf, endingOf, requestOf } from '../../model/words.ts';

/** `attempt 2: 2 cpus, 4 GB: out-of-memory (exit 137)`. */
export function headOf(record: TraceRecord): string {
  const request = [requestOf(record), record.queue && `in queue ${record.queue}`]
    .filter(Boolean)
    .join(' ');
  return `attempt ${record.attempt}: ${request}: ${endingOf(record)}`;
}

/** Each change to an attempt, with who made it and why. */
export function reasonLines(reasons: readonly Reason[]): string[] {
  return aligned(
    reasons.map((reason) => [
      reason.field,
      changeOf(reason),
      [reason.plugin, reason.reason].filter(Boolean).join(': '),
    ]),
  );
}

/** The annotations that are text, in which a plugin can say why it left something alone. */
export function noteLines(annotations: Annotations = {}): string[] {
  return Object.entries(annotations).flatMap(([key, value]) =>
    typeof value === 'string' ? `${key}: ${value}` : [],
  );
}

/** An attempt, who chose each of its numbers and why, and what followed. */
export function explained(record: TraceRecord, next?: TraceRecord): string[] {
  const { reasons, errorAction, errorReason, message, start, complete } = record;
  const delay =
    next && next.submit > complete ? ` after ${formatDuration(next.submit - complete)}` : '';
  const why = start === undefined ? message : errorReason;
  const decision = errorAction
    ? [`→ ${errorAction.toLowerCase()}${delay}${why ? `: ${why}` : ''}`]
    : [];
  return [
    headOf(record),
    ...[...reasonLines(reasons), ...noteLines(record.annotations), ...decision].map(
      (line) => `  ${line}`,
    ),
  ];
}
