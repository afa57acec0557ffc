// A jobspec as single tasks, each with what it waits for.
import { digestOfSet } from '../lib/digest.ts';
import { groupBy } from '../lib/group-by.ts';
import type { Stage, TaskStage } from '../model/jobspec.ts';
import { keyOf, type Row } from '../model/row.ts';
import type { Task } from '../model/task.ts';

/** A task in its place in a workflow. */
export interface Step {
  readonly task: Task;
  readonly stage: TaskStage;
  readonly row?: Row;
  readonly needs: readonly Barrier[];
}

/** Steps that are waited for together: a stage, or one row of it. All who wait share one list. */
export type Barrier = readonly Step[];

export interface LinkedStage {
  readonly stage: Stage;
  /** What all its steps wait for, with what its groups do. */
  readonly needs: readonly Barrier[];
  /** All that it holds, each after those that it needs. */
  readonly steps: Barrier;
  readonly inner: readonly LinkedStage[];
}

interface Sweep {
  /** The same for stages with the same rows. */
  readonly id: string;
  readonly keys: readonly string[];
  byRow?: ReadonlyMap<string, Barrier>;
}

/** `stages` are in the order written, and `steps` in one in which they could run. */
export function link(
  stages: readonly Stage[],
  outer: readonly Barrier[] = [],
): { stages: LinkedStage[]; steps: Step[] } {
  const linked: LinkedStage[] = [];
  const sweeps = stages.map(sweepOf);
  const order = dependenciesFirst(stages);

  for (const index of order) {
    const [stage, sweep] = [stages[index]!, sweeps[index]];
    const wanted = [...new Set(stage.dependsOn)];
    const paired = wanted.filter((other) => sweep && sweeps[other]?.id === sweep.id);
    const needs = [
      ...outer,
      ...wanted.filter((other) => !paired.includes(other)).map((other) => linked[other]!.steps),
    ];
    if ('group' in stage) {
      const { stages: inner, steps } = link(stage.stages, needs);
      linked[index] = { stage, needs, steps, inner };
      continue;
    }
    const needsOf = (at: number): readonly Barrier[] =>
      paired.length === 0
        ? needs
        : [...needs, ...paired.map((other) => sweeps[other]!.byRow!.get(sweep!.keys[at]!)!)];
    const steps = stage.tasks.map((task, at) => ({
      task,
      stage,
      row: stage.rows?.[at],
      needs: needsOf(at),
    }));
    if (sweep) {
      const keys = new Map(steps.map((step, at) => [step, sweep.keys[at]!]));
      sweep.byRow = groupBy(steps, (step) => keys.get(step)!);
    }
    linked[index] = { stage, needs, steps, inner: [] };
  }
  return { stages: linked, steps: order.flatMap((index) => linked[index]!.steps) };
}

function sweepOf(stage: Stage): Sweep | undefined {
  const keys = 'group' in stage ? undefined : stage.rows?.map(keyOf);
  return keys && { id: digestOfSet(keys), keys };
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

/** Works something out once for each barrier, however many steps wait at it. */
export function perBarrier<Value>(work: (barrier: Barrier) => Value): (barrier: Barrier) => Value {
  const known = new Map<Barrier, Value>();
  return (barrier) => {
    if (!known.has(barrier)) known.set(barrier, work(barrier));
    return known.get(barrier)!;
  };
}
