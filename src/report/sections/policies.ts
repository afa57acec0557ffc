// What other policies would have reserved and wasted on the same tasks.
import type { Account } from '../../analysis/replay/account.ts';
import type { WhatIf } from '../../analysis/replay/what-if.ts';
import { figure, finishOf, verdictOn } from '../../analysis/replay/words.ts';
import { type Facts, type Section, section } from '../facts.ts';
import { wasteBar, wasteLegend } from '../hours.ts';
import { breakable, markup, type Part } from '../markup.ts';
import { counted, percent } from '../words.ts';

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
      const hours = total[key] ?? {};
      const { reserved, wasted } = total[key] ?? {};
      const share = reserved && wasted ? ` (${percent(wasted / reserved)})` : '';
      return markup`<div class="gauge" data-label="${unit}">
        <span><b>${show(reserved)}</b></span><small>${wasted === undefined ? 'waste unknown' : `${show(wasted)} wasted${share}`}</small>
        <div class="bar">${wasteBar(hours, largest)}</div>
      </div>`;
    });
  const rows = runs.map(
    ({ name, total, finish }) => markup`<div class="row" data-policy="${name}">
      <div><b class="name">${breakable(name)}</b><small>${counted(total.failedAttempts, 'failed attempt')}${
        total.lostTasks > 0 && markup`, <b class="bad">${counted(total.lostTasks, 'task')} lost</b>`
      }${finish && `, done in ${finishOf(finish)}`}</small></div>${cells(total)}
    </div>`,
  );
  return section(
    'policies',
    'Under other policies',
    markup`<p class="note">The ${counted(baseline.total.tasks, 'task')} that completed and were measured, replayed.</p>
    ${wasteLegend(runs.flatMap(({ total }) => measures.map((key) => total[key] ?? {})))}
    <div class="card grid" style="--gauges:${scales.length}">
      <div class="row head"><span>Policy</span>${scales.map(({ unit }) => markup`<span>${unit} reserved</span>`)}</div>
      ${rows}
    </div>`,
    replayed.map((policy) => markup`<p>${verdictOn(policy).join(' ')}</p>`),
    facts.furtherNotes(notes),
  );
}
