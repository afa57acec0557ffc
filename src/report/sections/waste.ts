// Which processes wasted the most, and what other policies would have.
import {
  type Account,
  accountsOf,
  type Accounts,
  type Measure,
} from '../../analysis/replay/account.ts';
import { groupsIn } from '../../analysis/replay/groups.ts';
import type { WhatIf } from '../../analysis/replay/what-if.ts';
import { figure, finishOf, verdictOn } from '../../analysis/replay/words.ts';
import { type Facts, folded, type Section, section } from '../facts.ts';
import { legend, type Markup, markup, type Part, segment } from '../markup.ts';
import { adviceLine } from './advice.ts';
import { wasteBar } from './opening.ts';
import { counted, percent } from '../words.ts';

const TITLES = { memory: 'Memory', cpu: 'Cpu', gpu: 'By process' } as const;
const OWNERS = ['user', 'account'] as const;
const KEY = { used: 'Used', wasted: 'Wasted: never used, or lost to a failure' };

export function waste(facts: Facts): Section | undefined {
  const { tasks, memory, cpu } = facts.accounts.total;
  if (tasks === 0) return undefined;
  const isKnown = memory.reserved !== undefined || cpu.reserved !== undefined;
  const unknown = Math.max(memory.unknown, cpu.unknown);
  const fix = facts.subject.trace.source.toRecordRequests?.split('\n')[0];
  return section(
    'waste',
    isKnown ? 'What was wasted' : 'What was used',
    isKnown && legend(KEY),
    markup`<div class="columns">${ranking(facts, 'memory')}${ranking(facts, 'cpu')}</div>`,
    bills(facts),
    OWNERS.map((owner) => byOwner(facts, owner)),
    unknown > 0 &&
      markup`<p class="note">Requests are missing for ${counted(unknown, 'task')}, whose waste is unknown. ${fix}</p>`,
  );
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

/** A cluster's history says whose each job was. */
function byOwner(facts: Facts, owner: (typeof OWNERS)[number]): Part {
  if (new Set(facts.subject.trace.records.map((record) => record[owner])).size < 2)
    return undefined;
  const { trace } = facts.subject;
  const group = { owner, accounts: accountsOf(trace.tasks, undefined, groupsIn(trace, owner)) };
  return markup`<div class="columns">${ranking(facts, 'memory', group)}${ranking(facts, 'cpu', group)}</div>`;
}

/**
 * Ranks processes, or a `group` of users or accounts. It goes by waste; or by use if no request is
 * known, and by what was held for accelerators.
 */
export function ranking(
  facts: Facts,
  measure: Measure,
  group?: { owner: string; accounts: Accounts },
): Markup {
  const { total, processes } = group?.accounts ?? facts.accounts;
  const { unit, show } = facts.scale(measure);
  const by =
    total[measure].reserved === undefined ? 'used' : measure === 'gpu' ? 'reserved' : 'wasted';
  const whole = by === 'used' ? 'used' : 'reserved';
  const rows = processes
    .map(({ process, [measure]: hours }) => ({ process, hours }))
    .filter(({ hours }) => hours[whole])
    .sort((a, b) => b.hours[by]! - a.hours[by]!);
  const largest = rows.reduce((most, { hours }) => Math.max(most, hours[whole]!), 0);
  const row = ({ process, hours }: (typeof rows)[number]): Markup => markup`<div class="rank">
    ${group ? markup`<span class="name">${process}</span>` : facts.link(process)}
    <span class="amount"><b>${show(hours[by])}</b>${by === 'wasted' && markup` <small>of ${show(hours.reserved)}</small>`}</span>
    <div class="bar">${by === 'used' ? segment('used', hours.used / largest) : wasteBar(hours, largest)}</div>
    ${!group && measure !== 'gpu' && adviceLine(facts, process, measure)}
  </div>`;
  return markup`<div class="card" data-ranking="${measure}${group && `-${group.owner}`}">
    <h3>${TITLES[measure]}${group && ` by ${group.owner}`} <small>${unit} ${by}</small></h3>
    ${rows.length > 0 ? folded(rows, 5, (some) => some.map(row)) : markup`<p class="note">Not measured.</p>`}
  </div>`;
}

export function policies(
  facts: Facts,
  { baseline, policies: scenarios, present, notes }: WhatIf,
): Section | undefined {
  // Those that differ only in their waits are in the section on waits.
  const replayed = scenarios.filter(
    ({ asRequested, total }) => !present || (!asRequested && total.tasks > 0),
  );
  if (replayed.length === 0) return undefined;
  const runs = [{ ...baseline, name: 'recorded' }, ...replayed];
  const measures = (['memory', 'cpu', 'gpu', 'cost'] as const).filter((key) =>
    runs.some(({ total }) => total[key]?.reserved),
  );
  const scales = measures.map((key) => ({
    key,
    largest: Math.max(...runs.map(({ total }) => total[key]?.reserved ?? 0)),
    ...(key === 'cost' ? { unit: 'Money', show: figure } : facts.scale(key)),
  }));
  const cells = (total: Account): Part =>
    scales.map(({ key, largest, unit, show }) => {
      const { reserved, wasted } = total[key] ?? {};
      const share = reserved ? ` (${percent(wasted! / reserved)})` : '';
      return markup`<div class="gauge" data-label="${unit}">
        <span><b>${show(reserved)}</b></span><small>${show(wasted)} wasted${share}</small>
        <div class="bar">${wasteBar({ reserved, wasted }, largest)}</div>
      </div>`;
    });
  const rows = runs.map(
    ({ name, total, finish }) => markup`<div class="row" data-policy="${name}">
      <div><b class="name">${name}</b><small>${counted(total.failedAttempts, 'failed attempt')}${
        total.lostTasks > 0 && markup`, <b class="bad">${counted(total.lostTasks, 'task')} lost</b>`
      }${finish && `, done in ${finishOf(finish)}`}</small></div>${cells(total)}
    </div>`,
  );
  return section(
    'policies',
    'Under other policies',
    markup`<p class="note">The ${counted(baseline.total.tasks, 'task')} that completed and were measured, replayed.</p>
    <div class="card grid" style="--gauges:${scales.length}">
      <div class="row head"><span>Policy</span>${scales.map(({ unit }) => markup`<span>${unit} reserved</span>`)}</div>
      ${rows}
    </div>`,
    replayed.map((policy) => markup`<p>${verdictOn(policy).join(' ')}</p>`),
    facts.furtherNotes(notes),
  );
}
