import { numberOrText, reading } from '../../model/schema.ts';
import { parseDuration } from '../../model/units.ts';

/** In both dialects a bare duration is seconds, and 0 is no limit. */
export const durationSchema = numberOrText('300 or "2h 30m"').transform(
  reading((given) => parseDuration(Number(given) >= 0 ? Number(given) * 1000 : given) || undefined),
);
