// A page for one user of a cluster. It is given only their jobs, so it can tell of nobody else's.
import { arrayShortages, describeShortage } from '../analysis/advise/arrays.ts';
import { type Change, changesFor, priceOfRuns } from '../analysis/advise/changes.ts';
import { efficiencyOf } from '../analysis/job-use.ts';
import type { Jobs } from '../analysis/people.ts';
import {
  type Account,
  type Accounts,
  accountsOf,
  isAtLeast,
  limitUseOf,
  type Measure,
  MEASURES,
  rankedByUnused,
} from '../analysis/replay/account.ts';
import { wasteNotes } from '../analysis/replay/waste-notes.ts';
import type { RecordedAttempt } from '../history/trace.ts';
import { groupBy } from '../lib/group-by.ts';
import { dateFormat } from './dates.ts';
import { documentOf } from './document.ts';
import { folded } from './facts.ts';
import { wasteBar, wasteLegend } from './hours.ts';
import { breakable, type Markup, markup, type Part, segment, useBar } from './markup.ts';
import { NOUNS, tile } from './sections/opening.ts';
import { capitalized, counted, fareOf, FORMATS, percent, scaleOf } from './words.ts';

/** A page lists only so many jobs and names, which keeps it small enough to mail. */
const MOST = { jobs: 100, names: 30 };

/** `timed` is that of the history. The page needs no script. */
export function userPageOf(user: string, jobs: Jobs, timed: boolean): string {
  const accounts = rankedByUnused(accountsOf(jobs.tasks));
  const { total } = accounts;
  const runs = jobs.tasks.flat();
  const measures = MEASURES.filter((measure) => measure !== 'gpu' || total.gpu.reserved);
  const notes = wasteNotes({ ...jobs, source: { areJobs: true } }, total);
  const about = [timed && periodOf(runs), counted(total.tasks, 'job')].filter(Boolean);
  const changes = changesFor(jobs, accounts);
  const body = markup`<main><header>
    <h1>The jobs of ${user}</h1>
    <p class="note">${about.join(' · ')}</p>
    <p class="lead">${(total.tasks - total.lostTasks).toLocaleString('en')} of ${counted(total.tasks, 'job')} completed.</p>
    <div class="tiles">${measures.map((measure) => unusedTile(total, measure))}${limitTile(total)}</div>
    ${notes.map((note) => markup`<p class="note">${note}</p>`)}
  </header>
  <section id="changes"><h2>What would help most</h2>${changeCards(changes)}</section>
  ${arraySection(jobs, changes)}
  <section id="names"><h2>By job name</h2>${nameRows(accounts, measures)}</section>
  <section id="jobs"><h2>Jobs</h2>${jobRows(runs, measures.includes('gpu'))}</section>
</main>
<footer class="note">Made by allot. A GB-hour is one GB, reserved for one hour. Memory is sampled, so a short peak can be missed: try a lower request on one job first.</footer>`;
  return documentOf(`The jobs of ${user}`, body);
}

let dates: Intl.DateTimeFormat | undefined;

function periodOf(runs: readonly RecordedAttempt[]): string {
  dates ??= dateFormat(new Intl.DateTimeFormat().resolvedOptions().timeZone ?? 'UTC');
  const start = runs.reduce((first, { submit }) => Math.min(first, submit), Infinity);
  const end = runs.reduce((last, { complete }) => Math.max(last, complete), start);
  return `${dates.format(start)} to ${dates.format(end)}`;
}

function unusedTile(total: Account, measure: Measure): Markup {
  const hours = total[measure];
  const { reserved, unused, lost } = hours;
  const title = `${NOUNS[measure]} never used`;
  if (reserved === undefined)
    return tile(measure, title, '?', undefined, 'No requests are recorded');
  const { unit, show } = scaleOf(measure, reserved);
  const withLost = lost ? `; ${show(lost)} used and lost` : '';
  if (unused === undefined)
    return tile(
      measure,
      title,
      markup`? <small>not measured</small>`,
      wasteBar(hours),
      `${show(reserved)} ${unit} reserved${withLost}`,
    );
  const share = `${isAtLeast(hours) ? 'At least ' : ''}${percent(unused / reserved || 0)}`;
  return tile(
    measure,
    title,
    markup`${show(unused)} <small>${unit}</small>`,
    wasteBar(hours),
    `${share} of ${show(reserved)} reserved${withLost}`,
  );
}

function limitTile(total: Account): Part {
  const share = limitUseOf(total);
  if (share === undefined) return undefined;
  return tile(
    'time',
    'Time limits used',
    percent(share),
    segment('used', share),
    'A short limit can start sooner',
  );
}

function changeCards(changes: readonly Change[]): Part {
  if (changes.length === 0) return markup`<p>These jobs give no ground for a change.</p>`;
  return changes.map(
    ({ process, action, why, line }) => markup`<div class="card" data-change>
      <h3>${action}</h3>
      <p>For <b>${breakable(process)}</b>. ${why}</p>
      ${line && markup`<pre>${line}</pre>`}
    </div>`,
  );
}

/** Those that no change has told of. */
function arraySection({ tasks }: Jobs, changes: readonly Change[]): Part {
  const elements = tasks.filter(([first]) => first!.arrayJobId);
  const lines = [...groupBy(elements, ([first]) => first!.process)].flatMap(([process, own]) =>
    arrayShortages(own)
      .filter(
        ({ array, field }) => !changes.some((one) => one.array === array && one.field === field),
      )
      .map((one) => markup`<p>For <b>${breakable(process)}</b>, ${describeShortage(one)}</p>`),
  );
  return (
    lines.length > 0 &&
    markup`<section id="arrays"><h2>${changes.some(({ array }) => array) ? 'Other arrays' : 'Arrays'} that ran out</h2><div class="card">${folded(lines, 5, (some) => some)}</div></section>`
  );
}

function gauge(label: string, text: Part, bar: Part): Markup {
  return markup`<div class="gauge" data-label="${label}"><span>${text}</span><div class="bar track">${bar}</div></div>`;
}

function grid(first: string, titles: readonly string[], rows: Part): Markup {
  return markup`<div class="card grid" style="--gauges:${titles.length}">
    <div class="row head"><span>${first}</span>${titles.map((title) => markup`<span>${title}</span>`)}</div>
    ${rows}
  </div>`;
}

function nameRows({ total, processes }: Accounts, measures: readonly Measure[]): Part {
  const titles = [...measures.map((measure) => `${NOUNS[measure]} never used`), 'Time limits used'];
  const row = (account: Accounts['processes'][number]): Markup => {
    const gauges = measures.map((measure, at) => {
      const { reserved, unused } = account[measure];
      const share = unused === undefined ? '?' : reserved ? percent(unused / reserved) : '–';
      return gauge(titles[at]!, markup`<b>${share}</b>`, wasteBar(account[measure]));
    });
    const time = limitUseOf(account);
    const lost = account.lostTasks > 0 && `, ${account.lostTasks} not completed`;
    return markup`<div class="row"><div><span class="name">${breakable(account.process)}</span><small>${counted(account.tasks, 'job')}${lost}</small></div>
      ${gauges}${gauge(titles.at(-1)!, markup`<b>${time === undefined ? '?' : percent(time)}</b>`, segment('used', time ?? 0))}</div>`;
  };
  return [
    wasteLegend(measures.map((measure) => total[measure])),
    grid(
      'Name',
      titles,
      folded(processes.slice(0, MOST.names), 8, (some) => some.map(row)),
    ),
    markup`<p class="note">In a name, # stands for any number.${processes.length > MOST.names && ` These are the ${MOST.names} that left most unused, of ${counted(processes.length, 'name')}.`}</p>`,
  ];
}

function jobRows(runs: readonly RecordedAttempt[], hasGpus: boolean): Part {
  const titles = ['Peak memory', 'Busy cpus', ...(hasGpus ? ['Peak GPU load'] : []), 'Runtime'];
  const use = (label: string, share: number | undefined, had: string | false): Markup =>
    gauge(
      label,
      had ? markup`<b>${share === undefined ? '?' : percent(share)}</b> of ${had}` : '–',
      useBar(share ?? 0),
    );
  const row = (run: RecordedAttempt): Markup => {
    const { memory = 0, cpus = 0, accelerator = 0, time = 0, nodeCount, peakGpuMemory } = run;
    const shares = efficiencyOf(run);
    const gpuMemory = peakGpuMemory ? `, using ${FORMATS.memory(peakGpuMemory)}` : '';
    return markup`<div class="row" data-job><div><span class="name">${run.name}</span><small class="${run.status === 'FAILED' && 'bad'}">${capitalized(fareOf(run))}${nodeCount && `, on each of ${nodeCount} nodes`}</small></div>${[
      use('Peak memory', shares.memory, memory > 0 && FORMATS.memory(memory)),
      use('Busy cpus', shares.cpu, cpus > 0 && FORMATS.cpus(cpus)),
      hasGpus &&
        use('Peak GPU load', shares.gpu, accelerator > 0 && FORMATS.cpus(accelerator) + gpuMemory),
      use('Runtime', shares.time, time > 0 && FORMATS.time(time)),
    ]}</div>`;
  };
  const largest = runs
    .map((run) => ({ run, price: priceOfRuns([run]) }))
    .sort((a, b) => b.price - a.price)
    .slice(0, MOST.jobs)
    .map(({ run }) => run);
  return [
    grid(
      'Job',
      titles,
      folded(largest, 12, (some) => some.map(row)),
    ),
    markup`<p class="note">Those that reserved most come first.${runs.length > MOST.jobs && markup` These are ${MOST.jobs} of ${runs.length.toLocaleString('en')}; <code>allot replay --by job</code> lists them all.`}</p>`,
  ];
}
