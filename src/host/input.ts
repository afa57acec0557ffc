// Checks what callers hand to the host, and makes it read-only.
import { z } from 'zod';
import type { Unit } from '../cluster/allocation.ts';
import { suggest } from '../lib/suggest.ts';
import type { Attempt } from '../model/attempt.ts';
import { SIZE_FIELDS } from '../model/dimensions.ts';
import { invalid } from '../model/errors.ts';
import { consumptionSchema } from '../model/meters.ts';
import {
  CAUSES,
  type Failure,
  failureSchema,
  outcomeSchema,
  type ParsedOutcome,
  type Usage,
  usageSchema,
  withFailureStated,
} from '../model/outcome.ts';
import { keyed } from '../lib/keyed.ts';
import { frozen } from '../lib/plain.ts';
import { resourcesSchema } from '../model/resources.ts';
import { about, apart, compiled, parse, word, type Parser } from '../model/schema.ts';
import { shapeParser } from '../model/shape.ts';
import { patchableFields, type Task, taskSchema } from '../model/task.ts';
import { checkDeclaration } from './prepare.ts';

const aboutTask = about('task');
const aboutOutcome = about('outcome');
const shapesParser: Parser<Task['shape']> = {
  safeParse(value, params) {
    const quick = Array.isArray(value) ? undefined : shapeParser.safeParse(value, params);
    return quick?.success ? quick : taskSchema.shape.shape.safeParse(value, params);
  },
};
const quickTaskSchema = compiled(taskSchema.extend({ shape: apart(shapesParser).optional() }));
const quickOutcomeSchema = compiled(outcomeSchema);

/** The host wrote these amounts, so a small size is no forgotten unit. */
const bytes = z.number().positive().optional();
const settledResources = resourcesSchema.extend(keyed(SIZE_FIELDS, () => bytes));
const failuresSchema = z.array(failureSchema.extend({ resources: settledResources }));

export const unitsSchema = z.array(
  z.object({ path: word, type: z.string(), amount: z.number().min(0) }),
);

const stopSchema = z.strictObject({
  cause: z.enum(CAUSES).default('error'),
  message: z.string().optional(),
});

/** The failure that an attempt is stopped with. */
export type Stop = z.output<typeof stopSchema>;

/** What the host relies on. A shape is checked when it is compiled. */
const oneAttempt = z.object({
  id: word,
  taskId: word,
  task: z.object({ name: word }),
  number: z.int().min(1),
  submit: z.number(),
  failures: failuresSchema,
  reasons: z.array(z.object({})),
  declared: settledResources,
  resources: settledResources,
  shape: z.object({}),
  consumes: z.array(consumptionSchema),
  priority: z.number(),
  preemptible: z.boolean(),
  expectedTime: z.number().min(0).optional(),
  ...patchableFields,
  variant: word.optional(),
  env: z.object({}),
});
const attemptSchema = compiled(oneAttempt.extend({ alternatives: z.array(oneAttempt).optional() }));

export function parseTask(task: unknown): Task {
  return frozen(checkDeclaration(parse(quickTaskSchema, task, aboutTask)));
}

export function parseFailures(failures: unknown): readonly Failure[] {
  return frozen(parse(failuresSchema, failures, about('failures')));
}

export function parseOutcome(outcome: unknown): ParsedOutcome {
  return parse(quickOutcomeSchema, withFailureStated(outcome) ?? {}, aboutOutcome);
}

export function parseUnits(units: unknown): readonly Unit[] {
  return parse(unitsSchema, units, about('held'));
}

/** Only own keys count, so that an `AbortController` serves as options. */
export function checkOptions(method: string, options: object, known: readonly string[]): void {
  for (const key of Object.keys(options))
    if (!known.includes(key))
      throw invalid(`${method} has no option "${key}". ${suggest(key, known)}`);
}

export function parseUsage(usage: unknown): Usage {
  return Object.freeze(parse(usageSchema, usage, about('usage')));
}

export function parseStop(stop: unknown): Stop {
  return parse(stopSchema, stop ?? {}, about('stop'));
}

/** One that the host made is frozen. Any other has been through JSON, and perhaps another language. */
export function checkAttempt(attempt: Attempt): Attempt {
  if (Object.isFrozen(attempt) && attempt?.shape && attempt.taskId) return attempt;
  parse(attemptSchema, attempt, (problem, path) =>
    invalid(`${problem} Pass what prepare gave, or lease.attempt.`, { path: ['attempt', ...path] }),
  );
  return frozen(attempt);
}
