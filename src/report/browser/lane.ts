// One process on the timeline. Its attempts are on a canvas, which stays quick where elements would not.
import { markup, type Part } from '../markup.ts';
import { type Bar, type Gap, stack } from './layout.ts';
import type { View } from './view.ts';

const PADDING = 3;
const THICKEST_ROW = 14;
/** A thinner row is hard to point at. */
const EASY_ROW = 6;
const THINNEST_BAR = 1.5;
const PALE = 0.3;
/** Browsers leave a canvas blank that is much taller than this, in the screen's own pixels. */
const MOST_PIXELS = 12_000;
const PAPER_SCALE = 3;
const TALLEST_EXPANDED = 6000;

export class Lane {
  readonly element = document.createElement('div');
  readonly canvas: HTMLCanvasElement;
  readonly #bars: readonly Bar[];
  readonly #view: View;
  readonly #gaps: readonly Gap[];
  readonly #foldedHeight: number;
  /** Only a crowded lane has one. */
  readonly #expander: HTMLButtonElement | null;
  #isExpanded = false;
  /** The bars in view, each with its row. */
  #rows = new Map<Bar, number>();
  #rowHeight = 0;

  constructor(
    label: Part,
    bars: readonly Bar[],
    view: View,
    gaps: readonly Gap[],
    tallest: number,
  ) {
    [this.#bars, this.#view, this.#gaps] = [bars, view, gaps];
    const { count } = stack(bars);
    this.#foldedHeight = Math.min(count * THICKEST_ROW, tallest);
    const isCrowded = this.#foldedHeight / count < EASY_ROW;
    this.element.className = 'lane';
    this.element.innerHTML = markup`<div class="label">${label}${
      isCrowded && markup` <button aria-expanded="false">Expand</button>`
    }</div><canvas aria-hidden="true"></canvas>`.text;
    this.canvas = this.element.querySelector('canvas')!;
    this.#expander = this.element.querySelector('button');
    this.#expander?.addEventListener('click', () => {
      this.#toggle();
      this.#expander!.scrollIntoView({ block: 'nearest' });
    });
  }

  /** Whether the rows are too thin to pick from, and expanding would help. */
  get needsExpanding(): boolean {
    return this.#expander !== null && !this.#isExpanded && this.#rowHeight < EASY_ROW;
  }

  /** Expands the lane, and scrolls so that this bar stays where it is on the screen. */
  expandAround(bar: Bar): void {
    const onScreen = (): number => this.canvas.getBoundingClientRect().top + this.#middleOf(bar);
    const before = onScreen();
    this.#toggle();
    scrollBy(0, onScreen() - before);
  }

  #toggle(): void {
    this.#isExpanded = !this.#isExpanded;
    this.#expander!.ariaExpanded = String(this.#isExpanded);
    this.#expander!.textContent = this.#isExpanded ? 'Fold' : 'Expand';
    this.draw();
  }

  /** The attempts that wait or run in the span shown. */
  get inView(): Bar[] {
    return [...this.#rows.keys()];
  }

  /** The bar at a point, if it is big enough to have been aimed at; else all within reach, nearest first. */
  barsAt(x: number, y: number, reach: number): Bar[] {
    const near = this.inView.flatMap((bar) => {
      const [left, top, width, height] = this.#boxOf(bar);
      const distance = Math.max(0, left - x, x - left - width, top - y, y - top - height);
      return distance <= reach ? { bar, distance, width } : [];
    });
    const aimedAt = near.filter(({ distance, width }) => distance === 0 && width >= EASY_ROW);
    const hits = aimedAt.length > 0 && this.#rowHeight >= EASY_ROW ? aimedAt : near;
    return hits.sort((a, b) => a.distance - b.distance).map(({ bar }) => bar);
  }

  /** Only the bars in view are stacked, so they thicken as the reader zooms in. */
  draw(isForPaper = false): void {
    const view = this.#view;
    const bars = this.#bars.filter(({ submit, end }) => end >= view.from && submit <= view.to);
    const { rows, count } = stack(bars);
    const wanted =
      this.#isExpanded && !isForPaper ? Math.min(count * THICKEST_ROW, TALLEST_EXPANDED) : 0;
    const room = Math.max(this.#foldedHeight, wanted);
    [this.#rows, this.#rowHeight] = [rows, Math.min(THICKEST_ROW, room / count)];

    const height = room + 2 * PADDING;
    const scale = Math.min(isForPaper ? PAPER_SCALE : devicePixelRatio, MOST_PIXELS / height);
    this.canvas.style.height = `${height}px`;
    Object.assign(this.canvas, { width: view.width * scale, height: height * scale });
    const pen = this.canvas.getContext('2d')!;
    pen.scale(scale, scale);
    const style = getComputedStyle(this.canvas);
    const use = (colour: string): void => {
      pen.fillStyle = pen.strokeStyle = style.getPropertyValue(`--${colour}`);
    };
    const line = (from: number, fromY: number, to: number, toY: number): void => {
      pen.beginPath();
      pen.moveTo(view.xAt(from), fromY);
      pen.lineTo(view.xAt(to), toY);
      pen.stroke();
    };

    use('line');
    for (const tick of view.ticks()) pen.fillRect(Math.round(view.xAt(tick)), 0, 1, height);
    use('waiting');
    for (const bar of bars) {
      const left = view.xAt(bar.submit);
      pen.fillRect(left, this.#middleOf(bar) - 0.5, view.xAt(bar.start) - left, 1);
    }
    for (const kind of ['superseded', 'completed', 'aborted', 'retried', 'failed']) {
      use(kind);
      for (const bar of bars) if (bar.kind === kind) this.#fill(pen, bar);
    }
    pen.globalAlpha = 0.5;
    for (const bar of bars) {
      if (bar.earlier && rows.has(bar.earlier))
        line(bar.earlier.end, this.#middleOf(bar.earlier), bar.start, this.#middleOf(bar));
    }
    pen.globalAlpha = 1;
    use('muted');
    pen.setLineDash([4, 4]);
    for (const { at } of this.#gaps) line(at, 0, at, height);
  }

  /** Staging is drawn first, since that is where most of it usually lies. */
  #fill(pen: CanvasRenderingContext2D, bar: Bar): void {
    const [left, top, width, height] = this.#boxOf(bar);
    const { held, gauges } = bar.attempt;
    const ranFrom = held ? this.#view.xAt(bar.end - (gauges.time[1] ?? 0)) : left;
    const pale = Math.max(0, Math.min(width - THINNEST_BAR, ranFrom - left));
    pen.fillRect(left + pale, top, width - pale, height);
    if (pale === 0) return;
    pen.globalAlpha = PALE;
    pen.fillRect(left, top, pale, height);
    pen.globalAlpha = 1;
  }

  /** Where there is room, a hair of space parts a bar from its neighbours. */
  #boxOf(bar: Bar): [left: number, top: number, width: number, height: number] {
    const trimmed = (size: number): number => (size > 4 ? size - 1 : Math.max(THINNEST_BAR, size));
    // Zoomed far in, a bar's true edges are further out than a canvas can draw.
    const left = Math.max(-EASY_ROW, this.#view.xAt(bar.start));
    const right = Math.min(this.#view.width + EASY_ROW, this.#view.xAt(bar.end));
    const top = PADDING + this.#rows.get(bar)! * this.#rowHeight;
    return [left, top, trimmed(right - left), trimmed(this.#rowHeight)];
  }

  #middleOf(bar: Bar): number {
    return PADDING + (this.#rows.get(bar)! + 0.5) * this.#rowHeight;
  }
}
