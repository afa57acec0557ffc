// The frames of the timeline and of the table, which the page's script fills.
import { type Facts, type Section, section } from '../facts.ts';
import { FATES, GAUGE_TITLES, legend, markup } from '../markup.ts';
import { MOST_ATTEMPTS, roomFor, wasStaged } from '../rows.ts';

export function timeline({ subject, records, outcomes }: Facts): Section | undefined {
  if (records.length === 0) return undefined;
  if (!subject.trace.timed)
    return section('timeline', 'Timeline', markup`<p class="note">This trace has no dates.</p>`);
  const isStaged = records.some(wasStaged);
  return section(
    'timeline',
    'Timeline',
    markup`<p class="note"><span class="on-screen">Drag across a lane to zoom in, and click an attempt to open its task. The keys + and − zoom, ← and → move, and 0 shows the whole run.</span> ${isStaged && 'The pale part of a bar is the time for which the attempt held its resources and its command did not run. A record does not say where in the bar that time lay.'} <span id="gaps"></span></p>`,
    legend({
      completed: 'Completed',
      failed: 'Failed',
      retried: 'Retry that completed',
      aborted: 'Aborted',
      superseded:
        outcomes.some(({ earlier }) => earlier.length > 0) &&
        'Earlier attempt that no longer counts',
      staging: isStaged && 'Staging and start-up',
      waiting: 'Waiting',
    }),
    markup`<div class="card chart" tabindex="0" role="group" aria-label="Each attempt over time, by process">
      <div class="chart-head">
        <div class="zoom">
          <button data-key="+" aria-label="Zoom in">+</button>
          <button data-key="-" aria-label="Zoom out">−</button>
          <button data-key="ArrowLeft" aria-label="Earlier">←</button>
          <button data-key="ArrowRight" aria-label="Later">→</button>
          <button data-key="0" id="unzoom">Whole run</button>
          <button id="in-view">List tasks</button>
          <span class="note" id="span" role="status"></span>
        </div>
        <div class="lane"><div class="axis" aria-hidden="true"></div></div>
      </div>
      <div class="lanes"></div>
      <div class="brush" hidden></div>
      <div class="tip" hidden></div>
    </div>`,
  );
}

export function tasks({ outcomes }: Facts): Section | undefined {
  if (outcomes.length === 0) return undefined;
  const columns = { name: 'Task', ...GAUGE_TITLES };
  const isCut = outcomes.reduce((sum, task) => sum + roomFor(task), 0) > MOST_ATTEMPTS;
  const present = new Set<string>(outcomes.map(({ fate }) => fate));
  const options = Object.entries(FATES).map(
    ([fate, title]) => present.has(fate) && markup`<option value="${fate}">${title}</option>`,
  );
  return section(
    'tasks',
    'Tasks',
    markup`<noscript><p class="warning">The timeline and this table need JavaScript.</p></noscript>
    ${isCut && markup`<p class="warning">The timeline and this table hold only ${MOST_ATTEMPTS.toLocaleString('en')} attempts, those of failed tasks first.</p>`}
    <div id="about" hidden></div>
    <div class="controls">
      <input type="search" placeholder="Search names, failures, nodes and reasons" aria-label="Search tasks" aria-keyshortcuts="/">
      <select aria-label="Outcome"><option value="">Any outcome</option>${options}</select>
      <button id="only" title="Show every task" hidden></button>
      <button id="back" hidden>↑ Back</button>
    </div>
    <div class="card grid" style="--gauges:3">
      <div class="row head">${Object.entries(columns).map(([key, title]) => markup`<button data-sort="${key}">${title}</button>`)}</div>
      <div id="list"></div>
    </div>
    <p class="note"><span id="count" role="status"></span> <button id="more" hidden>Show more</button></p>`,
  );
}
