// A card for each way in which tasks failed, were retried, or never ran.
import { groupBy } from '../../lib/group-by.ts';
import { peakOf, runtimeOf } from '../../model/measurements.ts';
import type { TraceRecord } from '../../model/record.ts';
import { type Facts, folded, type Section, section } from '../facts.ts';
import { type FailureGroup, isLost } from '../failures.ts';
import {
  breakable,
  type Fate,
  type Markup,
  markup,
  type Part,
  stderrBlock,
  tasksLink,
} from '../markup.ts';
import { type TaskOutcome, unrecordedFailures } from '../outcomes.ts';
import { excerptOf, stderrOf } from '../stderr.ts';
import { capitalized, counted, decisionOf, exactRequestOf, FORMATS, rowText } from '../words.ts';

const STDERR_LINES = 6;
const MOST_NAMED = 6;
const MOST_CURES = 3;
const NOT_RUN: readonly Fate[] = ['aborted', 'cancelled', 'unstarted'];

export function failures(facts: Facts): Section | undefined {
  const { outcomes } = facts;
  const unexplained = groupBy(
    outcomes.filter(({ fate, attempts }) => fate === 'retried' && attempts.length === 1),
    ({ process }) => process,
  );
  const cardsOf = (areEarlier: boolean): (() => Markup)[] =>
    facts.failures.flatMap((group, card) =>
      Boolean(group.earlier) === areEarlier ? () => failureCard(group, card, facts) : [],
    );
  const earlier = cardsOf(true);
  const cards = [
    ...cardsOf(false),
    ...Array.from(unexplained.values(), (tasks) => () => unexplainedCard(tasks, facts)),
  ];
  const notRun = groupBy(
    outcomes.filter(
      (task) =>
        NOT_RUN.includes(task.fate) || (isLost(task) && task.attempts.at(-1)?.status !== 'FAILED'),
    ),
    ({ fare }) => fare,
  );
  if (cards.length + notRun.size + earlier.length === 0) return undefined;
  return section(
    'failures',
    'What failed',
    folded(cards, 4, (some) => some.map((card) => card())),
    folded([...notRun.values()], 3, (some) => some.map((tasks) => namesCard(tasks, facts))),
    folded(earlier, 2, (some) => some.map((card) => card())),
  );
}

function failureCard(group: FailureGroup, card: number, facts: Facts): Markup {
  const { example, task, attempts, lost, cures, earlier } = group;
  const { process, attempt, workdir, user } = example;
  const [request, decision, runtime] = [
    exactRequestOf(example),
    decisionOf(example),
    runtimeOf(example),
  ];
  const peak = peakOf(example);
  const story = [
    `attempt ${attempt}${request && ` with ${request}`}`,
    runtime > 0 && `ran ${FORMATS.time(runtime)}`,
    peak && `peak ${FORMATS.memory(peak)}`,
    decision && `then ${decision}`,
  ];
  const stderr = stderrOf(example);
  const fare = facts.fareOf(example);
  const link = facts.link(process, { card, label: `${facts.short(process)} ${fare}` });
  const lostMachine = example.cause === 'preempted' && !facts.subject.trace.source.areJobs;
  return markup`<article class="failure ${lost > 0 ? 'lost' : cures.length > 0 && 'mended'}">
    <h3><span>${link}${user && !process.endsWith(`(${user})`) && markup` of <b class="user">${breakable(user)}</b>`} ${fare}</span><span class="badges">
      ${lost > 0 && markup`<span class="badge failed">${counted(lost, facts.noun)} lost</span>`}
      ${cures.length > 0 && recoveredBadge(cures.length)}
      <span class="badge">${counted(attempts.length, earlier ? 'earlier attempt' : 'attempt')}</span>
    </span></h3>
    ${earlier && markup`<p class="earlier">This no longer counts: ${earlier}.</p>`}
    <p class="note">${attempts.length > 1 && 'For example, '}${breakable(facts.nameOf(task))}: ${story.filter(Boolean).join(' · ')}</p>
    ${task.row && markup`<p class="note">${breakable(rowText(task.row))}</p>`}
    ${stderr && stderrBlock(excerptOf(stderr, STDERR_LINES))}
    ${lost > 0 && workdir && markup`<p class="note">Output: <code>${breakable(workdir)}</code></p>`}
    ${curesLine(cures)}
    ${lostMachine && markup`<p class="note">The machine was taken away, as a spot machine can be. That is no sign that the request was too small.</p>`}
  </article>`;
}

/** Some traces keep only the attempt that completed, whose number shows that others failed. */
function unexplainedCard(tasks: readonly TaskOutcome[], facts: Facts): Markup {
  const missing = tasks.reduce((sum, { attempts }) => sum + unrecordedFailures(attempts), 0);
  return markup`<article class="failure mended">
    <h3><span>${facts.link(tasks[0]!.process, { fate: 'retried', label: `${facts.short(tasks[0]!.process)} retried` })} was retried</span>${recoveredBadge(tasks.length)}</h3>
    <p class="note">The attempt numbers show ${counted(missing, 'failed attempt')} with no record, so the cause and the cost are unknown.</p>
    ${curesLine(tasks.map(({ attempts }) => attempts[0]!))}
  </article>`;
}

function recoveredBadge(count: number): Markup {
  return markup`<span class="badge retried">${count.toLocaleString('en')} recovered</span>`;
}

/** The requests with which tasks completed, largest first, since that is what a reader must allow for. */
function curesLine(cures: readonly TraceRecord[]): Part {
  const largestFirst = cures.toSorted(
    (a, b) => (b.memory ?? 0) - (a.memory ?? 0) || (b.time ?? 0) - (a.time ?? 0),
  );
  const byRequest = [...groupBy(largestFirst.map(exactRequestOf).filter(Boolean), (text) => text)];
  if (byRequest.length === 0) return undefined;
  const parts = byRequest.map(
    ([request, same]) => `${counted(same.length, 'task')} completed with ${request}`,
  );
  const rest = byRequest.slice(MOST_CURES).flatMap(([, same]) => same).length;
  const others = rest > 0 && `; and ${counted(rest, 'other')} with no more memory than that`;
  return markup`<p class="note cures">${parts.slice(0, MOST_CURES).join('; ')}${others}.</p>`;
}

function namesCard(tasks: readonly TaskOutcome[], facts: Facts): Markup {
  const { fate, fare } = tasks[0]!;
  const names = tasks.slice(0, MOST_NAMED).map((task) => facts.nameOf(task));
  const more = tasks.length - MOST_NAMED;
  return markup`<article class="failure">
    <h3><span>${capitalized(fare)}</span><span class="badge">${counted(tasks.length, facts.noun)}</span></h3>
    <p class="note">${breakable(names.join(', '))}${more > 0 && markup` and ${tasksLink({ fate, fare, label: fare }, `${more.toLocaleString('en')} more`)}`}</p>
  </article>`;
}
