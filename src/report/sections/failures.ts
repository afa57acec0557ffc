import { type FailureGroup, failureGroups } from '../failures.ts';
import { runtimeOf } from '../../analysis/replay/account.ts';
import { groupBy } from '../../lib/group-by.ts';
import { titleOf } from '../../model/task.ts';
import { requestOf } from '../../model/words.ts';
import { type Facts, folded, section } from '../facts.ts';
import { type Markup, markup, type Part } from '../markup.ts';
import { counted, decisionOf, fareOf, FORMATS, saidBy } from '../words.ts';

const STDERR_LINES = 6;
const MOST_NAMED = 6;

export function failures(facts: Facts): Part {
  const { tasks, unstarted } = facts.subject;
  const aborted = tasks.map((task) => task.at(-1)!).filter(({ status }) => status === 'ABORTED');
  const groups = failureGroups(tasks);
  const others = [
    aborted.length > 0 &&
      listed(
        'Aborted',
        aborted.map(({ name }) => name),
      ),
    ...Array.from(
      groupBy(unstarted, ({ reason }) => reason),
      ([reason, same]) => listed(`Never started${reason ? `: ${reason}` : ''}`, same.map(titleOf)),
    ),
  ].filter(Boolean);
  if (groups.length + others.length === 0) return undefined;
  return section(
    'failures',
    'What failed',
    folded(groups, 4, (some) => some.map((group) => card(group, facts))),
    folded(others, 3, (some) => some),
  );
}

function card({ example, attempts, lost, recovered, cure }: FailureGroup, facts: Facts): Markup {
  const { name, process, attempt, peakRss, workdir } = example;
  const [request, decision, runtime] = [
    requestOf(example),
    decisionOf(example),
    runtimeOf(example),
  ];
  const story = [
    `attempt ${attempt}${request && ` with ${request}`}`,
    runtime > 0 && `ran ${FORMATS.time(runtime)}`,
    peakRss && `peak ${FORMATS.memory(peakRss)}`,
    lost > 0 && decision && `then ${decision}`,
  ];
  const said = saidBy(example)?.split('\n').slice(-STDERR_LINES).join('\n');
  const cured = cure && requestOf(cure) !== request && requestOf(cure);
  return markup`<article class="failure ${lost > 0 ? 'lost' : recovered > 0 && 'mended'}">
    <h3><span>${facts.link(process)} ${fareOf(example)}</span><span class="badges">
      ${lost > 0 && markup`<span class="badge failed">${counted(lost, 'task')} lost</span>`}
      ${recovered > 0 && markup`<span class="badge retried">${recovered.toLocaleString('en')} recovered</span>`}
      <span class="badge">${counted(attempts, 'attempt')}</span>
    </span></h3>
    <p class="note">${name.replace(process, () => facts.short(process))}: ${story.filter(Boolean).join(' · ')}${cured && ` · completed with ${cured}`}</p>
    ${said && markup`<pre>${said}</pre>`}
    ${lost > 0 && workdir && markup`<p class="note">Output: <code>${workdir}</code></p>`}
  </article>`;
}

function listed(title: string, names: readonly string[]): Markup {
  const more = names.length - MOST_NAMED;
  return markup`<article class="failure">
    <h3><span>${title}</span><span class="badge">${counted(names.length, 'task')}</span></h3>
    <p class="note">${names.slice(0, MOST_NAMED).join(', ')}${more > 0 && ` and ${more.toLocaleString('en')} more`}</p>
  </article>`;
}
