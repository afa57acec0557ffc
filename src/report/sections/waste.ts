// Which processes wasted the most memory, cpus and time.
import { type Hours, limitUseOf, type Measure } from '../../analysis/replay/account.ts';
import { wasteNotes } from '../../analysis/replay/waste-notes.ts';
import { figure } from '../../analysis/replay/words.ts';
import { HOUR } from '../../model/units.ts';
import { type Facts, folded, type Section, section } from '../facts.ts';
import { amountOf, splitOf, wasteBar, wasteLegend } from '../hours.ts';
import { type Markup, markup, type Part, segment } from '../markup.ts';
import { adviceLine } from './advice.ts';
import { counted, FORMATS, percent } from '../words.ts';

const TITLES = { memory: 'Memory', cpu: 'Cpu', gpu: 'By process' } as const;
const RANKED_BY = { used: 'used', wasted: 'wasted', unused: 'never used' } as const;

export function waste(facts: Facts): Section | undefined {
  const { total } = facts.accounts;
  const { tasks, memory, cpu } = total;
  if (tasks === 0) return undefined;
  const { trace } = facts.subject;
  const isKnown = memory.reserved !== undefined || cpu.reserved !== undefined;
  const unknown = Math.max(memory.unknown, cpu.unknown);
  const fix = trace.source.toRecordRequests?.split('\n')[0];
  return section(
    'waste',
    isKnown ? 'What was wasted' : 'What was used',
    isKnown && wasteLegend([memory, cpu]),
    markup`<div class="columns">${ranking(facts, 'memory')}${ranking(facts, 'cpu')}</div>`,
    limits(facts),
    bills(facts),
    trace.source.areJobs &&
      wasteNotes(trace, total).map((note) => markup`<p class="note">${note}</p>`),
    unknown > 0 &&
      markup`<p class="note">Requests are missing for ${counted(unknown, facts.noun)}, whose waste is unknown. ${fix}</p>`,
  );
}

/** Those with the most hours of limit to spare come first. */
function limits(facts: Facts): Part {
  const spareOf = ({ time }: Facts['accounts']['total']): number => time.limit - time.used;
  const rows = facts.accounts.processes
    .filter(({ time }) => time.limit > 0)
    .sort((a, b) => spareOf(b) - spareOf(a));
  if (rows.length === 0) return undefined;
  const row = (account: (typeof rows)[number]): Markup => markup`<div class="rank">
    ${facts.link(account.process)}
    <span class="amount"><b>${percent(limitUseOf(account)!)}</b> <small>of ${FORMATS.time(account.time.limit * HOUR)}</small></span>
    <div class="bar track">${segment('used', limitUseOf(account)!)}</div>
    ${adviceLine(facts, account.process, 'time')}
  </div>`;
  return markup`<div class="card" data-ranking="time">
    <h3>Time limit <small>share used, which decides backfill</small></h3>${folded(rows, 3, (some) => some.map(row))}
  </div>`;
}

function bills(facts: Facts): Part {
  const { total, processes } = facts.accounts;
  if (!total.billed) return undefined;
  const rows = processes.filter(({ billed }) => billed).sort((a, b) => b.billed! - a.billed!);
  const row = ({ process, billed = 0 }: (typeof rows)[number]): Markup => markup`<div class="rank">
    ${facts.link(process)}
    <span class="amount"><b>${figure(billed)}</b> <small>${percent(billed / total.billed!)}</small></span>
    <div class="bar">${segment('most', billed / rows[0]!.billed!)}</div>
  </div>`;
  return markup`<div class="card" data-ranking="billed">
    <h3>Billed <small>used or not</small></h3>${folded(rows, 5, (some) => some.map(row))}
  </div>`;
}

/** Ranks processes by their waste; or by use, if no request is known. Those whose waste is unknown come last. */
export function ranking(facts: Facts, measure: Measure): Markup {
  const { total, processes } = facts.accounts;
  const { unit, show } = facts.scale(measure);
  const by = total[measure].reserved === undefined ? 'used' : facts.wasteRankedBy;
  const wholeOf = (hours: Hours): number => (by === 'used' ? hours.used : (hours.reserved ?? 0));
  const rows = processes
    .map(({ process, [measure]: hours }) => ({ process, hours }))
    .filter(({ hours }) => wholeOf(hours))
    .sort(
      (a, b) => (b.hours[by] ?? -1) - (a.hours[by] ?? -1) || wholeOf(b.hours) - wholeOf(a.hours),
    );
  const largest = rows.reduce((most, { hours }) => Math.max(most, wholeOf(hours)), 0);
  const figures = (hours: Hours): Markup =>
    by === 'used'
      ? markup`<span class="amount"><b>${show(hours.used)}</b></span>
        <div class="bar">${segment('used', hours.used / largest)}</div>`
      : markup`<span class="amount"><b>${amountOf(hours, by, show)}</b> <small>of ${show(hours.reserved)}</small></span>
        <div class="bar">${wasteBar(hours, largest)}</div>
        ${Boolean(hours.lost) && markup`<p class="note split">${splitOf(hours, show).join(' · ')}</p>`}`;
  const row = ({ process, hours }: (typeof rows)[number]): Markup => markup`<div class="rank">
    ${facts.link(process)}${figures(hours)}${measure !== 'gpu' && adviceLine(facts, process, measure)}
  </div>`;
  return markup`<div class="card" data-ranking="${measure}">
    <h3>${TITLES[measure]} <small>${unit} ${RANKED_BY[by]}</small></h3>
    ${rows.length > 0 ? folded(rows, 5, (some) => some.map(row)) : markup`<p class="note">Not measured.</p>`}
  </div>`;
}
