// What tools used in other runs, by a name that many pipelines share.
import { busyCpusOf, MB, peakOf, runtimeOf, size, type TraceRecord } from 'allot';
import { z } from 'zod';
import { REAL_WORK } from './runs.ts';

const toolSchema = z.strictObject({
  /** The largest peak of memory. */
  peak: size,
  /** The cpus that it keeps busy, if it has been given more than one. */
  busy: z.number().min(0).optional(),
  /** On how many sets of samples it was measured. */
  sets: z.int().min(1).default(1),
  /** The largest input, if that is known. */
  inputSize: z.number().min(0).optional(),
});

export const toolTableSchema = z.record(z.string(), toolSchema);

export type Tool = z.output<typeof toolSchema>;

/** What each tool used, by its name. */
export type ToolTable = Readonly<Record<string, Tool>>;

/** So many of a run's longer tasks kept no more cpus busy than the table says. */
const BUSY_SHARE = 0.9;
/** A run with a task of this length was not on toy data. */
const REAL_RUN = 5 * REAL_WORK;

/** `NFCORE_RNASEQ:ALIGN_STAR:STAR_ALIGN_IGENOMES` is `STAR_ALIGN`. */
export function toolOf(process: string): string {
  const name = process.slice(process.lastIndexOf(':') + 1).toUpperCase();
  return name
    .replace(/^GATK4_/, '')
    .split('_', 2)
    .join('_');
}

/**
 * Makes a table of tools for `learn`. Each list has the records of one set of samples, from one run or several.
 * Where a whole set was brief, as on toy data, only the tools that did real work in it count.
 */
export function toolTableOf(sets: readonly (readonly TraceRecord[])[]): ToolTable {
  const table = new Map<string, Tool>();
  const loadsAtWork = new Map<string, number>();
  for (const all of sets) {
    const records = all.filter((record) => record.status === 'COMPLETED' && peakOf(record));
    const isRealRun = records.some((record) => runtimeOf(record) >= REAL_RUN);
    const byTool = new Map<string, TraceRecord[]>();
    for (const record of records) {
      const name = toolOf(record.process);
      if (!byTool.get(name)?.push(record)) byTool.set(name, [record]);
    }
    for (const [name, own] of byTool) {
      const working = own.filter((record) => runtimeOf(record) >= REAL_WORK);
      if (working.length === 0 && !isRealRun) continue;
      table.set(name, merged(measured(own), table.get(name))!);
      const busy = largest([busyIn(working), loadsAtWork.get(name)]);
      if (busy !== undefined) loadsAtWork.set(name, busy);
    }
  }
  // A brief task's load is largely that of starting, as when a JVM compiles, so it counts only where there is no other.
  const rows = Array.from(table, ([name, tool]): [string, Tool] => [
    name,
    { ...tool, busy: loadsAtWork.get(name) ?? tool.busy },
  ]);
  return Object.fromEntries(rows.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** The larger of each figure. */
export function merged(a?: Tool, b?: Tool): Tool | undefined {
  if (!a || !b) return a ?? b;
  return {
    peak: Math.max(a.peak, b.peak),
    busy: largest([a.busy, b.busy]),
    sets: a.sets + b.sets,
    inputSize: largest([a.inputSize, b.inputSize]),
  };
}

function measured(records: readonly TraceRecord[]): Tool {
  return {
    peak: Math.ceil(largest(records.map(peakOf))! / MB) * MB,
    busy: busyIn(records),
    sets: 1,
    inputSize: largest(records.map(({ inputSize }) => inputSize)),
  };
}

function busyIn(records: readonly TraceRecord[]): number | undefined {
  const mean = records.reduce((sum, record) => sum + runtimeOf(record), 0) / records.length;
  const loads = records
    .filter((record) => (record.cpus ?? 1) > 1 && runtimeOf(record) >= mean / 2)
    .flatMap((record) => busyCpusOf(record) ?? [])
    .sort((a, b) => a - b);
  const busy = loads[Math.ceil(BUSY_SHARE * loads.length) - 1];
  return busy && Math.ceil(100 * busy) / 100;
}

function largest(amounts: readonly (number | undefined)[]): number | undefined {
  const known = amounts.filter((amount) => amount !== undefined);
  return known.length > 0 ? known.reduce((a, b) => Math.max(a, b)) : undefined;
}
