// One task of the table: a row that opens into its attempts.
import { GAUGE_TITLES, type Markup, markup, type Part, stderrBlock, useBar } from '../markup.ts';
import type { AttemptRow, TaskRow } from '../rows.ts';
import type { Gauge } from '../usage.ts';

/** The attempts are made only when the row is first opened. `dates` is left out if a trace has none. */
export function taskElement(task: TaskRow, dates?: Intl.DateTimeFormat): HTMLDetailsElement {
  const row = document.createElement('details');
  row.innerHTML = summaryOf(task).text;
  const fill = (): void => {
    const attempts = task.attempts.map((attempt) => attemptOf(attempt, dates));
    const none = markup`<p class="attempt note">No attempt of this task has ended.</p>`;
    row.insertAdjacentHTML('beforeend', markup`${attempts.length > 0 ? attempts : none}`.text);
  };
  row.addEventListener('toggle', fill, { once: true });
  row.addEventListener('toggle', () => row.querySelectorAll('pre').forEach(scrollToError));
  return row;
}

function scrollToError(block: HTMLElement): void {
  const error = block.querySelector('mark');
  block.scrollTop = error ? error.offsetTop - block.clientHeight / 3 : block.scrollHeight;
}

function summaryOf({ name, row, process, fate, fare, attempts }: TaskRow): Markup {
  const last = attempts.at(-1);
  const count = Math.max(attempts.length, last?.attempt ?? 0);
  return markup`<summary class="row">
    <div><span class="name" title="${process}">${name}</span>${row && markup`<small class="cells">${row}</small>`}<small><i class="dot ${fate}"></i>${fare}${count > 1 && `, after ${count} attempts`}</small></div>
    ${last && gaugesOf(last)}
  </summary>`;
}

function gaugesOf({ gauges }: AttemptRow): Part {
  return Object.entries(GAUGE_TITLES).map(([gauge, title]) => {
    const [text, used, requested] = gauges[gauge as Gauge];
    const bar = markup`<div class="bar track">${useBar(used / requested)}</div>`;
    return markup`<div class="gauge" data-label="${title}"><span>${text}</span>${requested > 0 && bar}</div>`;
  });
}

function attemptOf(row: AttemptRow, dates?: Intl.DateTimeFormat): Markup {
  const { attempt, status, fare, submit, details, reasons, stderr } = row;
  const terms = [
    ...Object.entries({ Submitted: dates?.format(submit), ...details }).map(
      ([title, text]) => text && markup`<dt>${title}</dt><dd>${text}</dd>`,
    ),
    ...reasons.map(
      ([field, change, why]) =>
        markup`<dt class="reason">${field}</dt><dd>${change} <small>${why}</small></dd>`,
    ),
  ];
  return markup`<div class="attempt">
    <div class="row"><div><b><i class="dot ${status.toLowerCase()}"></i>Attempt ${attempt} ${fare}</b></div>${gaugesOf(row)}</div>
    <dl>${terms}</dl>${stderr && stderrBlock(stderr)}
  </div>`;
}
