// The table of tasks. Rows are made only as they are asked for, so their number does not matter.
import type { Gauge } from '../usage.ts';
import { GAUGE_TITLES, type Markup, markup, type Part, useBar } from '../markup.ts';
import type { AttemptRow, TaskRow } from '../rows.ts';
import { find } from './find.ts';

const FIRST_ROWS = 20;
const MORE_ROWS = 100;

const collator = new Intl.Collator('en', { numeric: true });

export class Table {
  readonly #search = find<HTMLInputElement>('#tasks input');
  readonly #fate = find<HTMLSelectElement>('#tasks select');
  readonly #list = find('#list');
  readonly #texts = new Map<TaskRow, string>();
  #sorted: readonly TaskRow[];
  #matching: readonly TaskRow[] = [];
  /** Narrows the table beyond the controls. */
  #only?: (task: TaskRow) => boolean;

  constructor(tasks: readonly TaskRow[]) {
    this.#sorted = tasks;
    for (const control of [this.#search, this.#fate]) control.oninput = () => this.#filter();
    find('#more').onclick = () => this.#append(MORE_ROWS);
    find('#only').onclick = () => this.#narrow();
    for (const button of document.querySelectorAll<HTMLElement>('[data-sort]'))
      button.onclick = () => this.#sortBy(button);
    this.#filter();
  }

  showProcess(process?: string): void {
    const first = this.#sorted.find((task) => task.process === process);
    this.#narrow(first?.shortProcess ?? process, (task) => task.process === process);
  }

  reveal(wanted: TaskRow): void {
    this.#narrow(wanted.name, (task) => task === wanted);
    this.#list.querySelector('details')!.open = true;
    find('#tasks').scrollIntoView();
  }

  #narrow(label?: string, only?: (task: TaskRow) => boolean): void {
    Object.assign(find('#only'), { hidden: !only, textContent: label });
    this.#search.value = this.#fate.value = '';
    this.#only = only;
    this.#filter();
  }

  /** Names first go up and amounts down. A second click turns the order round. */
  #sortBy(button: HTMLElement): void {
    const key = button.dataset.sort as Gauge | 'name';
    const up = button.dataset.order ? button.dataset.order === 'down' : key === 'name';
    delete document.querySelector<HTMLElement>('[data-order]')?.dataset.order;
    button.dataset.order = up ? 'up' : 'down';
    const compare = (a: TaskRow, b: TaskRow): number =>
      key === 'name'
        ? collator.compare(a.name, b.name)
        : a.attempts.at(-1)!.gauges[key][1] - b.attempts.at(-1)!.gauges[key][1];
    this.#sorted = this.#sorted.toSorted(up ? compare : (a, b) => compare(b, a));
    this.#filter();
  }

  #filter(): void {
    const words = this.#search.value.toLowerCase().match(/\S+/g) ?? [];
    const fate = this.#fate.value;
    this.#matching = this.#sorted.filter(
      (task) =>
        (!fate || task.fate === fate) &&
        (!this.#only || this.#only(task)) &&
        words.every((word) => this.#textOf(task).includes(word)),
    );
    this.#list.replaceChildren();
    this.#append(FIRST_ROWS);
  }

  #textOf(task: TaskRow): string {
    let text = this.#texts.get(task);
    if (text === undefined) {
      const said = task.attempts.map((one) =>
        [one.fare, one.said, Object.values(one.details), one.reasons].join(),
      );
      this.#texts.set(task, (text = [task.name, task.process, said].join().toLowerCase()));
    }
    return text;
  }

  #append(count: number): void {
    const from = this.#list.childElementCount;
    for (const task of this.#matching.slice(from, from + count)) {
      const row = document.createElement('details');
      row.innerHTML = summaryOf(task).text;
      const fill = (): void =>
        row.insertAdjacentHTML('beforeend', markup`${task.attempts.map(attemptOf)}`.text);
      row.addEventListener('toggle', fill, { once: true });
      this.#list.append(row);
    }
    const [shown, all] = [this.#list.childElementCount, this.#matching.length];
    find('#count').textContent =
      all === 0
        ? 'No task matches.'
        : `${shown.toLocaleString('en')} of ${all.toLocaleString('en')}`;
    find('#more').hidden = shown === all;
  }
}

function summaryOf({ name, process, fate, attempts }: TaskRow): Markup {
  const last = attempts.at(-1)!;
  const tries = attempts.length > 1 && `, after ${attempts.length} attempts`;
  return markup`<summary class="row">
    <div><span class="name" title="${process}">${name}</span><small><i class="dot ${fate}"></i>${last.fare}${tries}</small></div>
    ${gaugesOf(last)}
  </summary>`;
}

function gaugesOf({ gauges }: AttemptRow): Part {
  return Object.entries(GAUGE_TITLES).map(([gauge, title]) => {
    const [text, used, requested] = gauges[gauge as Gauge];
    const bar = markup`<div class="bar track">${useBar(used / requested)}</div>`;
    return markup`<div class="gauge" data-label="${title}"><span>${text}</span>${requested > 0 && bar}</div>`;
  });
}

function attemptOf(row: AttemptRow): Markup {
  const { attempt, status, fare, details, reasons, said } = row;
  const terms = [
    ...Object.entries(details).map(([title, text]) => markup`<dt>${title}</dt><dd>${text}</dd>`),
    ...reasons.map(
      ([field, change, why]) =>
        markup`<dt class="reason">${field}</dt><dd>${change} <small>${why}</small></dd>`,
    ),
  ];
  return markup`<div class="attempt">
    <div class="row"><div><b><i class="dot ${status.toLowerCase()}"></i>Attempt ${attempt} ${fare}</b></div>${gaugesOf(row)}</div>
    <dl>${terms}</dl>${said && markup`<pre>${said}</pre>`}
  </div>`;
}
