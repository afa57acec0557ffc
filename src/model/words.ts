// How records are put to a person.
import { keyed } from '../lib/keyed.ts';
import { FLAT_FIELDS } from './dimensions.ts';
import type { Reason } from './attempt.ts';
import type { TraceRecord } from './record.ts';
import { formatResources, resourcesSchema } from './resources.ts';
import { describeTerm, type Term } from './terms.ts';

export function requestOf(record: TraceRecord): string {
  const { accelerator: count = 0, acceleratorType, acceleratorMemory } = record;
  return formatResources({
    ...keyed(FLAT_FIELDS, (field) => record[field]),
    accelerator: { count, type: acceleratorType, memory: acceleratorMemory },
  });
}

/** `completed`, or `out-of-memory (exit 137)`. */
export function endingOf({ status, cause, exit, start }: TraceRecord): string {
  if (status === 'COMPLETED') return 'completed';
  if (status === 'FAILED' && start === undefined) return 'refused';
  return status === 'ABORTED' || exit === undefined ? `${cause}` : `${cause} (exit ${exit})`;
}

/** `2 GB → 4 GB`. */
export function changeOf({ field, from, to }: Reason): string {
  const all = (terms: readonly Term[]): string => terms.map(describeTerm).join(' and ');
  const show = (value: unknown): string => {
    if (field === 'expectedTime') return formatResources({ time: value as number });
    if (field === 'requires') return all(value as Term[]);
    if (field === 'avoids') return (value as string[]).join(', ');
    if (field === 'prefers') return (value as Term[][]).map(all).join(', or else ');
    return field in resourcesSchema.shape
      ? formatResources({ [field]: value })
      : JSON.stringify(value);
  };
  if (to === undefined) return 'set';
  return from === undefined ? show(to) : `${show(from)} → ${show(to)}`;
}
