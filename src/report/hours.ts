// Reserved hours on the page: what was used, never used, lost to a failure, or not measured.
import { type Hours, isAtLeast } from '../analysis/replay/account.ts';
import { legend, type Markup, type Part, segment } from './markup.ts';

/** Hours, or money. */
type Split = Partial<Hours>;

/** What completed attempts reserved with no measure of their use. That of the others counts as lost. */
function unknownIn({
  reserved = 0,
  unused = 0,
  lost = 0,
  used = 0,
  unmeasured = 0,
}: Split): number {
  return Math.min(unmeasured, Math.max(0, reserved - unused - lost - used));
}

/** `12`, `at least 12` or `unknown`. */
export function amountOf(
  hours: Hours,
  part: 'unused' | 'wasted',
  show: (hours: number) => string,
): string {
  const amount = hours[part];
  if (amount === undefined) return 'unknown';
  const isMore = isAtLeast({ ...hours, unmeasured: unknownIn(hours) });
  return isMore ? `at least ${show(amount)}` : show(amount);
}

/** `7 never used` and `9 lost to failures`. The two call for opposite advice. */
export function splitOf(hours: Hours, show: (hours: number) => string): string[] {
  const { unused, lost } = hours;
  const first =
    unused === undefined ? 'use not recorded' : `${amountOf(hours, 'unused', show)} never used`;
  return lost ? [first, `${show(lost)} lost to failures`] : [first];
}

/** Against `whole`. */
export function wasteBar(hours: Split, whole = hours.reserved ?? 0): Part {
  const { reserved = 0, unused = 0, lost = 0 } = hours;
  const unknown = unknownIn(hours);
  const parts = { used: reserved - unused - lost - unknown, unknown, wasted: unused, failed: lost };
  return Object.entries(parts).map(([kind, amount]) => segment(kind, amount / whole));
}

export function wasteLegend(all: readonly Split[]): Markup {
  return legend({
    used: 'Used',
    unknown: all.some((one) => unknownIn(one) > 1e-6 * (one.reserved ?? 0)) && 'Use not recorded',
    wasted: 'Reserved and never used',
    failed: all.some(({ lost }) => lost) && 'Used, and lost to a failure',
  });
}
