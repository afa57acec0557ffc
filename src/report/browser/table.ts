// The table of tasks. Rows are made only as they are asked for, so their number does not matter.
import { FATES, type TaskFilter } from '../markup.ts';
import type { TaskRow } from '../rows.ts';
import type { Gauge } from '../usage.ts';
import { find } from './find.ts';
import { Places } from './places.ts';
import { lastOf, taskElement } from './task.ts';

const FIRST_ROWS = 20;
const MORE_ROWS = 100;
/** About a hundred pages. */
const MOST_PRINTED = 2000;

const collator = new Intl.Collator('en', { numeric: true });

export class Table {
  readonly #search = find<HTMLInputElement>('#tasks input');
  readonly #fate = find<HTMLSelectElement>('#tasks select');
  readonly #list = find('#list');
  readonly #only = find('#only');
  readonly #about = find('#about');
  readonly #back = find('#back');
  readonly #places = new Places(() => this.#snapshot());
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
    this.#only.onclick = () => this.#startSearch();
    this.#back.onclick = () => history.back();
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

  /** Takes the reader to these tasks, and offers the way back. A lone task is opened. `about` goes above them. */
  show(label: string, tasks: readonly TaskRow[], about?: Node): void {
    this.#places.leaveFor('#tasks');
    this.#back.hidden = false;
    this.#choose(tasks, label, about);
    const first = this.#list.querySelector('details');
    if (tasks.length === 1) first!.open = true;
    find('#tasks').scrollIntoView();
    (first?.querySelector('summary') ?? this.#back).focus({ preventScroll: true });
  }

  /** Lists every matching task, and gives the way back. */
  toPaper(): () => void {
    const shown = this.#list.childElementCount;
    this.#append(Math.max(0, MOST_PRINTED - shown));
    return () => {
      while (this.#list.childElementCount > shown) this.#list.lastElementChild!.remove();
      this.#count();
    };
  }

  #snapshot(): () => void {
    const [chosen, matching, compare] = [this.#chosen, this.#matching, this.#compare];
    const [words, fate, label] = [this.#search.value, this.#fate.value, this.#only.textContent];
    const [rows, hasWayBack] = [[...this.#list.children], !this.#back.hidden];
    const sorter = document.querySelector<HTMLElement>('[data-order]');
    const order = sorter?.dataset.order;
    const about = this.#about.firstElementChild;
    const focused = document.activeElement as HTMLElement | null;
    return () => {
      [this.#chosen, this.#matching, this.#compare] = [chosen, matching, compare];
      [this.#search.value, this.#fate.value] = [words, fate];
      Object.assign(this.#only, { hidden: !label, textContent: label });
      this.#back.hidden = !hasWayBack;
      delete document.querySelector<HTMLElement>('[data-order]')?.dataset.order;
      if (sorter) sorter.dataset.order = order;
      this.#setAbout(about);
      this.#list.replaceChildren(...rows);
      this.#count();
      focused?.focus({ preventScroll: true });
    };
  }

  #follow(event: MouseEvent): void {
    const link = (event.target as Element).closest<HTMLElement>('a[href="#tasks"]');
    if (!link) return;
    event.preventDefault();
    if (!link.dataset.filter) return this.#startSearch();
    const { label, card, ...terms } = JSON.parse(link.dataset.filter) as TaskFilter;
    const wanted = Object.entries(terms) as [keyof typeof terms, string][];
    const tasks = this.#all.filter(
      (task) =>
        wanted.every(([field, value]) => (task[field] ?? '') === value) &&
        (card === undefined || task.attempts.some((attempt) => attempt.card === card)),
    );
    const about = link.parentElement!.querySelector('template')?.content.cloneNode(true);
    this.show(label ?? link.textContent, tasks, about);
  }

  #startSearch(): void {
    const isChosen = this.#chosen !== this.#all;
    const { top } = find('#tasks').getBoundingClientRect();
    if (isChosen || top > innerHeight / 2) this.#places.leaveFor('#tasks');
    if (isChosen) this.#choose(this.#all);
    find('#tasks').scrollIntoView();
    this.#search.focus({ preventScroll: true });
  }

  #choose(tasks: readonly TaskRow[], label?: string, about?: Node): void {
    this.#setAbout(about);
    Object.assign(this.#only, { hidden: !label, textContent: label });
    this.#search.value = this.#fate.value = '';
    this.#chosen = tasks;
    this.#filter();
  }

  #setAbout(about?: Node | null): void {
    this.#about.replaceChildren(about ?? '');
    this.#about.hidden = !about;
  }

  /** Names first go up and amounts down. A second click turns the order round. */
  #sortBy(button: HTMLElement): void {
    const key = button.dataset.sort as Gauge | 'name';
    const up = button.dataset.order ? button.dataset.order === 'down' : key === 'name';
    delete document.querySelector<HTMLElement>('[data-order]')?.dataset.order;
    button.dataset.order = up ? 'up' : 'down';
    const sign = up ? 1 : -1;
    // What is unknown comes last, either way.
    const rank = (task: TaskRow, gauge: Gauge): number =>
      sign * (lastOf(task)?.gauges[gauge][1] ?? sign * Number.MAX_VALUE);
    this.#compare = (a, b) =>
      key === 'name' ? sign * collator.compare(a.name, b.name) : rank(a, key) - rank(b, key);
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
      const attempts = task.attempts.map(({ fare, cause, earlier, stderr, details, reasons }) =>
        [
          fare,
          cause,
          earlier && `earlier ${earlier}`,
          stderr?.lines,
          Object.values(details),
          reasons,
        ].join(),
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
    this.#count();
    return rows[0];
  }

  #count(): void {
    const [shown, all] = [this.#list.childElementCount, this.#matching.length];
    find('#count').textContent =
      all === 0
        ? 'No task matches.'
        : `${shown.toLocaleString('en')} of ${all.toLocaleString('en')}`;
    find('#more').hidden = shown === all;
  }
}
