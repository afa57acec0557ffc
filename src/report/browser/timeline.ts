// Every attempt over time, on a canvas, which stays quick where as many elements would not.
import { formatDuration } from '../../model/units.ts';
import { markup } from '../markup.ts';
import type { TaskRow } from '../rows.ts';
import { find } from './find.ts';
import { type Bar, type Layout, layOut } from './layout.ts';

const AXIS = 22;
const THINNEST = 1.5;
const PIXELS_A_TICK = 90;
const SHORTEST_DRAG = 5;
/** Seconds between ticks. */
const STEPS = [
  0.01, 0.1, 0.5, 1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21_600, 43_200,
];
const DAY = 86_400;

export class Timeline {
  readonly #canvas = find<HTMLCanvasElement>('canvas');
  readonly #layout: Layout;
  #from = 0;
  #to: number;
  #width = 0;

  constructor(tasks: readonly TaskRow[], onChoose: (task: TaskRow) => void) {
    const { lanes, gaps, length } = (this.#layout = layOut(tasks));
    this.#to = length;
    const labels = lanes.map(({ first, height }) => {
      const style = `height:${height}px;line-height:${height}px`;
      return first
        ? markup`<a class="name" href="#tasks" style="${style}" data-process="${first.process}" title="${first.process}"><bdi>${first.shortProcess}</bdi></a>`
        : markup`<span class="name" style="${style}">others</span>`;
    });
    find('.lanes').innerHTML = markup`${labels}`.text;
    this.#canvas.style.height = `${lanes.reduce((sum, { height }) => sum + height, AXIS)}px`;
    const idle = formatDuration(gaps.reduce((sum, gap) => sum + gap.length, 0));
    if (gaps.length > 0)
      find('#gaps').textContent = `Dashed lines stand for ${idle} in which nothing ran. `;

    this.#listen(onChoose);
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
    matchMedia('(prefers-color-scheme: dark)').onchange = () => this.#draw();
  }

  #x(time: number): number {
    return ((time - this.#from) / (this.#to - this.#from)) * (this.#width - THINNEST);
  }

  #zoom(from: number, to: number): void {
    [this.#from, this.#to] = [from, Math.max(to, from + 1)];
    find('#unzoom').hidden = to - from === this.#layout.length;
    this.#draw();
  }

  #listen(onChoose: (task: TaskRow) => void): void {
    const [canvas, brush, tip] = [this.#canvas, find('.brush'), find('.tip')];
    let anchor: number | undefined;
    const span = ({ offsetX }: PointerEvent): [left: number, right: number] => {
      const x = Math.max(0, Math.min(this.#width, offsetX));
      return [Math.min(anchor ?? x, x), Math.max(anchor ?? x, x)];
    };
    const rest = (): void => {
      anchor = undefined;
      brush.hidden = tip.hidden = true;
    };
    canvas.onpointerleave = canvas.onpointercancel = rest;
    canvas.onpointerdown = ({ offsetX, pointerId }) => {
      anchor = offsetX;
      canvas.setPointerCapture(pointerId);
    };
    canvas.onpointermove = (event) => {
      const [left, right] = span(event);
      brush.hidden = right - left < SHORTEST_DRAG;
      Object.assign(brush.style, { left: `${left}px`, width: `${right - left}px` });
      const bar = brush.hidden ? this.#barAt(event) : undefined;
      tip.hidden = !bar;
      if (bar) showTip(tip, bar, event);
    };
    canvas.onpointerup = (event) => {
      const [left, right] = span(event);
      const at = (x: number): number => this.#from + (x / this.#width) * (this.#to - this.#from);
      const bar = this.#barAt(event);
      rest();
      if (right - left >= SHORTEST_DRAG) this.#zoom(at(left), at(right));
      else if (bar) onChoose(bar.task);
    };
    find('#unzoom').onclick = () => this.#zoom(0, this.#layout.length);
  }

  /** A failure is drawn on top, so it is also found first. */
  #barAt({ offsetX: x, offsetY }: PointerEvent): Bar | undefined {
    const y = offsetY - AXIS;
    const hits = this.#layout.bars.filter(
      ({ top, height, start, end }) =>
        y >= top - 1 && y <= top + height + 1 && x >= this.#x(start) - 2 && x <= this.#x(end) + 3,
    );
    return hits.find(({ kind }) => kind === 'failed') ?? hits[0];
  }

  #draw(): void {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    if (width === 0) return;
    this.#width = width;
    Object.assign(this.#canvas, {
      width: width * devicePixelRatio,
      height: height * devicePixelRatio,
    });
    const pen = this.#canvas.getContext('2d')!;
    const style = getComputedStyle(this.#canvas);
    const use = (colour: string): void => {
      pen.fillStyle = pen.strokeStyle = style.getPropertyValue(`--${colour}`);
    };
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.translate(0, AXIS);
    pen.font = `11px ${style.fontFamily}`;

    for (const tick of ticks(this.#from, this.#to, width)) {
      use('line');
      pen.fillRect(Math.round(this.#x(tick)), -AXIS, 1, height);
      use('muted');
      const label = tick === 0 ? '0' : formatDuration(tick);
      if (this.#x(tick) + 5 + pen.measureText(label).width < width)
        pen.fillText(label, this.#x(tick) + 5, -8);
    }
    use('line');
    for (const { top } of this.#layout.lanes) pen.fillRect(0, Math.round(top), width, 1);

    const bars = this.#layout.bars.filter(
      ({ submit, end }) => end >= this.#from && submit <= this.#to,
    );
    use('waiting');
    for (const bar of bars)
      pen.fillRect(
        this.#x(bar.submit),
        middleOf(bar) - 0.5,
        this.#x(bar.start) - this.#x(bar.submit),
        1,
      );
    for (const kind of ['completed', 'aborted', 'retried', 'failed']) {
      use(kind);
      for (const bar of bars) if (bar.kind === kind) this.#fill(pen, bar);
    }
    pen.globalAlpha = 0.5;
    for (const bar of bars) {
      if (bar.earlier)
        line(
          pen,
          this.#x(bar.earlier.end),
          middleOf(bar.earlier),
          this.#x(bar.start),
          middleOf(bar),
        );
    }
    pen.globalAlpha = 1;
    use('muted');
    pen.setLineDash([4, 4]);
    for (const { at } of this.#layout.gaps) line(pen, this.#x(at), 0, this.#x(at), height);
  }

  /** Where there is room, a hair of space parts a bar from its neighbours. */
  #fill(pen: CanvasRenderingContext2D, { start, end, top, height }: Bar): void {
    const trimmed = (size: number): number => (size > 4 ? size - 1 : Math.max(THINNEST, size));
    pen.fillRect(this.#x(start), top, trimmed(this.#x(end) - this.#x(start)), trimmed(height));
  }
}

function middleOf({ top, height }: Bar): number {
  return top + height / 2;
}

function line(
  pen: CanvasRenderingContext2D,
  ...[x0, y0, x1, y1]: [number, number, number, number]
): void {
  pen.beginPath();
  pen.moveTo(x0, y0);
  pen.lineTo(x1, y1);
  pen.stroke();
}

function ticks(from: number, to: number, width: number): number[] {
  const least = ((to - from) / 1000 / width) * PIXELS_A_TICK;
  const step = 1000 * (STEPS.find((seconds) => seconds >= least) ?? Math.ceil(least / DAY) * DAY);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
}

function showTip(
  tip: HTMLElement,
  { task, attempt }: Bar,
  { clientX, clientY }: PointerEvent,
): void {
  const { memory, time } = attempt.gauges;
  tip.innerHTML =
    markup`<b>${task.name}</b><br>Attempt ${attempt.attempt} ${attempt.fare}<br><small>${time[0]} · ${memory[0]}</small>`.text;
  tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${clientY + 16}px`;
}
