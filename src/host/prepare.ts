// From a task's declaration to a sized attempt: plugins, then fit, for each of its shapes.
import { declaredBy } from '../model/amounts.ts';
import { type Attempt, type Draft, draftOf, withOptionalFields } from '../model/attempt.ts';
import { AllotError } from '../model/errors.ts';
import { frozen } from '../lib/plain.ts';
import type { Resources } from '../model/resources.ts';
import type { Shape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import { asList } from '../model/terms.ts';
import type { Hooks } from '../plugin/hooks.ts';
import type { Fitted } from './fit.ts';
import type { Site } from './site.ts';
import { andThen, type MaybePromise } from '../lib/maybe-promise.ts';

/** What tells one attempt from another, before anything is decided. */
type Identity = Pick<Attempt, 'id' | 'taskId' | 'task' | 'submit' | 'failures'>;

/** The attempt as far as it got and, if it cannot run, why. */
export interface Prepared {
  readonly attempt: Attempt;
  readonly error?: AllotError;
  /** Sizing it again starts from the same declaration, and mostly comes to the same fit. */
  readonly declared?: Attempt;
  readonly fit?: Fitted;
}

const NONE: readonly never[] = Object.freeze([]);
const NOTHING = Object.freeze({});
const JUST_ONE_CPU = Object.freeze({ cpus: 1 });
const ONE_CORE: Shape = frozen({ type: 'node', with: [{ type: 'core', count: 1 }] });

/**
 * Sizes an attempt afresh from its task; with no `hooks`, as it is declared. `last` is its last sizing.
 * Alternatives that are refused are dropped, unless all are.
 */
export function prepare(
  attempt: Attempt,
  site: Site,
  hooks?: Hooks,
  last?: Prepared,
): MaybePromise<Prepared> {
  const { shape } = attempt.task;
  if (!Array.isArray(shape))
    return prepareShape(last?.declared ?? declaredAttempt(attempt), site, hooks, last?.fit);

  const each = shape.map((one) => prepareShape(declaredAttempt(attempt, one), site, hooks));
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
  declared: Attempt,
  site: Site,
  hooks?: Hooks,
  lastFit?: Fitted,
): MaybePromise<Prepared> {
  try {
    const sized = hooks ? hooks.ask('beforeSubmit', declared) : declared;
    if (!(sized instanceof Promise)) return fitted(declared, sized, site, lastFit);
    return sized.then(
      (later) => fitted(declared, later, site, lastFit),
      (error: unknown) => refused(declared, error),
    );
  } catch (error) {
    return refused(declared, error);
  }
}

/** An attempt before any plugin has seen it, in one of its task's shapes. */
export function declaredAttempt(
  { id, taskId, task, submit, failures }: Identity,
  shape: Shape | undefined = Array.isArray(task.shape) ? task.shape[0] : task.shape,
): Attempt {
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
  return Object.freeze(withOptionalFields(attempt, task));
}

function withOneCpu(declared: Resources): Resources {
  return declared === NOTHING ? JUST_ONE_CPU : Object.freeze({ ...declared, cpus: 1 });
}

function fitted(declared: Attempt, sized: Attempt, site: Site, lastFit?: Fitted): Prepared {
  try {
    const attempt = draftOf(sized);
    const fit = site.fitter.fit(attempt, lastFit);
    const { resources, shape, reasons } = fit;
    attempt.resources = resources;
    attempt.shape = shape;
    if (reasons.length > 0) attempt.reasons = Object.freeze([...attempt.reasons, ...reasons]);
    site.chargesFor(attempt);
    return { attempt: Object.freeze(attempt), declared, fit };
  } catch (error) {
    const inGroup = site.depth > 0 && error instanceof AllotError && error.code === 'misfit';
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
