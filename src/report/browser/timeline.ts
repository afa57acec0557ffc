// Every attempt over time: the lanes, their axis, and zooming and picking by pointer, button or key.
import { formatDuration } from '../../model/units.ts';
import { breakable, markup, nameLink } from '../markup.ts';
import type { TaskRow } from '../rows.ts';
import { find } from './find.ts';
import { Lane } from './lane.ts';
import { type Bar, type Layout, layOut } from './layout.ts';
import { headingOf } from './task.ts';
import { View } from './view.ts';

const HEIGHT_TO_SHARE = 640;
/** About that of the lanes on A4 or Letter, in pixels. A script cannot measure the printed page. */
const PAPER_WIDTH = 500;
const SHORTEST_DRAG = 5;
/** How far from a bar a pointer may land, in pixels. */
const REACH = { mouse: 3, finger: 10 };

/** Where each key puts the two ends of the view, with 0 and 1 for where they are. */
const MOVES: Record<string, readonly [from: number, to: number]> = {
  '+': [0.25, 0.75],
  '=': [0.25, 0.75],
  '-': [-0.5, 1.5],
  ArrowLeft: [-0.25, 0.75],
  ArrowRight: [0.25, 1.25],
};

type OnChoose = (label: string, tasks: readonly TaskRow[]) => void;

export class Timeline {
  readonly #layout: Layout;
  readonly #view: View;
  readonly #lanes: readonly Lane[];
  readonly #dates: Intl.DateTimeFormat;
  readonly #onChoose: OnChoose;
  #isForPaper = false;

  constructor(tasks: readonly TaskRow[], dates: Intl.DateTimeFormat, onChoose: OnChoose) {
    const { lanes, gaps, length } = (this.#layout = layOut(tasks));
    [this.#view, this.#dates, this.#onChoose] = [new View(length), dates, onChoose];
    const tallest = Math.min(160, Math.max(20, HEIGHT_TO_SHARE / lanes.size));
    this.#lanes = Array.from(lanes, ([process, bars]) => {
      const label =
        process === undefined
          ? markup`<span class="name">Other processes</span>`
          : nameLink(bars[0]!.task.shortProcess, { process });
      return new Lane(label, bars, this.#view, gaps, tallest);
    });
    find('.lanes').append(...this.#lanes.map(({ element }) => element));
    // The sections above have the same links, so a keyboard need not pass each lane.
    for (const link of document.querySelectorAll<HTMLElement>('.lanes a')) link.tabIndex = -1;
    const idle = formatDuration(gaps.reduce((sum, gap) => sum + gap.length, 0));
    if (gaps.length > 0)
      find('#gaps').textContent = `Dashed lines stand for ${idle} in which nothing ran.`;

    this.#listenToControls();
    for (const lane of this.#lanes) this.#listenToPointer(lane);
    this.#draw();
    new ResizeObserver(() => this.#draw()).observe(find('.axis'));
    matchMedia('(prefers-color-scheme: dark)').onchange = () => this.#draw();
  }

  /** Draws it for paper, and gives the way back. */
  toPaper(): () => void {
    const draw = (isForPaper: boolean): void => {
      this.#isForPaper = isForPaper;
      this.#draw();
    };
    draw(true);
    return () => draw(false);
  }

  #listenToControls(): void {
    for (const button of document.querySelectorAll<HTMLElement>('[data-key]'))
      button.onclick = () => this.#press(button.dataset.key!);
    find('.chart').onkeydown = (event) => {
      // With these held, the same keys zoom the page and go through the browser's history.
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (this.#press(event.key)) event.preventDefault();
    };
    find('#in-view').onclick = () =>
      this.#choose(
        find('#span').textContent,
        this.#lanes.flatMap((lane) => lane.inView),
      );
  }

  /** Says whether the key means anything here. */
  #press(key: string): boolean {
    const { from, to, length } = this.#view;
    const move = MOVES[key];
    if (move) this.#zoom(from + move[0] * (to - from), from + move[1] * (to - from));
    else if (key === '0') this.#zoom(0, length);
    else return false;
    return true;
  }

  #listenToPointer(lane: Lane): void {
    const [{ canvas }, brush, tip] = [lane, find('.brush'), find('.tip')];
    let anchor: number | undefined;
    const span = ({ offsetX }: PointerEvent): [left: number, right: number] => {
      const x = Math.max(0, Math.min(this.#view.width, offsetX));
      return [Math.min(anchor ?? x, x), Math.max(anchor ?? x, x)];
    };
    const barsAt = ({ offsetX, offsetY, pointerType }: PointerEvent): Bar[] =>
      lane.barsAt(offsetX, offsetY, pointerType === 'touch' ? REACH.finger : REACH.mouse);
    const rest = (): void => {
      anchor = undefined;
      brush.hidden = tip.hidden = true;
    };
    canvas.onpointerleave = canvas.onpointercancel = rest;
    canvas.onpointerdown = ({ offsetX, pointerId, button }) => {
      if (button !== 0) return;
      anchor = offsetX;
      canvas.setPointerCapture(pointerId);
    };
    canvas.onpointermove = (event) => {
      const [left, right] = span(event);
      brush.hidden = right - left < SHORTEST_DRAG;
      brush.style.left = `${canvas.offsetLeft + left}px`;
      brush.style.width = `${right - left}px`;
      const bars = brush.hidden ? barsAt(event) : [];
      tip.hidden = bars.length === 0;
      if (bars.length > 0) showTip(tip, bars, lane, event);
    };
    let picked: Bar[] = [];
    canvas.onpointerup = (event) => {
      const [left, right] = span(event);
      const isDrag = right - left >= SHORTEST_DRAG;
      picked = isDrag ? [] : barsAt(event);
      rest();
      if (isDrag) this.#zoom(this.#view.timeAt(left), this.#view.timeAt(right));
    };
    // A finger's click comes after it lifts. Had the page moved by then, it would land on the table.
    canvas.onclick = () => {
      if (picked.length > 1 && lane.needsExpanding) lane.expandAround(picked[0]!);
      else if (picked.length > 0) this.#choose('At the point you picked', picked);
    };
  }

  #choose(label: string, bars: readonly Bar[]): void {
    const tasks = [...new Set(bars.map(({ task }) => task))];
    this.#onChoose(tasks.length === 1 ? tasks[0]!.name : label, tasks);
  }

  #zoom(from: number, to: number): void {
    this.#view.set(from, to);
    this.#draw();
  }

  #draw(): void {
    const [view, axis, { dateAt }] = [this.#view, find('.axis'), this.#layout];
    view.width = this.#isForPaper ? PAPER_WIDTH : axis.clientWidth;
    if (view.width === 0) return;
    const labels = view.ticks().map((tick) => {
      // As a share, so that the labels stretch with the lanes.
      const style = `left:${(100 * Math.round(view.xAt(tick))) / view.width}%`;
      return markup`<span style="${style}">${tick === 0 ? '0' : formatDuration(tick)}</span>`;
    });
    axis.innerHTML = markup`${labels}`.text;
    const last = axis.querySelector<HTMLElement>(':scope > :last-child');
    if (last && view.xAt(view.ticks().at(-1)!) + last.offsetWidth > view.width) last.remove();
    find('#span').textContent = this.#dates.formatRange(dateAt(view.from), dateAt(view.to));
    for (const lane of this.#lanes) lane.draw(this.#isForPaper);
  }
}

function showTip(
  tip: HTMLElement,
  bars: readonly Bar[],
  lane: Lane,
  { clientX, clientY }: PointerEvent,
): void {
  const { task, attempt } = bars[0]!;
  const { memory, time } = attempt.gauges;
  const others =
    bars.length > 1 &&
    markup`<br><small>${(bars.length - 1).toLocaleString('en')} more here. Click to ${lane.needsExpanding ? 'spread them out' : 'list them'}.</small>`;
  tip.innerHTML =
    markup`<b>${breakable(task.name)}</b><br>${headingOf(attempt)}<br><small>${attempt.held ? `Held ${attempt.held}, ran` : 'Ran'} ${time[0]} · Peak ${memory[0]}</small>${others}`.text;
  const fitsBelow = clientY + 16 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${fitsBelow ? clientY + 16 : clientY - 8 - tip.offsetHeight}px`;
}
