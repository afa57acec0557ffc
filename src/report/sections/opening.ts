// The top of the page: the run in two sentences and a few figures.
import { groupBy } from '../../lib/group-by.ts';
import { isPartial, limitUseOf, type Measure } from '../../analysis/replay/account.ts';
import { figure } from '../../analysis/replay/words.ts';
import { HOUR } from '../../model/units.ts';
import { dateFormat } from '../dates.ts';
import type { Facts } from '../facts.ts';
import { amountOf, splitOf, wasteBar } from '../hours.ts';
import { breakable, type Markup, markup, type Part, segment } from '../markup.ts';
import { unrecordedFailures } from '../outcomes.ts';
import { capitalized, counted, FORMATS, percent } from '../words.ts';

export const NOUNS = { memory: 'Memory', cpu: 'Cpu', gpu: 'GPU' } as const;

export function opening(facts: Facts): Markup {
  const { subject, records, byProcess, start, end, accounts } = facts;
  const { title, runs } = subject;
  const { timed, file } = subject.trace;
  // The title names the file already.
  const warnings = subject.warnings.map((warning) =>
    warning.startsWith(`${file}: `) ? capitalized(warning.slice(`${file}: `.length)) : warning,
  );
  const about = [
    ...(timed && records.length > 0
      ? [dateFormat(facts.timeZone).format(start), FORMATS.time(end - start)]
      : []),
    counted(records.length, 'attempt'),
    counted(byProcess.size, 'process'),
  ];
  const badges = Array.from(
    groupBy(runs, ({ status }) => status),
    ([status, { length }]) =>
      markup`<span class="badge ${status}">${runs.length > 1 && `${counted(length, 'run')} `}${status}</span> `,
  );
  const { gpu, cost, billed } = accounts.total;
  return markup`<header>
    <h1>${breakable(title)} ${badges}</h1>
    <p class="note">${about.join(' · ')}</p>
    <p class="lead">${verdict(facts)} ${worstWaste(facts)}</p>
    ${warnings.map((warning) => markup`<p class="warning">${breakable(warning)}</p>`)}
    <div class="tiles">
      ${tasksTile(facts)}${wasteTile(facts, 'memory')}${wasteTile(facts, 'cpu')}
      ${Boolean(gpu.reserved) && wasteTile(facts, 'gpu')}${limitTile(facts)}
      ${billed !== undefined && tile('billed', 'Billed', figure(billed), undefined, 'As Seqera gives it')}
      ${cost && tile('cost', 'Money wasted', figure(cost.wasted), wasteBar(cost), `of ${figure(cost.reserved)} spent`)}
    </div>
    ${facts.notes.map((note) => markup`<p class="note">${breakable(note)}</p>`)}
  </header>`;
}

function verdict({ tally, noun, subject: { runs } }: Facts): Markup {
  const { all, retried, completed } = tally;
  if (all === 0) return markup`No task has ended.`;
  const told = (...counts: [count: number, one: string, many?: string][]): string[] =>
    counts.flatMap(([count, one, many = one]) =>
      count > 0 ? `${count.toLocaleString('en')} ${count === 1 ? one : many}` : [],
    );
  const stopped = noun === 'job' ? 'cancelled' : 'aborted';
  const lost = told(
    [tally.failed, 'failed'],
    [tally.ignored, 'failed and was ignored', 'failed and were ignored'],
    [tally.aborted, `was ${stopped}`, `were ${stopped}`],
    [tally.cancelled, 'was cancelled', 'were cancelled'],
    [tally.unstarted, 'was skipped', 'were skipped'],
  );
  const has = (wanted: string): boolean => runs.some(({ status }) => status === wanted);
  const [is, are] = has('running') ? ['is', 'are'] : ['was', 'were'];
  const open = told(
    [tally.running, `${is} running`, `${are} running`],
    [tally.queued, `${is} queued`, `${are} queued`],
    [tally.waiting, 'is still to run', 'are still to run'],
  );
  const list = new Intl.ListFormat('en-GB');
  const bad = lost.length > 0 && markup`<b class="bad">${list.format(lost)}</b>`;
  const of = `Of ${counted(all, noun)}`;
  const afterRetry = retried > 0 && `, ${retried.toLocaleString('en')} after a retry`;
  if (runs.length === 0)
    return bad ? markup`${of}, ${bad}.` : markup`Every ${noun} completed${afterRetry}.`;
  const done = `${(completed + retried).toLocaleString('en')} completed`;
  const run = runs.length > 1 ? 'A run' : 'The run';
  const state = [
    has('running') && `${run} goes on. `,
    has('interrupted') && `${run} was interrupted. `,
  ];
  const rest = bad
    ? markup`${open.length > 0 ? ';' : ','} ${bad}`
    : open.length === 0 && afterRetry;
  return markup`${state}${of}, ${list.format([done, ...open])}${rest}.`;
}

function worstWaste(facts: Facts): Part {
  const { total, processes } = facts.accounts;
  const by = facts.wasteRankedBy;
  const { reserved, [by]: amount } = total.memory;
  if (!reserved || !amount) return undefined;
  const worst = processes.reduce((a, b) => ((b.memory[by] ?? 0) > (a.memory[by] ?? 0) ? b : a));
  const share = percent(worst.memory[by]! / amount);
  const whole = capitalized(amountOf(total.memory, by, (hours) => percent(hours / reserved)));
  return markup`<b>${whole} of the memory</b> that was reserved ${by === 'unused' ? 'was never used' : 'went to waste'}${
    processes.length > 1 && markup`, ${share} of that in ${facts.link(worst.process)}`
  }.`;
}

function tasksTile({ tally, noun, outcomes, failures: groups, accounts }: Facts): Markup {
  const { all } = tally;
  const bar = (['completed', 'retried', 'failed', 'ignored'] as const).map((fate) =>
    segment(fate, tally[fate] / all),
  );
  const done = (tally.completed + tally.retried).toLocaleString('en');
  const missing = outcomes.reduce((sum, { attempts }) => sum + unrecordedFailures(attempts), 0);
  const earlier = groups.reduce((sum, one) => sum + (one.earlier ? one.attempts.length : 0), 0);
  const failures = counted(accounts.total.failedAttempts + missing, 'failed attempt');
  const note = [
    failures,
    missing > 0 && `${missing.toLocaleString('en')} with no record`,
    earlier > 0 && `${earlier.toLocaleString('en')} from before a resume`,
  ]
    .filter(Boolean)
    .join(', ');
  return tile(
    'tasks',
    `${capitalized(noun)}s completed`,
    markup`${done} <small>of ${all.toLocaleString('en')}</small>`,
    bar,
    note,
  );
}

function wasteTile(facts: Facts, measure: Measure): Markup {
  const hours = facts.accounts.total[measure];
  const { reserved, wasted, used } = hours;
  const { unit, show } = facts.scale(measure);
  const amount = (count: number): Markup => markup`${show(count)} <small>${unit}</small>`;
  if (reserved === undefined)
    return tile(
      measure,
      `${NOUNS[measure]} used`,
      used > 0 ? amount(used) : markup`? <small>not measured</small>`,
      undefined,
      'No requests are recorded',
    );
  const partial = isPartial(hours)
    ? `, without ${counted(hours.unknown, 'task')} with no request`
    : '';
  const title = `${NOUNS[measure]} wasted`;
  const split = splitOf(hours, show).map(capitalized);
  if (wasted === undefined)
    return tile(
      measure,
      title,
      'unknown',
      wasteBar(hours),
      `${show(reserved)} ${unit} reserved${partial}`,
      ...split,
    );
  const note = `${percent(wasted / reserved || 0)} of ${show(reserved)} reserved${partial}`;
  const least = amountOf(hours, 'wasted', () => '');
  const value = [least && markup`<small>${least}</small>`, amount(wasted)];
  return tile(measure, title, value, wasteBar(hours), note, ...(hours.lost ? split : []));
}

function limitTile({ accounts: { total } }: Facts): Part {
  const share = limitUseOf(total);
  if (share === undefined) return undefined;
  const note = `of ${FORMATS.time(total.time.limit * HOUR)} in all`;
  return tile('time', 'Time limit used', percent(share), segment('used', share), note);
}

export function tile(
  key: string,
  title: string,
  value: Part,
  bar: Part,
  ...notes: string[]
): Markup {
  return markup`<div class="tile" data-figure="${key}">
    <h3>${title}</h3><strong>${value}</strong><div class="bar track">${bar}</div>${notes.map((note) => markup`<p class="note">${note}</p>`)}
  </div>`;
}
