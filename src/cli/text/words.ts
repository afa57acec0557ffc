// How records are put to a person.
import type { TraceRecord } from '../../model/record.ts';
import { formatResources } from '../../model/resources.ts';

export function requestOf(record: TraceRecord): string {
  const {
    cpus,
    memory,
    disk,
    time,
    accelerator: count = 0,
    acceleratorType,
    acceleratorMemory,
  } = record;
  return formatResources({
    cpus,
    memory,
    disk,
    time,
    accelerator: { count, type: acceleratorType, memory: acceleratorMemory },
  });
}

/** `completed`, or `out-of-memory (exit 137)`. */
export function endingOf({ status, cause, exit, start }: TraceRecord): string {
  if (status === 'COMPLETED') return 'completed';
  if (status === 'FAILED' && start === undefined) return 'refused';
  return status === 'ABORTED' || exit === undefined ? `${cause}` : `${cause} (exit ${exit})`;
}
