// The report: one page that needs nothing else. All but the timeline and the table reads without script.
import { createHash } from 'node:crypto';
import type { Replay } from '../analysis/replay/replay.ts';
import type { Subject } from './subject.ts';
import { SCRIPT, STYLE } from './assets.generated.ts';
import { Facts, section } from './facts.ts';
import { failures } from './sections/failures.ts';
import { GAUGE_TITLES, legend, Markup, markup, type Part } from './markup.ts';
import { opening } from './sections/opening.ts';
import { accelerators, processes } from './sections/processes.ts';
import { MOST_ATTEMPTS, packedRows } from './rows.ts';
import { policies, waste } from './sections/waste.ts';

/** How every report begins. */
export const SIGNATURE = '<!doctype html>\n<html lang="en" data-generator="allot">';

export function pageOf(subject: Subject, replay?: Replay): string {
  const facts = new Facts(subject, replay);
  const digest = createHash('sha256').update(SCRIPT).digest('base64');
  const policy = `default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-${digest}'`;
  const sections = [
    failures(facts),
    waste(facts),
    replay && policies(facts, replay),
    processes(facts),
    timeline(facts),
    accelerators(facts),
    tasks(facts),
  ];
  return markup`${new Markup(SIGNATURE)}
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${subject.title} · allot report</title>
<link rel="icon" href="data:,">
<style>${new Markup(STYLE)}</style>
</head>
<body>
<main>${opening(facts)}${sections}</main>
<footer class="note">Made by allot. Where a trace gives no cause for a failure, it is inferred from the exit code and the time limit.</footer>
<script type="text/plain" id="rows">${new Markup(packedRows(facts))}</script>
<script>${new Markup(SCRIPT)}</script>
</body>
</html>
`.text;
}

function timeline({ subject, records }: Facts): Part {
  if (records.length === 0) return undefined;
  if (!subject.timed)
    return section('timeline', 'Timeline', markup`<p class="note">This trace has no dates.</p>`);
  return section(
    'timeline',
    'Timeline',
    legend({
      completed: 'Completed',
      failed: 'Failed',
      retried: 'Retry that completed',
      aborted: 'Aborted',
      waiting: 'Waiting',
    }),
    markup`<div class="card chart">
      <div class="lanes"></div>
      <div class="plot"><canvas role="img" aria-label="Each attempt over time, by process"></canvas><div class="brush" hidden></div></div>
      <div class="tip" hidden></div>
    </div>
    <p class="note"><span id="gaps"></span>Drag to zoom in, and click an attempt to open its task. <button id="unzoom" hidden>Zoom out</button></p>`,
  );
}

function tasks({ records }: Facts): Part {
  if (records.length === 0) return undefined;
  const columns = { name: 'Task', ...GAUGE_TITLES };
  return section(
    'tasks',
    'Tasks',
    markup`<noscript><p class="warning">The timeline and this table need JavaScript.</p></noscript>
    ${records.length > MOST_ATTEMPTS && markup`<p class="warning">The timeline and this table hold only ${MOST_ATTEMPTS.toLocaleString('en')} attempts, those of failed tasks first.</p>`}
    <div class="controls">
      <input type="search" placeholder="Search names, failures, nodes and reasons" aria-label="Search tasks">
      <select aria-label="Outcome"><option value="">Any outcome</option>${['failed', 'retried', 'aborted', 'completed'].map((fate) => markup`<option>${fate}</option>`)}</select>
      <button id="only" title="Show every process" hidden></button>
    </div>
    <div class="card grid" style="--gauges:3">
      <div class="row head">${Object.entries(columns).map(([key, title]) => markup`<button data-sort="${key}">${title}</button>`)}</div>
      <div id="list"></div>
    </div>
    <p class="note"><span id="count" role="status"></span> <button id="more" hidden>Show more</button></p>`,
  );
}
