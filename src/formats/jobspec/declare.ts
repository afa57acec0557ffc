// Settles what one entry of a jobspec declares: its resources, by name or inline, and its attributes.
import { declaredBy, resize, SHARED_NODE } from '../../model/amounts.ts';
import { AllotError } from '../../model/errors.ts';
import { defined } from '../../lib/plain.ts';
import { suggest } from '../../lib/suggest.ts';
import type { Task } from '../../model/task.ts';
import { asList } from '../../model/terms.ts';
import type { Requested, Entry } from './compspec-schema.ts';

export type Declaration = Pick<Task, 'resources' | 'shape' | 'env' | 'cwd'>;

/** Finds each of the names in `a|b`. */
export function lookUp<Value>(
  names: string,
  known: Readonly<Record<string, Value>>,
  complain: (problem: string) => Error,
): [name: string, value: Value][] {
  return names.split('|').map((part) => {
    const name = part.trim();
    if (Object.hasOwn(known, name)) return [name, known[name]!];
    throw complain(
      `nothing is defined under the name "${name}". ${suggest(name, Object.keys(known))}`,
    );
  });
}

/** A task's own attributes beat those of its resources, which beat those of its group. */
export function declare(
  entry: Pick<Entry, 'resources' | 'shape' | 'attributes' | 'env' | 'cwd'>,
  named: Readonly<Record<string, Requested>>,
  group: Declaration | undefined,
  complain: (problem: string, key: string) => Error,
): Declaration {
  const refuse = (problem: string): Error => complain(problem, 'resources');
  const demands =
    typeof entry.resources === 'string'
      ? lookUp(entry.resources, named, refuse).map(([, demand]) => demand)
      : asList(entry.resources);
  const demand = demands.length > 1 ? merged(demands, refuse) : demands[0];
  if (demand?.shape && entry.shape) throw refuse('describes a shape, and so does shape. Keep one.');

  const shape = entry.shape ?? demand?.shape;
  const { attributes: own } = entry;
  const time = own?.duration ?? demand?.resources.time ?? demand?.attributes.duration;
  const resources = defined({ ...demand?.resources, time });
  try {
    for (const one of asList(shape)) declaredBy(one, resources);
  } catch (error) {
    throw error instanceof AllotError ? refuse(error.message) : error;
  }

  const env = {
    ...group?.env,
    ...demand?.attributes.environment,
    ...own?.environment,
    ...entry.env,
  };
  return defined({
    shape,
    resources: Object.keys(resources).length > 0 ? resources : undefined,
    env: Object.keys(env).length > 0 ? env : undefined,
    cwd: entry.cwd ?? own?.cwd ?? demand?.attributes.cwd ?? group?.cwd,
  });
}

/** Alternatives differ in shape only, so flat amounts become shapes and the rest must agree. */
function merged(
  demands: readonly Requested[],
  refuse: (problem: string) => Error,
): Omit<Requested, 'shape'> & Pick<Task, 'shape'> {
  const rest = demands.map(({ resources, attributes }) => ({
    resources: { time: resources.time },
    attributes,
  }));
  if (new Set(rest.map((part) => JSON.stringify(part))).size > 1) {
    throw refuse('these alternatives differ in time or attributes. Put those on the task.');
  }
  const shape = demands.map((one) =>
    one.shape
      ? resize(one.shape, one.resources)
      : resize(SHARED_NODE, { cpus: 1, ...one.resources }),
  );
  return { ...rest[0]!, shape };
}
