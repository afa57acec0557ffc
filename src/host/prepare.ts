// From a task's declaration to a sized attempt: plugins, then fit, for each of its shapes.
import { declaredBy } from '../model/amounts.ts';
import { type Attempt, type Draft, draftOf } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import type { Failure } from '../model/outcome.ts';
import { frozen } from '../lib/plain.ts';
import type { Resources } from '../model/resources.ts';
import type { Shape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import { asList } from '../model/terms.ts';
import type { Site } from './site.ts';
import { andThen, type MaybePromise } from '../lib/maybe-promise.ts';

/** What tells one attempt from another, before anything is decided. */
export type Identity = Pick<Attempt, 'id' | 'taskId' | 'task' | 'submit'> & {
  failures: readonly Failure[];
};

/** The attempt as far as it got and, if it cannot run, why. */
export interface Prepared {
  readonly attempt: Attempt;
  readonly error?: AllotError;
}

export type BeforeSubmit = (attempt: Attempt) => MaybePromise<Attempt>;

const NONE: readonly never[] = Object.freeze([]);
const NOTHING = Object.freeze({});
const JUST_ONE_CPU = Object.freeze({ cpus: 1 });
const ONE_CORE: Shape = frozen({ type: 'node', with: [{ type: 'core', count: 1 }] });

/** Alternatives that are refused are dropped, unless all are. */
export function prepare(
  identity: Identity,
  site: Site,
  beforeSubmit: BeforeSubmit,
): MaybePromise<Prepared> {
  const { shape } = identity.task;
  if (!Array.isArray(shape)) return prepareShape(identity, shape, site, beforeSubmit);

  const each = shape.map((one) => prepareShape(identity, one, site, beforeSubmit));
  const settled = each.some((one) => one instanceof Promise)
    ? Promise.all(each.map(async (one) => one))
    : (each as Prepared[]);
  return andThen(settled, (all): Prepared => {
    const broken = all.find(({ error }) => error?.code === 'plugin-failed');
    const [first, ...alternatives] = all
      .filter(({ error }) => !error)
      .map(({ attempt }) => attempt);
    if (broken) return broken;
    if (!first) {
      if (all.some(({ error }) => error!.code !== 'misfit'))
        return all.find(({ error }) => error!.code !== 'misfit')!;
      const problems = all.map(({ error }, index) => `(${index + 1}) ${error!.problem}`);
      return {
        attempt: all[0]!.attempt,
        error: new AllotError('misfit', `no alternative fits. ${problems.join(' ')}`),
      };
    }
    return { attempt: frozen({ ...first, alternatives }) };
  });
}

function prepareShape(
  identity: Identity,
  shape: Shape | undefined,
  site: Site,
  beforeSubmit: BeforeSubmit,
): MaybePromise<Prepared> {
  const declared = declaredAttempt(identity, shape);
  try {
    const sized = beforeSubmit(declared);
    if (!(sized instanceof Promise)) return fitted(sized, site);
    return sized.then(
      (later) => fitted(later, site),
      (error: unknown) => refused(declared, error),
    );
  } catch (error) {
    return refused(declared, error);
  }
}

function declaredAttempt({ id, taskId, task, submit, failures }: Identity, shape?: Shape): Attempt {
  const declared: Resources = shape
    ? frozen(declaredBy(shape, task.resources))
    : (task.resources ?? NOTHING);
  const attempt: Draft = {
    id,
    taskId,
    task,
    number: failures.length + 1,
    submit,
    failures,
    reasons: NONE,
    declared,
    resources: shape || declared.cpus ? declared : withOneCpu(declared),
    shape: shape ?? ONE_CORE,
    consumes: task.consumes ?? NONE,
    priority: task.priority ?? 0,
    preemptible: task.preemptible ?? false,
    env: task.env ?? NOTHING,
  };
  if (task.queue !== undefined) attempt.queue = task.queue;
  if (task.expectedTime !== undefined) attempt.expectedTime = task.expectedTime;
  return Object.freeze(attempt);
}

function withOneCpu(declared: Resources): Resources {
  return declared === NOTHING ? JUST_ONE_CPU : Object.freeze({ ...declared, cpus: 1 });
}

function fitted(sized: Attempt, { fitter, booker, depth }: Site): Prepared {
  try {
    const attempt = draftOf(sized);
    const { resources, shape, reasons } = fitter.fit(attempt);
    attempt.resources = resources;
    attempt.shape = shape;
    if (reasons.length > 0) attempt.reasons = Object.freeze([...attempt.reasons, ...reasons]);
    booker.chargesFor(attempt);
    return { attempt: Object.freeze(attempt) };
  } catch (error) {
    const inGroup = depth > 0 && error instanceof AllotError && error.code === 'misfit';
    return refused(
      sized,
      inGroup
        ? new AllotError('misfit', `${error.problem} Its cluster is what its group holds.`)
        : error,
    );
  }
}

function refused(attempt: Attempt, error: unknown): Prepared {
  if (error instanceof AllotError) return { attempt, error };
  throw error;
}

/** Refuses a task that gives one amount both flat and in a shape. */
export function checkDeclaration(task: Task): Task {
  for (const shape of asList(task.shape)) declaredBy(shape, task.resources);
  return task;
}
