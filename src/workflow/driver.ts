// Walks a jobspec's stages in the order of their dependencies, and hands each task to the host.
import type { Clock } from '../host/clock.ts';
import type { Host } from '../host/host.ts';
import type { Executor } from '../host/run.ts';
import type { Group } from '../host/site.ts';
import { AllotError } from '../model/errors.ts';
import { type GroupStage, type Stage, tasksOf } from '../model/jobspec.ts';
import { defined } from '../model/plain.ts';
import type { TraceRecord } from '../model/record.ts';
import { type Task, titleOf } from '../model/task.ts';
import { formatDuration } from '../model/units.ts';
import { inheritanceOf, inheriting } from './inherit.ts';
import { ReadyTasks } from './ready.ts';
import type { WorkflowTask } from './result.ts';
import { Activity, Scope } from './scope.ts';

type Ending = Omit<WorkflowTask, 'id' | 'name' | 'tag'>;

/** What a dependent stage is told: undefined if it may run, else why it may not. */
type Obstacle = string | undefined;

export interface DriverParts {
  readonly host: Host;
  /** Why a task, as it declares itself, can never fit; undefined if it can. */
  readonly misfitOf: (task: Task) => Promise<AllotError | undefined>;
  readonly execute: Executor;
  readonly clock: Clock;
  readonly onEnd: (task: WorkflowTask) => void;
}

export class Driver {
  readonly root = new Scope();
  readonly #parts: DriverParts;
  readonly #ready = new ReadyTasks();
  readonly #refused = new Map<Stage, Obstacle>();
  #lastRecord?: TraceRecord;

  constructor(parts: DriverParts) {
    this.#parts = parts;
    // A record comes before its capacity is offered again, so no waiting task slips in after a stop.
    parts.host.hooks.onTrace.tap('workflow', (record) => this.#stopAfter(record));
  }

  #stopAfter(record: TraceRecord): void {
    const { errorAction, name } = (this.#lastRecord = record);
    if (errorAction === 'FINISH') this.root.stop('finish', `${name} failed`);
    if (errorAction === 'TERMINATE') this.root.stop('terminate', `${name} failed`);
  }

  async run(stages: readonly Stage[]): Promise<void> {
    for (const stage of stages) if (stage.dependsOn.length > 0) await this.#refuseIfMisfit(stage);
    await this.#runStages(stages, this.root);
  }

  /** What can never fit is refused now, not after hours of what it depends on. */
  async #refuseIfMisfit(stage: Stage): Promise<void> {
    const { host, misfitOf } = this.#parts;
    const task = 'group' in stage ? stage.group : stage.tasks[0]!;
    const misfit = await misfitOf(task);
    if (!misfit) return;
    if ('group' in stage) {
      this.#refused.set(stage, this.#refuseGroup(stage, misfit));
      return;
    }
    // A plugin may still lower it, so only the host's own refusal counts.
    await host.prepare(task).catch((error: AllotError) => {
      const status = this.#lastRecord!.errorAction === 'IGNORE' ? 'ignored' : 'failed';
      const obstacle = this.#end(task, { status, error, attempts: [this.#lastRecord!] });
      for (const replica of stage.tasks.slice(1))
        this.#end(replica, { status: 'skipped', reason: obstacle, attempts: [] });
      this.#refused.set(stage, obstacle);
    });
  }

  async #runStages(stages: readonly Stage[], scope: Scope): Promise<Obstacle> {
    const settle: ((obstacle: Promise<Obstacle>) => void)[] = [];
    const ends = stages.map(() => new Promise<Obstacle>((resolve) => settle.push(resolve)));
    const runStage = async (stage: Stage): Promise<Obstacle> => {
      if (this.#refused.has(stage)) return this.#refused.get(stage);
      const obstacle =
        (await firstOf(stage.dependsOn.map((index) => ends[index]!))) ?? scope.stopped;
      if (obstacle) return this.#skip(stage, obstacle);
      if ('group' in stage) return this.#runGroup(stage, scope);
      return firstOf(stage.tasks.map((task) => this.#runTask(task, stage.local, scope)));
    };
    stages.forEach((stage, index) => settle[index]!(runStage(stage)));
    return firstOf(ends);
  }

  async #runTask(task: Task, local: boolean, scope: Scope): Promise<Obstacle> {
    const { host, execute } = this.#parts;
    await this.#ready.turnOf(task);
    if (scope.stopped)
      return this.#end(task, { status: 'skipped', reason: scope.stopped, attempts: [] });

    const activity = new Activity();
    scope.add(activity);
    const start: Executor = (attempt, lease) => {
      activity.started = true;
      return execute(attempt, lease);
    };
    const options = { signal: activity.controller.signal, group: scope.group, book: !local };
    const { status, error, attempts } = await host.run(
      local ? task : inheriting(task, scope.inheritance),
      start,
      options,
    );
    scope.delete(activity);

    if (status === 'failed') this.root.stop('finish', `${titleOf(task)} failed`);
    if (status !== 'cancelled') return this.#end(task, { status, error, attempts });
    return this.#end(task, {
      status: activity.started ? status : 'skipped',
      reason: activity.reason,
      attempts,
    });
  }

  async #runGroup(stage: GroupStage, scope: Scope): Promise<Obstacle> {
    const { host, clock } = this.#parts;
    const declared = inheriting(stage.group, scope.inheritance);
    await this.#ready.turnOf(declared);
    if (scope.stopped) return this.#skip(stage, scope.stopped);
    const wait = new Activity();
    scope.add(wait);
    let group: Group;
    try {
      group = await host.acquireGroup(declared, {
        signal: wait.controller.signal,
        group: scope.group,
      });
    } catch (error) {
      if (!(error instanceof AllotError)) throw error;
      if (wait.reason) return this.#skip(stage, wait.reason);
      return this.#refuseGroup(stage, error);
    } finally {
      scope.delete(wait);
    }

    const time = declared.resources?.time;
    const inner = new Scope(scope, group, inheritanceOf(declared, group));
    const expire = (): void => {
      const reason = `group ${stage.name} ran past its ${formatDuration(time!)}`;
      inner.stop('terminate', reason);
      this.root.stop('finish', reason);
    };
    const stopTimer = time === undefined ? undefined : clock.after(time, expire);
    const obstacle = await this.#runStages(stage.stages, inner);
    stopTimer?.();
    group.release();
    return obstacle;
  }

  #refuseGroup(stage: GroupStage, error: AllotError): Obstacle {
    const reason = `group ${stage.name} was refused`;
    this.root.stop('finish', reason);
    return this.#endAll(stage, { status: 'failed', error, attempts: [] }, reason);
  }

  #end({ id, name, tag }: Task, ending: Ending): Obstacle {
    this.#parts.onEnd(defined({ id: id!, name, tag, ...ending }));
    const { status, reason } = ending;
    if (status === 'completed') return undefined;
    return (
      reason ??
      `${titleOf({ name, tag })} ${status === 'ignored' ? 'failed and was ignored' : status}`
    );
  }

  #skip(stage: Stage, reason: string): Obstacle {
    return this.#endAll(stage, { status: 'skipped', reason, attempts: [] }, reason);
  }

  #endAll(stage: Stage, ending: Ending, obstacle: string): string {
    for (const task of tasksOf([stage])) this.#end(task, ending);
    return obstacle;
  }
}

async function firstOf(ends: readonly Promise<Obstacle>[]): Promise<Obstacle> {
  return (await Promise.all(ends)).find(Boolean);
}
