// How long a cluster's jobs waited and how full it was: as recorded, and in each scenario.
import {
  formatChange,
  formatWait,
  STATISTIC_TITLES,
  verdictsOnWaits,
  type WaitRow,
  waitRowsOf,
} from '../../analysis/replay/wait-words.ts';
import { type Curves, type QueueFigures, STATISTICS } from '../../analysis/replay/waits.ts';
import type { WhatIf } from '../../analysis/replay/what-if.ts';
import { figure } from '../../analysis/replay/words.ts';
import { dateFormat } from '../dates.ts';
import { type Facts, folded, type Section, section } from '../facts.ts';
import { breakable, type Markup, markup, type Part, segment } from '../markup.ts';
import { capitalized, percent } from '../words.ts';

/** How many colours the style has for simulated curves. */
const TONES = 5;

const PLOTS: readonly [key: keyof Curves, title: string, show: (value: number) => string][] = [
  ['wait', 'Mean wait, by time of arrival', formatWait],
  ['waiting', 'Jobs waiting', figure],
  ['utilisation', 'Cpus in use', percent],
];

export function waits(facts: Facts, replay: WhatIf): Section | undefined {
  const rows = waitRowsOf(replay);
  if (rows.length === 0) return undefined;
  // The rows and the curves are in the same order, and the record is first in both if it has waits.
  const skipped = replay.recorded.waits ? 1 : 0;
  const tones = rows.map((_, at) => (at < skipped ? 'record' : `tone${(at - skipped) % TONES}`));
  const keys = rows.map(({ name }, at) => markup`<span><i class="${tones[at]}"></i>${name}</span>`);
  const { groups = [] } = rows[0]!;
  const byGroup = ({ group }: (typeof groups)[number]): Markup =>
    grid(
      group.startsWith(`${replay.waitsBy} `)
        ? capitalized(group)
        : `${capitalized(replay.waitsBy!)} ${group}`,
      rows.map(({ name, groups: own }) => ({ name, ...own?.find((one) => one.group === group) })),
      tones,
    );
  return section(
    'waits',
    'Waits',
    verdictsOnWaits(replay).map((sentence) => markup`<p>${sentence}</p>`),
    grid('All jobs', rows, tones),
    markup`<p class="legend">${keys}</p>`,
    PLOTS.map((one) => plot(facts, replay, tones, ...one)),
    folded(groups, 3, (some) => some.map(byGroup)),
    replay.policies.every(({ asRequested, total }) => asRequested || total.tasks === 0) &&
      facts.furtherNotes(replay.notes),
  );
}

function grid(title: string, rows: readonly WaitRow[], tones: readonly string[]): Markup {
  const longest = Math.max(
    ...rows.map(({ waits: own }) => Math.max(own?.p95 ?? 0, own?.mean ?? 0)),
  );
  const titles = STATISTICS.map((key) => `${capitalized(STATISTIC_TITLES[key])} wait`);
  const hasUse = rows.some(({ utilisation }) => utilisation?.cpu);
  const gauge = (label: string, text: string, aside: string, bar: Markup): Markup =>
    markup`<div class="gauge" data-label="${label}"><span><b>${text}</b></span><small>${aside}</small><div class="bar">${bar}</div></div>`;
  const cells = (
    { waits: own, change, utilisation }: Partial<QueueFigures>,
    tone: string,
  ): Part => [
    STATISTICS.map((key, at) =>
      gauge(
        titles[at]!,
        own ? formatWait(own[key]) : '–',
        formatChange(change?.[key]),
        segment(tone, (own?.[key] ?? 0) / longest),
      ),
    ),
    hasUse &&
      gauge(
        'Cpus in use',
        percent(utilisation?.cpu ?? 0),
        '',
        segment(tone, utilisation?.cpu ?? 0),
      ),
  ];
  const heads = [title, ...titles, ...(hasUse ? ['Cpus in use'] : [])];
  return markup`<div class="card grid waits" style="--gauges:${heads.length - 1}">
    <div class="row head">${heads.map((head) => markup`<b>${head}</b>`)}</div>
    ${rows.map((row, at) => markup`<div class="row" data-scenario="${row.name}"><b class="name">${breakable(row.name)}</b>${cells(row, tones[at]!)}</div>`)}
  </div>`;
}

/** The drawing stretches to any width, so its labels are outside it. */
function plot(
  facts: Facts,
  { overTime }: WhatIf,
  tones: readonly string[],
  key: keyof Curves,
  title: string,
  show: (value: number) => string,
): Part {
  const series = overTime?.curves.map((curves) => curves[key] ?? []) ?? [];
  const most = Math.max(0, ...series.flat().map((value) => value ?? 0));
  if (!overTime || most === 0) return undefined;
  const top = key === 'waiting' ? 2 * Math.ceil(most / 2) : Math.max(1, most);
  // One long wait would press all others flat on an even scale.
  const power = key === 'wait' ? 2 : 1;
  const count = Math.max(...series.map(({ length }) => length));
  const lines = series.map((values, at) => {
    const points = values.flatMap((value, step) =>
      value === null
        ? []
        : `${step + 0.5},${(100 - 100 * (value / top) ** (1 / power)).toFixed(1)}`,
    );
    // A lone point is drawn as a line of no length, which its round cap shows.
    return markup`<polyline class="${tones[at]}" points="${[...points, ...points.slice(-1)].join(' ')}"><title>${overTime.curves[at]!.name}</title></polyline>`;
  });
  const dates = dateFormat(facts.timeZone);
  const times = [0, 0.5, 1].map((share) => overTime.from + share * count * overTime.step);
  return markup`<div class="card plot" data-plot="${key}">
    <h3>${title}${power > 1 && markup` <small>square-root scale</small>`}</h3>
    <div class="levels">${[top, top / 2 ** power, 0].map((level) => markup`<span>${show(level)}</span>`)}</div>
    <svg viewBox="0 0 ${count} 100" preserveAspectRatio="none" role="img" aria-label="${title}, over time. The most is ${show(most)}.">
      <path d="${[0, 50, 100].map((y) => `M0 ${y}H${count}`).join('')}"/>${lines}
    </svg>
    <div class="times">${times.map((time) => markup`<span>${dates.format(time)}</span>`)}</div>
  </div>`;
}
