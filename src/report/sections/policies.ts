// What other policies would have reserved and wasted on the same tasks.
import type { Account } from '../../analysis/replay/account.ts';
import type { HistoryOf } from '../../analysis/replay/samples.ts';
import type { Scenario, WhatIf } from '../../analysis/replay/what-if.ts';
import { figure, finishOf, verdictOn } from '../../analysis/replay/words.ts';
import { type Facts, type Section, section } from '../facts.ts';
import { wasteBar, wasteLegend } from '../hours.ts';
import { breakable, markup, type Part } from '../markup.ts';
import { counted, percent } from '../words.ts';

const SAMPLES: Partial<Record<HistoryOf, string>> = {
  'same-samples': ' of the same samples',
  'other-samples': ' of other samples',
};

export function policies(
  facts: Facts,
  { baseline, policies: scenarios, present, notes }: WhatIf,
): Section | undefined {
  // Those that differ only in their waits are in the section on waits.
  const replayed = scenarios.filter(
    ({ asRequested, total }) => !present || (!asRequested && total.tasks > 0),
  );
  if (replayed.length === 0) return undefined;
  const { slots } = baseline.finish ?? {};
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
    ({ name, total, finish }, at) => markup`<div class="row" data-policy="${name}">
      <div><b class="name">${breakable(name)}</b><small>${counted(total.failedAttempts, 'failed attempt')}${
        total.lostTasks > 0 && markup`, <b class="bad">${counted(total.lostTasks, 'task')} lost</b>`
      }${finish && `, done in ${finishOf(finish)}`}</small>${
        at > 0 &&
        !replayed[at - 1]!.asRequested &&
        markup`<small class="history">${breakable(historyOf(replayed[at - 1]!, facts))}</small>`
      }</div>${cells(total)}
    </div>`,
  );
  return section(
    'policies',
    'Under other policies',
    markup`<p class="note">The ${counted(baseline.total.tasks, 'task')} that completed and were measured, replayed${slots && ` ${slots.toLocaleString('en')} at a time`}.</p>
    ${wasteLegend(runs.flatMap(({ total }) => measures.map((key) => total[key] ?? {})))}
    <div class="card grid" style="--gauges:${scales.length}">
      <div class="row head"><span>Policy</span>${scales.map(({ unit }) => markup`<span>${unit} reserved</span>`)}</div>
      ${rows}
    </div>`,
    replayed.map((policy) => markup`<p>${verdictOn(policy).join(' ')}</p>`),
    facts.furtherNotes(notes),
  );
}

/** What a policy knew before the first task, which decides how much one that learns can save. */
function historyOf({ history = 'unknown', historySize }: Scenario, { subject }: Facts): string {
  if (!historySize) return 'Began with no history';
  const from = subject.historyFrom?.length ? `, from ${subject.historyFrom.join(', ')}` : '';
  return `Began with a history of ${counted(historySize, 'attempt')}${SAMPLES[history] ?? ''}${from}`;
}
