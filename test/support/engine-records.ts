import { GB } from 'allot';
import { HOUR } from './hosts.ts';

const DECLARED = { cpus: 4, memory: 16 * GB, time: 8 * HOUR };
let count = 0;

/** A record of an engine's run: an hour of `align` in 2 GB. Any amount that is given is a policy's doing. */
export function attemptOf(fields = {}) {
  const id = `0a224d97144a${(count++).toString(36)}`;
  const start = 1_700_000_000_000 + count * 2 * HOUR;
  const process = fields.process ?? 'align';
  const reasons = Object.entries(DECLARED).flatMap(([field, from]) =>
    field in fields ? [{ plugin: 'policy', field, from, to: fields[field] }] : [],
  );
  // prettier-ignore
  return {
    id, taskId: id, process, name: process, labels: [], attempt: 1, status: 'COMPLETED',
    submit: start, start, complete: start + HOUR, duration: HOUR, realtime: HOUR,
    peakRss: 2 * GB, pcpu: 350, nodes: [], acceleratorIds: [],
    ...DECLARED, declared: DECLARED, reasons, ...fields,
  };
}
