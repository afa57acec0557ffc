// The job scheduler of Yandex's mastermind: a limit of N means that N such jobs saturate a resource.
import { AllotError, type Consumption, definePlugin, suggest, type TaskInput } from 'allot';
import { z } from 'zod';

const limit = z.number().min(1);

const jobTypeSchema = z.strictObject({
  priority: z.number().optional(),
  preemptible: z.boolean().optional(),
  max_executing_jobs: z.int().min(1).optional(),
  /** By resource type, or by role and then resource type. */
  resource_limits: z.record(z.string(), z.union([limit, z.record(z.string(), limit)])).default({}),
});

const configSchema = z.record(z.string(), jobTypeSchema);

/** A job type is a task's name. */
/** The options of `sched`. */
export type SchedConfig = z.input<typeof configSchema>;

type Limits = { readonly [name: string]: number | Limits };
type Uses = NonNullable<TaskInput['uses']>;
type Level = Consumption & { level: number };

/** The level, out of 100, that one task puts on each (type, id). Two roles on one resource add up. */
export function reportResources(
  task: Pick<TaskInput, 'name' | 'uses'>,
  config: SchedConfig,
): Level[] {
  const { name, uses } = task;
  if (!uses) return [];
  const jobType = lookUp(config, name, 'job type');
  const levels = new Map<string, Level>();
  for (const use of levelsOf(uses, jobType.resource_limits ?? {}, `job type "${name}"`)) {
    const key = JSON.stringify([use.type, use.id]);
    levels.set(key, { ...use, level: use.level + (levels.get(key)?.level ?? 0) });
  }
  return [...levels.values()];
}

function levelsOf(uses: Uses, limits: Limits, owner: string): Level[] {
  return Object.entries(uses).flatMap(([name, used]) => {
    const isRole = typeof used === 'object' && !Array.isArray(used);
    const found = lookUp(limits, name, isRole ? 'role' : 'resource', owner);
    if (isRole && typeof found === 'object')
      return levelsOf(used, found, `role "${name}" of ${owner}`);
    if (!isRole && typeof found === 'number') {
      return [used].flat().map((id) => ({ type: name, id: String(id), level: 100 / found }));
    }
    const fix = isRole ? 'a resource: give its id' : 'a role: give a map of its resources';
    throw new AllotError('invalid-input', `in ${owner}, "${name}" is ${fix}.`);
  });
}

function lookUp<Value>(
  known: Readonly<Record<string, Value>>,
  name: string,
  kind: string,
  owner = 'sched',
): Value {
  if (Object.hasOwn(known, name)) return known[name]!;
  throw new AllotError(
    'invalid-input',
    `${owner} has no ${kind} "${name}". ${suggest(name, Object.keys(known))}`,
  );
}

/** Turns a task's `uses` into meter levels, and sets its priority, by job type. */
export default definePlugin({
  name: 'sched',
  options: configSchema,
  setup: (config) => ({
    beforeSubmit({ task }) {
      const consumes = reportResources(task, config);
      if (!Object.hasOwn(config, task.name)) return undefined;
      const { priority, preemptible, max_executing_jobs: most } = config[task.name]!;
      if (most) consumes.push({ type: 'max_executing_jobs', id: task.name, level: 100 / most });
      return {
        consumes,
        priority: task.priority ?? priority,
        preemptible: task.preemptible ?? preemptible,
        reason: `job type ${task.name}`,
      };
    },
  }),
});
