// Holds a group's allocation while its tasks run.
import { systemClock } from '../lib/clock.ts';
import { AllotError } from '../model/errors.ts';
import type { Task } from '../model/task.ts';
import { formatDuration } from '../model/units.ts';
import type { Entry } from '../history/journal/entries.ts';
import { inheritanceOf } from './inherit.ts';
import { Activity, type Scope } from './scope.ts';
import type { Setup } from './setup.ts';

export interface GroupParts extends Pick<Setup, 'host' | 'hostOptions'> {
  readonly onGroup?: (entry: Entry<'group'>) => void;
  readonly batch: Promise<void>;
  readonly fail: (reason: string) => void;
}

/**
 * Gives the scope its group, and resolves to what releases that. If the group is refused or the
 * run stops first, the scope gets none. `held` is the group as an earlier driver had it.
 */
export async function holdGroup(
  declared: Task,
  scope: Scope,
  held: Entry<'group'> | undefined,
  { host, hostOptions: { clock = systemClock }, onGroup, fail, batch }: GroupParts,
): Promise<(() => void) | undefined> {
  const { id, name, resources: { time } = {} } = declared;
  const wait = new Activity(held !== undefined);
  const options = {
    signal: wait.controller.signal,
    group: scope.outer!.group,
    held: held?.units,
    batch,
  };
  try {
    scope.group = await scope.during(wait, () => host.acquireGroup(declared, options));
  } catch (error) {
    if (!(error instanceof AllotError)) throw error;
    if (wait.reason) return undefined;
    scope.refusal = error;
    fail(`group ${name} was refused`);
    return undefined;
  }

  const { group } = scope;
  scope.inheritance = inheritanceOf(declared, group);
  const start = held?.time ?? clock.now();
  onGroup?.({ type: 'group', id: id!, units: group.allocation.units, time: start });
  const expire = (): void => {
    const reason = `group ${name} ran past its ${formatDuration(time!)}`;
    scope.stop('terminate', reason);
    fail(reason);
  };
  const stopTimer =
    time === undefined ? undefined : clock.after(start + time - clock.now(), expire);
  return () => {
    stopTimer?.();
    group.release();
  };
}
