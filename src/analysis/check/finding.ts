import type { TraceRecord } from '../../model/record.ts';

/** A mistake in a policy. Plugins add kinds of their own, and later releases may too. */
export interface Finding {
  readonly kind:
    | 'uncapped'
    | 'endless'
    | 'futile'
    | 'misfit'
    | 'unmatched'
    | 'unstable'
    | 'plugin-failed'
    | (string & {});
  /** The plugin that found it, if check itself did not. */
  readonly plugin?: string;
  /** The task that shows it, the selector, or a file and line. */
  readonly subject: string;
  /** The resource that it is about, if any. */
  readonly field?: string;
  readonly message: string;
  /** The attempts that prove it. Of many, the first few and the last. */
  readonly attempts: readonly TraceRecord[];
}

const FIRST_SHOWN = 5;

export function abridged(attempts: readonly TraceRecord[]): readonly TraceRecord[] {
  return attempts.filter((_, index) => index < FIRST_SHOWN || index === attempts.length - 1);
}
