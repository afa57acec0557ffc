// A cluster's waste by user and by account. A row leads to their jobs, and to what they should change.
import { type Change, changesFor } from '../../analysis/advise/changes.ts';
import {
  type Accounts,
  accountsOf,
  limitUseOf,
  type Measure,
  MEASURES,
  rankedByUnused,
} from '../../analysis/replay/account.ts';
import { groupsIn } from '../../analysis/replay/groups.ts';
import type { RecordedTask } from '../../history/trace.ts';
import { groupBy } from '../../lib/group-by.ts';
import { type Facts, folded, MOST_ROWS, type Section, section } from '../facts.ts';
import { amountOf, wasteBar, wasteLegend } from '../hours.ts';
import { breakable, type Markup, markup, nameLink, type Part, segment } from '../markup.ts';
import { counted, percent } from '../words.ts';

export const OWNERS = ['user', 'account'] as const;

type Owner = (typeof OWNERS)[number];
type OwnerAccount = Accounts['processes'][number];

const MOST_CHANGES = 3;

export function byOwner(facts: Facts, owner: Owner): Section | undefined {
  const { trace } = facts.subject;
  if (new Set(trace.records.map((record) => record[owner])).size < 2) return undefined;
  const groupOf = groupsIn(trace, owner);
  const tasksBy = groupBy(trace.tasks, groupOf);
  const { total, processes: rows } = rankedByUnused(
    accountsOf(trace.tasks, undefined, groupOf),
    facts.subject.prices,
  );
  const measures = MEASURES.filter((measure) => total[measure].reserved);
  const largest = measures.map((measure) =>
    rows.reduce((most, one) => Math.max(most, one[measure].reserved ?? 0), 0),
  );
  const hasLimits = limitUseOf(total) !== undefined;
  const titleOf = (measure: Measure): string => `${facts.scale(measure).unit} never used`;
  const titles = [...measures.map(titleOf), ...(hasLimits ? ['Time limit used'] : [])];
  const changesBy = new Map(
    rows
      .slice(0, MOST_ROWS)
      .map(({ process: name }) => [name, changesIn(facts, owner, tasksBy.get(name)!)]),
  );

  const row = (account: OwnerAccount): Markup => {
    const { process: name, tasks } = account;
    const changes = changesBy.get(name);
    const filter = { [owner]: tasksBy.get(name)![0]![0]![owner] ?? '' };
    return markup`<div class="row">
      <div>${nameLink(name, filter)}<small>${counted(tasks, facts.noun)}</small>${changes && changesCard(name, changes)}</div>
      ${measures.map((measure, at) => hoursGauge(facts, account, measure, titles[at]!, largest[at]!))}
      ${hasLimits && limitGauge(account)}
      ${changes?.[0] && markup`<p class="note advice">${breakable(changes[0].process)}: ${changes[0].action}.</p>`}
    </div>`;
  };
  return section(
    `${owner}s`,
    `By ${owner}`,
    markup`<p class="note">Those who left the most unused come first. <span class="on-screen">A name leads to its ${facts.noun}s${trace.source.areJobs && ', and to the changes that would help most'}.</span></p>`,
    wasteLegend(measures.map((measure) => total[measure])),
    markup`<div class="card grid" style="--gauges:${titles.length}">
      <div class="row head"><span>${owner === 'user' ? 'User' : 'Account'}</span>${titles.map((title) => markup`<span>${title}</span>`)}</div>
      ${folded(rows, 8, (some) => some.map(row))}
    </div>`,
  );
}

function hoursGauge(
  facts: Facts,
  account: OwnerAccount,
  measure: Measure,
  title: string,
  largest: number,
): Markup {
  const [hours, { show }] = [account[measure], facts.scale(measure)];
  const amount = hours.reserved
    ? markup`<b>${amountOf(hours, 'unused', show)}</b> of ${show(hours.reserved)}`
    : '–';
  return markup`<div class="gauge" data-label="${title}">
    <span>${amount}</span><small>${Boolean(hours.lost) && `${show(hours.lost)} lost`}</small>
    <div class="bar">${wasteBar(hours, largest)}</div>
  </div>`;
}

function limitGauge(account: OwnerAccount): Markup {
  const share = limitUseOf(account);
  return markup`<div class="gauge" data-label="Time limit used">
    <span><b>${share === undefined ? '–' : percent(share)}</b></span><small></small>
    <div class="bar ${share !== undefined && 'track'}">${segment('used', share ?? 0)}</div>
  </div>`;
}

/** The changes are to job scripts, so only a cluster's jobs have any. An account has the best of its users'. */
function changesIn(
  { subject: { trace } }: Facts,
  owner: Owner,
  tasks: readonly RecordedTask[],
): Change[] | undefined {
  if (!trace.source.areJobs) return undefined;
  return [...groupBy(tasks, ([first]) => first!.user)]
    .flatMap(([user, own]) => {
      const running = trace.running?.filter((run) => run.user === user) ?? [];
      return changesFor({ tasks: own, running }).map((change) =>
        // Where users share a name, the process has its user already.
        owner === 'user' || !user || change.process.endsWith(`(${user})`)
          ? change
          : { ...change, process: `${change.process} (${user})` },
      );
    })
    .sort((a, b) => b.worth - a.worth)
    .slice(0, MOST_CHANGES);
}

/** The table of tasks shows it above the jobs of the link that it follows. */
function changesCard(name: string, changes: readonly Change[]): Part {
  const items = changes.map(
    ({ process, action, why, line }) =>
      markup`<li><b>${breakable(process)}: ${action}.</b> <span class="note">${why}</span>${line && markup`<pre tabindex="0">${line}</pre>`}</li>`,
  );
  return markup`<template><div class="card changes">
    <h3>What would help ${breakable(name)} most</h3>
    ${items.length > 0 ? markup`<ol>${items}</ol>` : markup`<p class="note">No change is worth making.</p>`}
  </div></template>`;
}
