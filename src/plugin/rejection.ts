import { z } from 'zod';
import type { Attempt } from '../model/attempt.ts';
import { AllotError, type Place } from '../model/errors.ts';
import { word } from '../model/schema.ts';
import { masked, secretsOf } from '../model/secrets.ts';

export const rejectionSchema = z.strictObject({
  /** Refuses the task, for this reason. No later plugin can undo it. */
  reject: word.optional(),
  /** With `reject`: what that means for a workflow. The default is `finish`. */
  action: z.enum(['ignore', 'finish', 'terminate']).optional(),
});

/** How `beforeSubmit`, `beforeAcquire` or `beforeStart` refuses a task. */
export type Rejection = z.input<typeof rejectionSchema>;

export class RejectedError extends AllotError {
  readonly action: NonNullable<Rejection['action']>;

  constructor(attempt: Attempt, { reject, action = 'finish' }: Rejection, place: Place) {
    super(
      'rejected',
      masked(`rejected "${attempt.task.name}": ${reject}`, secretsOf(attempt)),
      place,
    );
    this.action = action;
  }

  override toJSON(): ReturnType<AllotError['toJSON']> & Pick<RejectedError, 'action'> {
    return { ...super.toJSON(), action: this.action };
  }
}

export function throwIfRejected(attempt: Attempt, answer: Rejection, place: Place): void {
  if (answer.reject !== undefined) throw new RejectedError(attempt, answer, place);
  if (answer.action)
    throw new AllotError(
      'plugin-failed',
      'action goes with reject. Give both, or decide in onFailure.',
      place,
    );
}
