// Hands each task of a workflow to the host once what it needs has ended, and holds its groups.
import { setImmediate } from 'node:timers/promises';
import type { Lease } from '../host/lease.ts';
import type { Executor, TaskResult } from '../host/api.ts';
import type { Attempt } from '../model/attempt.ts';
import type { GroupStage } from '../model/jobspec.ts';
import { isOutcomeUnknown, type Outcome } from '../model/outcome.ts';
import { type Task, titleOf } from '../model/task.ts';
import { adoptionOf, stopAttempt } from './adoption.ts';
import { type TaskEnding, TaskResults, obstacleOf } from './task-results.ts';
import type { Entry } from '../history/journal/entries.ts';
import { holdGroup } from './groups.ts';
import { inheriting } from './inherit.ts';
import { findMisfits } from './misfits.ts';
import type { OpenAttempt, TaskHistory } from '../history/journal/state.ts';
import type { WorkflowTask } from './result.ts';
import { Activity, Scope } from './scope.ts';
import type { Setup } from './setup.ts';
import type { LinkedStage, Step } from './steps.ts';

/** How attempts are carried out: for real, or in a dry run. */
export interface Attempts {
  start(step: Step, attempt: Attempt, lease: Lease): Promise<Outcome>;
  adopt(open: OpenAttempt, attempt: Attempt, lease: Lease): Promise<Outcome>;
  /** Sets aside what a task left unfinished before it was taken out of the jobspec. */
  abandon?(task: TaskHistory): void;
}

export interface DriverParts extends Setup {
  readonly attempts: Attempts;
  readonly keepGoing: boolean;
  readonly onGroup?: (entry: Entry<'group'>) => void;
  readonly onEnd?: (task: WorkflowTask) => void;
}

export class Driver {
  readonly root = new Scope();
  readonly ends: TaskResults;
  readonly #parts: DriverParts;
  #batch?: Promise<void>;

  constructor(parts: DriverParts) {
    this.#parts = parts;
    this.ends = new TaskResults((task) => {
      if (task.status === 'completed')
        parts.fingerprints.completedBy.set(task.id, task.attempts.at(-1)!.id);
      parts.fingerprints.inputs.globs.noteChange();
      parts.onEnd?.(task);
    });
    // A record comes before its capacity is offered again, so no waiting task slips in after a stop.
    parts.host.onRecord(({ errorAction, name }) => {
      if (errorAction === 'FINISH') this.#fail(`${name} failed`);
      if (errorAction === 'TERMINATE') this.#fail(`${name} failed`, 'terminate');
    });
  }

  async run(stages: readonly LinkedStage[]): Promise<void> {
    const { host, plan, attempts } = this.#parts;
    const ends = await Promise.all(plan.stale.map((open) => this.#stopStale(open)));
    const completed = new Set(plan.stale.filter((_, at) => ends[at] === 'completed'));
    for (const task of this.root.stopped ? [] : plan.abandoned)
      if (!task.open || !completed.has(task.open)) attempts.abandon?.(task);
    for (const [step, past] of plan.kept)
      if (past.ended)
        this.ends.set(step, { status: 'completed', cached: true, attempts: past.attempts });

    const late = stages.filter(
      ({ stage, steps }) =>
        stage.dependsOn.length > 0 &&
        steps.length > 0 &&
        !steps.some((step) => plan.kept.has(step)),
    );
    for (const [{ stage, steps }, ending] of await findMisfits(late, host)) {
      if ('group' in stage) this.#fail(`group ${stage.name} was refused`);
      const reason = obstacleOf(this.ends.set(steps[0]!, ending));
      for (const step of steps.slice(1))
        this.ends.set(step, 'group' in stage ? ending : skipped(reason));
    }
    await this.#runStages(stages, this.root);
  }

  /** What becomes ready in one turn of the event loop joins the queue together. */
  #joinBatch(): Promise<void> {
    return (this.#batch ??= setImmediate().then(() => (this.#batch = undefined)));
  }

  #fail(reason: string, how: 'finish' | 'terminate' = 'finish'): void {
    if (!this.#parts.keepGoing) this.root.stop(how, reason);
  }

  /** While one of these may still run, nothing starts, since it may write what the new tasks do. */
  async #stopStale(open: OpenAttempt): Promise<TaskResult['status']> {
    const { host, attempts, plan } = this.#parts;
    const adopt: Executor = (attempt, lease) => attempts.adopt(open, attempt, lease);
    const isRerun = plan.rerun.has(open.start.attempt.taskId);
    const { status, error } = await stopAttempt(host, open, adopt, isRerun);
    if (isOutcomeUnknown(error))
      this.root.stop('finish', `${titleOf(open.start)} could not be stopped (${error.message})`);
    return status;
  }

  async #runStages(stages: readonly LinkedStage[], scope: Scope): Promise<void> {
    const runs = stages.flatMap((linked) => {
      const left = linked.steps.filter((step) => !this.ends.get(step));
      if ('group' in linked.stage)
        return left.length > 0 ? this.#runGroup(linked.stage, linked, scope) : [];
      return left.map(async (step) => void this.ends.set(step, await this.#runStep(step, scope)));
    });
    await Promise.all(runs);
  }

  /** What is adopted waits for nothing, and so has its capacity booked before anything new starts. */
  async #runStep(step: Step, scope: Scope): Promise<TaskEnding> {
    const { plan, fingerprints } = this.#parts;
    const { open, attempts: earlier = [] } = plan.kept.get(step) ?? {};
    if (!open) {
      const obstacle = await this.ends.after(step.needs);
      // A group that paused would seem to hold its capacity for ever.
      const pause = fingerprints.inputs.refresh(step, !scope.group);
      if (pause) await pause;
      if (scope.refusal) return { status: 'failed', error: scope.refusal, attempts: [] };
      if (obstacle && !step.stage.allowFailed) return skipped(obstacle);
      if (scope.stopped) return { ...skipped(scope.stopped), attempts: earlier };
    }

    const inputSize = step.task.inputSize ?? fingerprints.inputs.of(step)?.size;
    const declared = step.stage.local ? step.task : inheriting(step.task, scope.inheritance);
    const activity = new Activity(open !== undefined);
    const { status, error, attempts } = await scope.during(activity, () =>
      this.#runTask(
        step,
        inputSize === undefined ? declared : { ...declared, inputSize },
        scope,
        activity,
      ),
    );
    const all = [...earlier, ...attempts];
    if (status === 'failed') this.#fail(`${titleOf(step.task)} failed`);
    if (status !== 'cancelled') return { status, error, attempts: all };
    return {
      status: activity.started ? status : 'skipped',
      reason: activity.reason ?? scope.stopped,
      attempts: all,
    };
  }

  async #runTask(step: Step, task: Task, scope: Scope, activity: Activity): Promise<TaskResult> {
    const { host, attempts, plan, backends } = this.#parts;
    const { open, failures } = plan.kept.get(step) ?? {};
    const execute: Executor = (attempt, lease) => {
      activity.started = true;
      return attempt.id === open?.start.attempt.id
        ? attempts.adopt(open, attempt, lease)
        : attempts.start(step, attempt, lease);
    };
    const options = {
      signal: activity.controller.signal,
      group: scope.group,
      book: !step.stage.local,
      remote: !step.stage.local && backends.main.files !== 'local',
      failures,
    };
    if (!open) return host.run(task, execute, { ...options, batch: this.#joinBatch() });

    const adopted = await host.run(task, execute, {
      ...options,
      ...adoptionOf(open, task, failures),
    });
    const wasLost = adopted.status === 'cancelled' && adopted.attempts.length === 1;
    if (!wasLost || scope.stopped) return adopted;
    const again = await host.run(task, execute, options);
    return { ...again, attempts: [...adopted.attempts, ...again.attempts] };
  }

  async #runGroup({ group }: GroupStage, linked: LinkedStage, outer: Scope): Promise<void> {
    const { past, plan } = this.#parts;
    const scope = new Scope(outer);
    const declared = inheriting(group, outer.inheritance);
    const isAdopted = linked.steps.some((step) => plan.kept.get(step)?.open);
    const held = isAdopted ? past.groups.get(group.id!) : undefined;
    const isWanted = held ?? (await this.#isWanted(linked, scope));
    const fail = (reason: string): void => this.#fail(reason);
    const parts = { ...this.#parts, fail, batch: this.#joinBatch() };
    const release = isWanted ? await holdGroup(declared, scope, held, parts) : undefined;
    await this.#runStages(linked.inner, scope);
    release?.();
  }

  /** Waits for what a group needs, and says whether any of its tasks may then run. */
  async #isWanted({ needs, steps }: LinkedStage, scope: Scope): Promise<boolean> {
    const obstacle = await this.ends.after(needs);
    if (scope.stopped ?? scope.refusal) return false;
    return !obstacle || steps.some(({ stage }) => stage.allowFailed);
  }
}

function skipped(reason: string): TaskEnding {
  return { status: 'skipped', reason, attempts: [] };
}
