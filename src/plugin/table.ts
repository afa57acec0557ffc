// The mechanism under profiles such as tower and sage: a table whose rows are labels.
import { z } from 'zod';
import type { Attempt } from '../model/attempt.ts';
import { defined } from '../lib/plain.ts';
import { word } from '../model/schema.ts';

/** A row for each label. `default` is the row of every task. */
export type PolicyTable<Row> = { readonly default: Row } & Readonly<Record<string, Partial<Row>>>;

/** What a table says for one attempt. */
export interface Lookup<Row> {
  readonly cells: Row;
  /** The labels whose rows applied, or `default`: for a patch's `reason`. */
  readonly rows: string;
}

/** The schema of an option that changes cells of a table, or adds rows to it. */
export function tableChanges<Cells extends z.ZodRawShape>(
  cells: Cells,
): z.ZodDefault<
  z.ZodRecord<z.ZodString, ReturnType<z.ZodObject<Cells, z.core.$strict>['partial']>>
> {
  return z.record(word, z.strictObject(cells).partial()).default({}) as never;
}

/**
 * Makes the lookup for a table with a user's changes, whose new rows go at the bottom. For each
 * cell, the lowest matching row wins; then what the task declared under the cell's name, as in
 * Nextflow; then the default row.
 */
export function policyTable<Row extends object>(
  table: PolicyTable<Row>,
  changes: Readonly<Record<string, Partial<Row>>> = {},
): (attempt: Pick<Attempt, 'task' | 'declared'>) => Lookup<Row> {
  const rows = new Map<string, Partial<Row>>(Object.entries(table));
  for (const [label, cells] of Object.entries(changes))
    rows.set(label, { ...rows.get(label), ...defined(cells) });
  const base = rows.get('default') as Row;
  rows.delete('default');

  return ({ task, declared }) => {
    const matching = [...rows.keys()].filter((label) => task.labels?.includes(label));
    const own = Object.entries(declared).filter(
      ([name, amount]) => name in base && amount !== undefined,
    );
    const cells = { ...base, ...Object.fromEntries(own) };
    for (const label of matching) Object.assign(cells, rows.get(label));
    return { cells, rows: matching.join(', ') || 'default' };
  };
}

/** The labels of a table with a user's changes. */
export function labelsOf(table: object, changes: object = {}): string[] {
  return Object.keys({ ...table, ...changes }).filter((label) => label !== 'default');
}

/** An amount under a cap. A cap never lowers what the task itself declared. */
export function capped(amount: number, cap: number | undefined, declared = 0): number {
  return Math.min(amount, Math.max(cap ?? Infinity, declared));
}
