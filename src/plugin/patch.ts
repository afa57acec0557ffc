import { z } from 'zod';
import { type Attempt, draftOf, type Reason } from '../model/attempt.ts';
import type { Place } from '../model/errors.ts';
import { consumptionSchema, meterKey } from '../model/meters.ts';
import { joinAvoided, joinPreferences, joinRequirements, queueSchema } from '../model/placement.ts';
import { defined, frozen } from '../lib/plain.ts';
import { type Resources, resourcesSchema } from '../model/resources.ts';
import { duration, environment } from '../model/schema.ts';
import { secretsInJson } from '../model/secret-rules.ts';
import { masked } from '../model/secrets.ts';
import { patchableFields } from '../model/task.ts';
import { throwIfRejected, rejectionSchema } from './rejection.ts';

export const patchSchema = z.strictObject({
  /** Merged by key. */
  resources: resourcesSchema.optional(),
  /** Merged by type and id. */
  consumes: z.array(consumptionSchema).optional(),
  priority: z.number().optional(),
  preemptible: z.boolean().optional(),
  queue: queueSchema.optional(),
  /** A forecast of how long the attempt runs, for backfill only. */
  expectedTime: duration.optional(),
  /** Merged by key. */
  env: environment.optional(),
  ...patchableFields,
  /** Recorded with each change. A map gives each field its own, as in `{ memory: 'why' }`. */
  reason: z.union([z.string(), z.record(z.string(), z.string())]).optional(),
  ...rejectionSchema.shape,
});

/** What `beforeSubmit` may change. */
export type Patch = z.input<typeof patchSchema>;

/** The attempt after a plugin's patch, with a reason for everything that the patch changed. */
export function applyPatch(
  attempt: Attempt,
  patch: z.output<typeof patchSchema>,
  place: Place,
): Attempt {
  throwIfRejected(attempt, patch, place);

  const plugin = place.plugin!;
  const reasons: Reason[] = [];
  const note = (field: string, from: unknown, to: unknown): void => {
    const reason = typeof patch.reason === 'object' ? patch.reason[field] : patch.reason;
    const noted: { -readonly [Field in keyof Reason]: Reason[Field] } = { plugin, field };
    if (from !== undefined) noted.from = frozen(shown(field, from));
    if (to !== undefined) noted.to = frozen(shown(field, to));
    if (reason !== undefined) noted.reason = reason;
    reasons.push(Object.freeze(noted));
  };
  const change = <T>(field: string, from: T, to: T = from): T => {
    const same =
      from === to ||
      (typeof to === 'object' && from !== undefined && JSON.stringify(from) === JSON.stringify(to));
    if (!same) note(field, from, to);
    return to;
  };

  const next = draftOf(attempt);
  if (patch.resources) {
    const resources: Record<string, unknown> = defined(attempt.resources);
    for (const field in patch.resources) {
      const to = patch.resources[field as keyof Resources];
      if (to !== undefined) resources[field] = change(field, resources[field], to);
    }
    next.resources = frozen(resources);
  }
  if (patch.consumes) {
    const replaced = new Set(patch.consumes.map(meterKey));
    const kept = attempt.consumes.filter((use) => !replaced.has(meterKey(use)));
    next.consumes = change('consumes', attempt.consumes, frozen([...kept, ...patch.consumes]));
  }
  if (patch.env) {
    next.env = frozen({ ...attempt.env, ...patch.env });
    // Reasons end up in traces, and a value may be a secret.
    for (const [name, value] of Object.entries(patch.env)) {
      if (attempt.env[name] !== value) note(`env.${name}`, undefined, undefined);
    }
  }
  next.priority = change('priority', attempt.priority, patch.priority);
  next.preemptible = change('preemptible', attempt.preemptible, patch.preemptible);
  if (patch.queue) next.queue = change('queue', attempt.queue, patch.queue);
  if (patch.expectedTime !== undefined)
    next.expectedTime = change('expectedTime', attempt.expectedTime, patch.expectedTime);
  if (patch.requires?.length) {
    const all = joinRequirements(attempt.requires, patch.requires);
    next.requires = change('requires', attempt.requires, frozen(all));
  }
  if (patch.prefers?.length) {
    const all = joinPreferences(attempt.prefers, patch.prefers);
    next.prefers = change('prefers', attempt.prefers, frozen(all));
  }
  if (patch.avoids?.length)
    next.avoids = change(
      'avoids',
      attempt.avoids,
      frozen(joinAvoided(attempt.avoids, patch.avoids)),
    );
  if (patch.strategy) next.strategy = change('strategy', attempt.strategy, patch.strategy);
  if (patch.account !== undefined) next.account = change('account', attempt.account, patch.account);
  if (patch.image !== undefined) next.image = change('image', attempt.image, patch.image);
  if (patch.annotations)
    next.annotations = frozen({ ...attempt.annotations, ...patch.annotations });
  if (patch.executorOptions) {
    const all = { ...attempt.executorOptions };
    for (const [name, options] of Object.entries(patch.executorOptions)) {
      for (const [key, value] of Object.entries(options))
        change(`executorOptions.${name}.${key}`, all[name]?.[key], value);
      all[name] = { ...all[name], ...options };
    }
    next.executorOptions = frozen(all);
  }
  // An annotation changes nothing that needs a reason, and the record has it already.
  if (reasons.length === 0) return patch.annotations ? Object.freeze(next) : attempt;
  next.reasons = Object.freeze(
    attempt.reasons.length > 0 ? [...attempt.reasons, ...reasons] : reasons,
  );
  return Object.freeze(next);
}

/** An option is masked at once: if a later plugin replaces it, nothing would know it for a secret. */
function shown(field: string, value: unknown): unknown {
  if (!field.startsWith('executorOptions.')) return value;
  return masked(value, secretsInJson({ [field.slice(field.lastIndexOf('.') + 1)]: value }));
}
