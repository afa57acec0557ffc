// A jobspec as single tasks, each with what it waits for.
import { groupBy } from '../lib/group-by.ts';
import type { Stage, TaskStage } from '../model/jobspec.ts';
import { areSameRows, keyIn, keyOf, type Row } from '../model/row.ts';
import type { Task } from '../model/task.ts';

/** A task in its place in a workflow. */
export interface Step {
  readonly task: Task;
  readonly stage: TaskStage;
  readonly row?: Row;
  readonly needs: readonly Barrier[];
}

/** Steps that are waited for together: a stage, or some of its rows. All who wait share one list. */
export type Barrier = readonly Step[];

export interface LinkedStage {
  readonly stage: Stage;
  /** What all its steps wait for, with what its groups do. */
  readonly needs: readonly Barrier[];
  /** All that it holds, each after those that it needs. */
  readonly steps: Barrier;
  readonly inner: readonly LinkedStage[];
}

/** `stages` are in the order written, and `steps` in one in which they could run. */
export function link(
  stages: readonly Stage[],
  outer: readonly Barrier[] = [],
  isWanted?: (step: Step) => boolean,
): { stages: LinkedStage[]; steps: Step[] } {
  const linked: LinkedStage[] = [];
  const order = dependenciesFirst(stages);

  for (const index of order) {
    const stage = stages[index]!;
    const needs = [...outer];
    const rowLinks: RowLink[] = [];
    for (const other of new Set(stage.dependsOn)) {
      const rowLink = linkRows(stage, other, linked[other]!);
      if (rowLink) rowLinks.push(rowLink);
      else needs.push(linked[other]!.steps);
    }
    if ('group' in stage) {
      const { stages: inner, steps } = link(stage.stages, needs, isWanted);
      linked[index] = { stage, needs, steps, inner };
      continue;
    }
    const steps = stage.tasks.map((task, at) => {
      const row = stage.rows?.[at];
      const own = rowLinks.map((rowLink) => rowLink(row!));
      return { task, stage, row, needs: own.length === 0 ? needs : needs.concat(own) };
    });
    linked[index] = { stage, needs, steps: isWanted ? steps.filter(isWanted) : steps, inner: [] };
  }
  return { stages: linked, steps: order.flatMap((index) => linked[index]!.steps) };
}

/** The steps of another stage that a row waits for. */
type RowLink = (row: Row) => Barrier;

/** Rows are linked by the columns in `by`, or else whole if both stages have the same rows. */
function linkRows(stage: Stage, index: number, other: LinkedStage): RowLink | undefined {
  if ('group' in stage || 'group' in other.stage || !stage.rows || !other.stage.rows)
    return undefined;
  const by = stage.by?.[index];
  if (by ? by.length === 0 : !areSameRows(stage.rows, other.stage.rows)) return undefined;
  const key = by ? (row: Row): string => keyIn(row, by) : keyOf;
  const barriers = groupBy(other.steps, ({ row }) => key(row!));
  return (row) => barriers.get(key(row)) ?? [];
}

function dependenciesFirst(stages: readonly Stage[]): number[] {
  const waiting = stages.map(({ dependsOn }) => dependsOn.length);
  const dependents = stages.map((): number[] => []);
  stages.forEach(({ dependsOn }, index) =>
    dependsOn.forEach((other) => dependents[other]!.push(index)),
  );
  const order = [...stages.keys()].filter((index) => waiting[index] === 0);
  for (const index of order)
    order.push(...dependents[index]!.filter((next) => --waiting[next]! === 0));
  return order;
}

/** All that these steps wait for, directly or not. */
export function stepsBefore(steps: readonly Step[]): Set<Step> {
  const barriers = new Set(steps.flatMap(({ needs }) => needs));
  const before = new Set<Step>();
  for (const barrier of barriers)
    for (const step of barrier) {
      before.add(step);
      for (const earlier of step.needs) barriers.add(earlier);
    }
  return before;
}

/** Works something out once for each barrier, however many steps wait at it. */
export function perBarrier<Value>(work: (barrier: Barrier) => Value): (barrier: Barrier) => Value {
  const known = new Map<Barrier, Value>();
  return (barrier) => {
    if (!known.has(barrier)) known.set(barrier, work(barrier));
    return known.get(barrier)!;
  };
}
