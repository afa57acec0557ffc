// The span of time that the timeline shows, and where each moment of it falls.

const PIXELS_A_TICK = 90;
/** Room at the right, so that an attempt at the very end still shows. */
const MARGIN = 2;
/** Seconds between ticks. */
const STEPS = [0.1, 0.5, 1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21_600, 43_200];
const DAY = 86_400;
/** In milliseconds. A label shows nothing finer. */
const SHORTEST_SPAN = 1000;

export class View {
  readonly length: number;
  from = 0;
  to: number;
  /** In pixels. */
  width = 0;

  constructor(length: number) {
    this.length = this.to = length;
  }

  /** Shows this span, or the nearest to it that lies within the run. */
  set(from: number, to: number): void {
    const span = Math.min(this.length, Math.max(to - from, SHORTEST_SPAN));
    this.from = Math.max(0, Math.min(this.length - span, (from + to - span) / 2));
    this.to = this.from + span;
  }

  xAt(time: number): number {
    return ((time - this.from) / (this.to - this.from)) * (this.width - MARGIN);
  }

  timeAt(x: number): number {
    return this.from + (x / (this.width - MARGIN)) * (this.to - this.from);
  }

  ticks(): number[] {
    const least = ((this.to - this.from) / 1000 / this.width) * PIXELS_A_TICK;
    // Past a minute, a label has no fractions of a second.
    const steps = STEPS.filter((seconds) => seconds >= 1 || this.to < 60_000);
    const step = 1000 * (steps.find((seconds) => seconds >= least) ?? Math.ceil(least / DAY) * DAY);
    const first = Math.ceil(this.from / step);
    const count = Math.floor(this.to / step) - first + 1;
    return Array.from({ length: count }, (_, i) => (first + i) * step);
  }
}
