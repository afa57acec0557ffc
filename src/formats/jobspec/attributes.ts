import { invalid } from '../../model/errors.ts';
import { numberOrText, reading } from '../../model/schema.ts';
import { parseDuration } from '../../model/units.ts';

/** In both dialects a bare duration is seconds, and 0 is no limit. */
export const durationSchema = numberOrText('300 or "2h 30m"').transform(
  reading((given) => parseDuration(Number(given) >= 0 ? Number(given) * 1000 : given) || undefined),
);

/** allot's own `time` counts milliseconds, so a small bare number is surely a mistake. */
export const timeSchema = numberOrText('"2h 30m"').transform(
  reading((given) => {
    const time = parseDuration(given);
    if (time >= 1000 || (time > 0 && Number.isNaN(Number(given)))) return time;
    throw invalid(`${given} would be ${time}ms. Add a unit, as in "${given}s" or "${given}m".`);
  }),
);
