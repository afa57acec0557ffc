// How many tasks of each name are in each state, as the table of `allot status` has it.
import { STATES } from '../../workflow/standings.ts';
import { type Facts, folded, type Section, section } from '../facts.ts';
import { type Markup, markup, segment } from '../markup.ts';
import { fateFor } from '../outcomes.ts';
import type { RunAccount } from '../subject.ts';

/** A run that completed has nothing to add here. */
export function states(facts: Facts): Section | undefined {
  const { runs } = facts.subject;
  const unfinished = runs.filter(({ status }) => status !== 'completed');
  if (unfinished.length === 0) return undefined;
  const row = (counts: RunAccount['counts'][number]): Markup => {
    const present = STATES.filter((state) => counts[state] > 0);
    const all = present.reduce((sum, state) => sum + counts[state], 0);
    const words = present.map((state) => `${counts[state].toLocaleString('en')} ${state}`);
    return markup`<div class="rank">
      ${facts.link(counts.name)}<span class="amount">${words.join(', ')}</span>
      <div class="bar track">${present.map((state) => segment(fateFor(state), counts[state] / all))}</div>
    </div>`;
  };
  const isDone = (counts: RunAccount['counts'][number]): number =>
    Number(STATES.every((state) => state === 'completed' || counts[state] === 0));
  const card = ({ counts, folder }: RunAccount): Markup => {
    const rows = counts.toSorted((a, b) => isDone(a) - isDone(b));
    return markup`<div class="card">${runs.length > 1 && markup`<h3>${folder}</h3>`}${folded(rows, 5, (some) => some.map(row))}</div>`;
  };
  return section('states', 'Where the run stands', unfinished.map(card));
}
