// Nextflow's MemoryUnit and Duration. Their text is stricter than allot's own, and a config that
// Nextflow would refuse must not pass here.
import { formatDuration, formatSize, parseDuration, parseSize } from 'allot';
import { Problem } from './problems.ts';

const NUMBER = String.raw`\d+(\.\d*)?`;
const TIME_UNIT = '(ms|millis?|s|sec|seconds?|m|min|minutes?|h|hours?|d|days?)';

const KINDS = {
  memory: {
    text: new RegExp(String.raw`^(\d+\s*[Bb]?|(${NUMBER}|\.\d+)\s*[KMGTPEkmgtpe]B?)$`),
    unit: /^[KMGTPE]?B$/i,
    example: '"2 GB"',
    parse: parseSize,
    format: formatSize,
  },
  duration: {
    text: new RegExp(String.raw`^((${NUMBER}\s*${TIME_UNIT}\s*)+|\d\d?:\d\d?:\d\d?)$`),
    unit: new RegExp(`^${TIME_UNIT}$`, 'i'),
    example: '"2h 30m"',
    parse: parseDuration,
    format: formatDuration,
  },
};

export type Kind = keyof typeof KINDS;

/** Where Java's arithmetic stops. */
export const LONGEST: number = 2 ** 63;
const LONGEST_TEXT = 100;

export class Quantity {
  readonly kind: Kind;
  /** Whole bytes or milliseconds. */
  readonly amount: number;

  constructor(kind: Kind, amount: number) {
    if (!(amount >= 0)) throw new Problem(`a ${kind} cannot be negative.`);
    this.kind = kind;
    this.amount = Math.min(Math.trunc(amount), LONGEST);
  }

  static parse(kind: Kind, text: string): Quantity {
    const { text: form, example, parse } = KINDS[kind];
    if (text.length <= LONGEST_TEXT && form.test(text)) return new Quantity(kind, parse(text));
    throw new Problem(
      `Nextflow does not take "${text.slice(0, LONGEST_TEXT)}" as a ${kind}. Write it as in ${example}.`,
      'IllegalArgumentException',
    );
  }

  /** `4.GB` or `2.h`, in any letter case. Undefined if that is no unit. */
  static of(count: number, unit: string): Quantity | undefined {
    const kind = (['duration', 'memory'] as const).find((one) => KINDS[one].unit.test(unit));
    return kind && new Quantity(kind, Math.round(count * KINDS[kind].parse(`1${unit}`)));
  }

  toString(): string {
    return KINDS[this.kind].format(this.amount);
  }
}
