// Lowers resources to the most that passes a test, one amount at a time.
import type { Resources } from '../model/resources.ts';
import { MB } from '../model/units.ts';

/** One amount that fit can lower, in multiples of `step`. */
interface Dial {
  readonly step: number;
  get(resources: Resources): number | undefined;
  set(resources: Resources, amount: number): Resources;
}

function plainDial(field: 'cpus' | 'memory' | 'disk' | 'time', step: number): Dial {
  return {
    step,
    get: (resources) => resources[field],
    set: (resources, amount) => ({ ...resources, [field]: amount }),
  };
}

function deviceDial(field: 'count' | 'memory', step: number): Dial {
  return {
    step,
    get: ({ accelerator }) => accelerator?.[field],
    set: (resources, amount) => ({
      ...resources,
      accelerator: { ...resources.accelerator!, [field]: amount },
    }),
  };
}

/** What comes first is kept first. */
const DIALS = [
  deviceDial('count', 1),
  deviceDial('memory', MB),
  plainDial('memory', MB),
  plainDial('disk', MB),
  plainDial('time', 1),
  plainDial('cpus', 1),
];

/** Each chosen amount at its least: what was declared, or else the smallest there is. */
export function floorOf(chosen: Resources, declared: Resources): Resources {
  return DIALS.reduce((resources, dial) => {
    const amount = dial.get(chosen);
    return amount
      ? dial.set(resources, Math.min(amount, dial.get(declared) ?? dial.step))
      : resources;
  }, chosen);
}

/** From a floor that fits, raises each amount in turn as near to the chosen one as still fits. */
export function raise(
  floor: Resources,
  chosen: Resources,
  fits: (resources: Resources) => boolean,
): Resources {
  return DIALS.reduce((resources, dial) => {
    const [least, most] = [dial.get(resources), dial.get(chosen)];
    if (!least || !most) return resources;
    const at = (steps: number): Resources =>
      dial.set(resources, Math.max(least, Math.min(most, steps * dial.step)));
    if (fits(at(Infinity))) return at(Infinity);

    // Past this, halving an interval would no longer be exact.
    let failing = Math.min(Math.ceil(most / dial.step), 2 ** 50);
    let fitting = Math.floor(least / dial.step);
    while (failing - fitting > 1) {
      const tried = Math.floor((fitting + failing) / 2);
      if (fits(at(tried))) fitting = tried;
      else failing = tried;
    }
    return at(fitting);
  }, floor);
}

/** No amount above its maximum. One that is not asked for stays so. */
export function atMost(chosen: Resources, max: Resources): Resources {
  return DIALS.reduce((resources, dial) => {
    const most = dial.get(max) ?? Infinity;
    return (dial.get(resources) ?? 0) > most ? dial.set(resources, most) : resources;
  }, chosen);
}
