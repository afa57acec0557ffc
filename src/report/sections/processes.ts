// Requested against used for each process, and the accelerators that were held.
import { groupBy } from '../../lib/group-by.ts';
import { deviceTimes, type Gauge, type ProcessUsage, usageOf } from '../usage.ts';
import { type Facts, folded, type Section, section } from '../facts.ts';
import {
  breakable,
  GAUGE_TITLES,
  legend,
  type Markup,
  markup,
  segment,
  useBar,
} from '../markup.ts';
import { wasteLegend } from '../hours.ts';
import { ranking } from './waste.ts';
import { counted, FORMATS, percent } from '../words.ts';

const GAUGES = Object.keys(GAUGE_TITLES) as Gauge[];

export function processes(facts: Facts): Section | undefined {
  const current = groupBy(
    facts.outcomes.filter(({ fate }) => fate !== 'removed'),
    ({ process }) => process,
  );
  const rows = facts.accounts.processes.map(({ process }) => {
    const tasks = current.get(process)?.length ?? 0;
    const records = facts.byProcess.get(process) ?? [];
    const noneCompleted = records.every(({ status }) => status !== 'COMPLETED');
    return {
      process,
      tasks,
      noneCompleted,
      usages: GAUGES.map((gauge) => usageOf(records, gauge)),
    };
  });
  if (rows.length === 0) return undefined;
  const largest = GAUGES.map((_, i) =>
    rows.reduce((most, { usages }) => Math.max(most, usages[i]!.used?.most ?? 0), 0),
  );
  const row = ({
    process,
    tasks,
    noneCompleted,
    usages,
  }: (typeof rows)[number]): Markup => markup`<div class="row">
    <div>${facts.link(process)}<small>${counted(tasks, facts.noun)}${noneCompleted && ', none completed'}</small></div>
    ${GAUGES.map((gauge, i) => gaugeOf(gauge, usages[i]!, largest[i]!))}
  </div>`;
  return section(
    'processes',
    'Requested against used',
    legend({
      used: 'Median attempt',
      most: 'Largest',
      over: 'Above the request',
      track: 'Request',
    }),
    markup`<div class="card grid" style="--gauges:3">
      <div class="row head"><span>Process</span>${GAUGES.map((gauge) => markup`<span>${GAUGE_TITLES[gauge]}</span>`)}</div>
      ${folded(rows, 12, (some) => some.map(row))}
    </div>
    <p class="note">Of completed attempts, or of all where none completed: the median use of the median request, and the largest use, with its own request where that differs. Where no request is recorded, a bar is drawn against the largest of any process.</p>`,
  );
}

function gaugeOf(
  gauge: Gauge,
  { used, requested, share, requestOfLargest }: ProcessUsage,
  largest: number,
): Markup {
  const show = FORMATS[gauge];
  const { median = 0, most = 0 } = share ?? {
    median: used && used.median / largest,
    most: used && used.most / largest,
  };
  const title = share && `Median ${percent(median)} of the request, largest ${percent(most)}`;
  const own =
    requestOfLargest && requestOfLargest !== requested?.median
      ? ` of ${show(requestOfLargest)}`
      : '';
  const spread = used && show(used.most) !== show(used.median) && `max ${show(used.most)}${own}`;
  return markup`<div class="gauge" data-label="${GAUGE_TITLES[gauge]}" title="${title}">
    <span><b>${used ? show(used.median) : '?'}</b>${requested && ` of ${show(requested.median)}`}</span>
    <small>${spread}</small><div class="bar ${requested && 'track'}">${useBar(median, most)}</div>
  </div>`;
}

export function accelerators(facts: Facts): Section | undefined {
  const users = facts.records.filter(({ accelerator }) => accelerator);
  if (users.length === 0) return undefined;
  const types = new Set(users.flatMap(({ acceleratorType }) => acceleratorType ?? []));
  const devices = deviceTimes(users);
  const span = facts.end - facts.start;
  const row = ([device, held]: (typeof devices)[number]): Markup => markup`<div class="rank">
    <span class="name">${breakable(device)}</span>
    <span class="amount"><b>${percent(held / span || 0)}</b> <small>${FORMATS.time(held)}</small></span>
    <div class="bar track">${segment('most', held / span)}</div>
  </div>`;
  return section(
    'accelerators',
    'Accelerators',
    wasteLegend([facts.accounts.total.gpu]),
    markup`<div class="columns">${ranking(facts, 'gpu')}${
      devices.length > 0 &&
      markup`<div class="card"><h3>By device <small>share of the run for which it was held</small></h3>${folded(devices, 8, (some) => some.map(row))}</div>`
    }</div>
    <p class="note">${counted(users.length, 'attempt')} requested ${types.size > 0 ? [...types].join(', ') : 'accelerators'}. ${users.some(({ busyGpus }) => busyGpus !== undefined) ? 'A GPU’s use is its highest load, so more than this may have gone unused.' : 'This history says how long a device was held, and not how busy it was, so its waste is unknown.'}</p>`,
  );
}
