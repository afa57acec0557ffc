import type { Group } from '../host/api.ts';
import { LEAF_FIELDS } from '../model/dimensions.ts';
import type { Task } from '../model/task.ts';

/** The capacity that a group passes on. */
export type Inheritance = Pick<Task, 'shape' | 'resources'>;

export function inheritanceOf(declared: Task, held: Group): Inheritance {
  if (Array.isArray(declared.shape)) return { shape: held.shape };
  const { time, ...resources } = declared.resources ?? {};
  return { shape: declared.shape, resources };
}

/** A task that asks for no capacity of its own gets all of its group's. */
export function inheriting(task: Task, inheritance?: Inheritance): Task {
  const asks = task.shape ?? LEAF_FIELDS.some((field) => task.resources?.[field] !== undefined);
  if (asks || !inheritance) return task;
  return {
    ...task,
    shape: inheritance.shape,
    resources: { ...inheritance.resources, ...task.resources },
  };
}
