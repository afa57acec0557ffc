// What an attempt really gets, where the engine does not submit it just as it was sized.
import { defined } from '../../lib/plain.ts';
import type { Attempt } from '../../model/attempt.ts';
import { shortfalls } from '../../model/reductions.ts';
import type { Resources } from '../../model/resources.ts';
import type { Params, PipelineRequest } from './messages.ts';
import { atLeast, SAFETY } from './safety.ts';
import { asStated } from './scheduler-flags.ts';
import type { Sized } from './task.ts';

/** The engine runs the same script again, so the new attempt has the old one's size. */
export function repeated(last: Sized, { attempt }: Sized): Sized {
  const reasons = last.attempt?.reasons ?? [];
  return { ...last, attempt: attempt && { ...attempt, resources: last.size.resources, reasons } };
}

export function asSubmitted(
  sized: Attempt,
  request: PipelineRequest,
  { queue = sized.queue, resources, array }: Omit<Params<'submit'>, 'id'>,
): Attempt {
  let attempt: Attempt = defined({ ...sized, queue });
  const change = (to: Resources, reason: string): void => {
    const [from, real] = [attempt.resources, asStated(to, request)];
    const fields = [...shortfalls(from, real), ...shortfalls(real, from)];
    const reasons = fields.map((field) =>
      defined({ plugin: SAFETY, field, from: from[field], to: real[field], reason }),
    );
    const changed = Object.fromEntries(fields.map((field) => [field, real[field]]));
    const all = defined({ ...from, ...changed });
    attempt = { ...attempt, resources: all, reasons: [...attempt.reasons, ...reasons] };
  };
  if (resources) change(resources, 'the pipeline computes it from the rest of the size');
  if (array)
    change(atLeast(attempt.resources, array), 'a job array gives each task as much as its largest');
  return attempt;
}
