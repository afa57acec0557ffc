// The table of tasks. Rows are made only as they are asked for, so their number does not matter.
import { FATES, type TaskFilter } from '../markup.ts';
import type { TaskRow } from '../rows.ts';
import type { Gauge } from '../usage.ts';
import { find } from './find.ts';
import { taskElement } from './task.ts';

const FIRST_ROWS = 20;
const MORE_ROWS = 100;

const collator = new Intl.Collator('en', { numeric: true });

export class Table {
  readonly #search = find<HTMLInputElement>('#tasks input');
  readonly #fate = find<HTMLSelectElement>('#tasks select');
  readonly #list = find('#list');
  readonly #texts = new Map<TaskRow, string>();
  readonly #all: readonly TaskRow[];
  readonly #dates?: Intl.DateTimeFormat;
  /** All tasks, or those that a link or the timeline chose. */
  #chosen: readonly TaskRow[];
  #compare?: (a: TaskRow, b: TaskRow) => number;
  #matching: readonly TaskRow[] = [];

  constructor(tasks: readonly TaskRow[], dates?: Intl.DateTimeFormat) {
    this.#all = this.#chosen = tasks;
    this.#dates = dates;
    for (const control of [this.#search, this.#fate]) control.oninput = () => this.#filter();
    // The button goes with the last rows, so the focus moves on to the first that it adds.
    find('#more').onclick = () => this.#append(MORE_ROWS)?.querySelector('summary')!.focus();
    find('#only').onclick = () => this.#startSearch();
    for (const button of document.querySelectorAll<HTMLElement>('[data-sort]'))
      button.onclick = () => this.#sortBy(button);
    document.addEventListener('click', (event) => this.#follow(event));
    document.addEventListener('keydown', (event) => {
      if (event.key !== '/' || event.target === this.#search) return;
      event.preventDefault();
      this.#startSearch();
    });
    this.#filter();
  }

  /** Takes the reader to these tasks, and offers the way back. A lone task is opened. */
  show(label: string, tasks: readonly TaskRow[]): void {
    const [origin, top] = [document.activeElement as HTMLElement, scrollY];
    const back = find('#back');
    back.hidden = false;
    back.onclick = () => {
      back.hidden = true;
      origin.focus({ preventScroll: true });
      scrollTo({ top });
    };
    this.#choose(tasks, label);
    const first = this.#list.querySelector('details');
    if (tasks.length === 1) first!.open = true;
    find('#tasks').scrollIntoView();
    (first?.querySelector('summary') ?? back).focus({ preventScroll: true });
  }

  #follow(event: MouseEvent): void {
    const link = (event.target as Element).closest<HTMLElement>('a[href="#tasks"]');
    if (!link) return;
    event.preventDefault();
    const { process, fate, fare } = link.dataset as TaskFilter;
    if (!process && !fate) return this.#startSearch();
    const tasks = this.#all.filter(
      (task) =>
        (!process || task.process === process) &&
        (!fate || task.fate === fate) &&
        (!fare || task.fare === fare || task.attempts.some((attempt) => attempt.fare === fare)),
    );
    const label = [process && link.textContent, fare ?? (fate && FATES[fate])];
    this.show(label.filter(Boolean).join(' '), tasks);
  }

  #startSearch(): void {
    if (this.#chosen !== this.#all) this.#choose(this.#all);
    find('#tasks').scrollIntoView();
    this.#search.focus({ preventScroll: true });
  }

  #choose(tasks: readonly TaskRow[], label?: string): void {
    Object.assign(find('#only'), { hidden: !label, textContent: label });
    this.#search.value = this.#fate.value = '';
    this.#chosen = tasks;
    this.#filter();
  }

  /** Names first go up and amounts down. A second click turns the order round. */
  #sortBy(button: HTMLElement): void {
    const key = button.dataset.sort as Gauge | 'name';
    const up = button.dataset.order ? button.dataset.order === 'down' : key === 'name';
    delete document.querySelector<HTMLElement>('[data-order]')?.dataset.order;
    button.dataset.order = up ? 'up' : 'down';
    const used = ({ attempts }: TaskRow, gauge: Gauge): number =>
      attempts.at(-1)?.gauges[gauge][1] ?? 0;
    const compare = (a: TaskRow, b: TaskRow): number =>
      key === 'name' ? collator.compare(a.name, b.name) : used(a, key) - used(b, key);
    this.#compare = up ? compare : (a, b) => compare(b, a);
    this.#filter();
  }

  #filter(): void {
    const words = this.#search.value.toLowerCase().match(/\S+/g) ?? [];
    const fate = this.#fate.value;
    const matching = this.#chosen.filter(
      (task) =>
        (!fate || task.fate === fate) && words.every((word) => this.#textOf(task).includes(word)),
    );
    this.#matching = this.#compare ? matching.sort(this.#compare) : matching;
    this.#list.replaceChildren();
    this.#append(FIRST_ROWS);
  }

  #textOf(task: TaskRow): string {
    let text = this.#texts.get(task);
    if (text === undefined) {
      const attempts = task.attempts.map(({ fare, stderr, details, reasons }) =>
        [fare, stderr?.lines, Object.values(details), reasons].join(),
      );
      text = [task.name, task.row, task.process, FATES[task.fate], task.fare, attempts]
        .join()
        .toLowerCase();
      this.#texts.set(task, text);
    }
    return text;
  }

  /** Gives the first row that it added. */
  #append(count: number): HTMLElement | undefined {
    const from = this.#list.childElementCount;
    const rows = this.#matching
      .slice(from, from + count)
      .map((task) => taskElement(task, this.#dates));
    this.#list.append(...rows);
    const [shown, all] = [this.#list.childElementCount, this.#matching.length];
    find('#count').textContent =
      all === 0
        ? 'No task matches.'
        : `${shown.toLocaleString('en')} of ${all.toLocaleString('en')}`;
    find('#more').hidden = shown === all;
    return rows[0];
  }
}
