// The report: one page that needs nothing else. All but the timeline and the table reads without script.
import type { WhatIf } from '../analysis/replay/what-if.ts';
import type { Subject } from './subject.ts';
import { adviceFor } from './advice.ts';
import { SCRIPT } from './assets.generated.ts';
import { documentOf } from './document.ts';
import { Facts, type Section } from './facts.ts';
import { advice } from './sections/advice.ts';
import { failures } from './sections/failures.ts';
import { Markup, markup } from './markup.ts';
import { opening } from './sections/opening.ts';
import { accelerators, processes } from './sections/processes.ts';
import { byOwner, OWNERS } from './sections/owners.ts';
import { policies } from './sections/policies.ts';
import { packedRows } from './rows.ts';
import { saving } from './sections/saving.ts';
import { states } from './sections/states.ts';
import { tasks, timeline } from './sections/tasks.ts';
import { waits } from './sections/waits.ts';
import { waste } from './sections/waste.ts';

export async function pageOf(subject: Subject, replay?: WhatIf): Promise<string> {
  const facts = new Facts(subject, await adviceFor(subject), replay);
  const sections = [
    replay && waits(facts, replay),
    failures(facts),
    states(facts),
    saving(facts),
    waste(facts),
    ...OWNERS.map((owner) => byOwner(facts, owner)),
    advice(facts),
    replay && policies(facts, replay),
    processes(facts),
    timeline(facts),
    accelerators(facts),
    tasks(facts),
  ].filter((one) => one !== undefined);
  const zone = subject.trace.timed && facts.timeZone;
  const body = markup`${navigation(sections)}
<main>${opening(facts)}${sections.map(({ id, title, body }) => markup`<section id="${id}"><h2>${title}</h2>${body}</section>`)}</main>
<footer class="note">Made by allot. Where a trace gives no cause for a failure, it is inferred from the exit code and the time limit.${zone && ` Times are in the zone of the machine that made this page, ${zone}. A date that a trace gives with no zone is shown as written.`}</footer>
<script type="text/plain" data-zone="${zone}" id="rows">${new Markup(packedRows(facts))}</script>`;
  return documentOf(subject.title, body, SCRIPT);
}

/** The search comes first, so that it is a keyboard's first stop. */
function navigation(sections: readonly Section[]): Markup {
  const links = sections.map(
    ({ id, title }) => id !== 'tasks' && markup`<a href="#${id}">${title}</a>`,
  );
  const search =
    sections.some(({ id }) => id === 'tasks') &&
    markup`<a href="#tasks" class="search">Search tasks <kbd aria-hidden="true">/</kbd></a>`;
  return markup`<nav>${search}${links}</nav>`;
}
