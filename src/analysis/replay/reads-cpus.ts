// Whether a recorded task's script read its cpus. Only allot's own records say, so for nf-core it is looked up.
import type { TraceRecord } from '../../model/record.ts';
import { NOT_READING_CPUS } from './nf-core-cpus.ts';

let notReading: ReadonlySet<string> | undefined;

export function readsCpusIn({ process, readsCpus }: TraceRecord): boolean | undefined {
  if (readsCpus !== undefined || !process.startsWith('NFCORE_')) return readsCpus;
  notReading ??= new Set(NOT_READING_CPUS.trim().split(/\s+/));
  return notReading.has(process.slice(process.lastIndexOf(':') + 1)) ? false : undefined;
}
