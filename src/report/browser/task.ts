// One task of the table: a row that opens into its attempts.
import {
  breakable,
  GAUGE_TITLES,
  type Markup,
  markup,
  type Part,
  stderrBlock,
  useBar,
} from '../markup.ts';
import { counted } from '../../lib/counted.ts';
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

/** The attempt whose figures stand for a task. */
export function lastOf({ attempts, fate }: TaskRow): AttemptRow | undefined {
  const last = attempts.at(-1);
  return last?.earlier && fate !== 'removed' ? undefined : last;
}

export function headingOf({ attempt, fare, earlier }: AttemptRow): string {
  return `${earlier ? 'Earlier attempt' : 'Attempt'} ${attempt} ${fare}`;
}

function summaryOf(task: TaskRow): Markup {
  const { name, row, process, user, fate, fare, attempts } = task;
  const last = lastOf(task);
  const earlier = attempts.filter((attempt) => attempt.earlier).length;
  const count = last?.earlier ? 0 : Math.max(attempts.length - earlier, last?.attempt ?? 0);
  const before = earlier > 0 && fate !== 'removed' && ` · ${counted(earlier, 'earlier attempt')}`;
  return markup`<summary class="row">
    <div><span class="name" title="${process}">${breakable(name)}</span>${row && markup`<small class="cells">${breakable(row)}</small>`}<small><i class="dot ${fate}"></i>${fare}${count > 1 && `, after ${count} attempts`}${before}${user && ` · ${user}`}</small></div>
    ${last && gaugesOf(last)}
  </summary>`;
}

function gaugesOf({ gauges, held }: AttemptRow): Part {
  return Object.entries(GAUGE_TITLES).map(([gauge, title]) => {
    const [text, used, requested] = gauges[gauge as Gauge];
    const bar = markup`<div class="bar track">${useBar((used ?? 0) / requested)}</div>`;
    return markup`<div class="gauge" data-label="${title}"><span>${text}</span>${gauge === 'time' && held && markup`<small>held ${held}</small>`}${requested > 0 && bar}</div>`;
  });
}

function attemptOf(row: AttemptRow, dates?: Intl.DateTimeFormat): Markup {
  const { status, earlier, submit, details, reasons, stderr } = row;
  const terms = [
    ...Object.entries({
      'No longer counts': earlier,
      Submitted: dates?.format(submit),
      ...details,
    }).map(([title, text]) => text && markup`<dt>${title}</dt><dd>${breakable(text)}</dd>`),
    ...reasons.map(
      ([title, change, why]) =>
        markup`<dt>${title}</dt><dd>${breakable(change)} <small>${why}</small></dd>`,
    ),
  ];
  return markup`<div class="attempt">
    <div class="row"><div><b><i class="dot ${earlier ? 'superseded' : status.toLowerCase()}"></i>${headingOf(row)}</b></div>${gaugesOf(row)}</div>
    <dl>${terms}</dl>${stderr && stderrBlock(stderr)}
  </div>`;
}
