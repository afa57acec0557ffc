import { type Accounts, accountsOf, type Measure } from '../analysis/replay/account.ts';
import { billedNotes, withBilled } from '../analysis/replay/billed.ts';
import { groupsIn } from '../analysis/replay/groups.ts';
import { impossibleNote } from '../analysis/replay/notes.ts';
import type { Replay } from '../analysis/replay/replay.ts';
import type { Subject } from './subject.ts';
import type { RecordedAttempt } from '../history/trace.ts';
import { groupBy } from '../lib/group-by.ts';
import type { TraceRecord } from '../model/record.ts';
import type { NoAdvice, RunAdvice } from './advice.ts';
import { type FailureGroup, failureGroups } from './failures.ts';
import { breakable, type Markup, markup, nameLink, type Part, type TaskFilter } from './markup.ts';
import { outcomesOf, type FateCounts, tallyOf, type TaskOutcome } from './outcomes.ts';
import { fareOf, type Scale, scaleOf } from './words.ts';

const WITH_EARLIER =
  'Waste and advice are from every attempt. They count the earlier runs of edited, rerun and removed tasks as further tasks.';

/** What more than one section of the report draws on. */
export class Facts {
  readonly subject: Subject;
  readonly advice: RunAdvice | NoAdvice;
  readonly accounts: Accounts;
  readonly records: readonly RecordedAttempt[];
  readonly byProcess: ReadonlyMap<string, readonly TraceRecord[]>;
  readonly outcomes: readonly TaskOutcome[];
  readonly tally: FateCounts;
  /** A card is known by its place here. */
  readonly failures: readonly FailureGroup[];
  /** That of this machine, in which a trace's dates that name no zone were also read. */
  readonly timeZone: string = new Intl.DateTimeFormat().resolvedOptions().timeZone ?? 'UTC';
  /** What was left out of every figure, or assumed for it. */
  readonly notes: readonly string[];
  readonly start: number;
  readonly end: number;
  readonly #byLastPart: ReadonlyMap<string, readonly string[]>;

  constructor(subject: Subject, advice: RunAdvice | NoAdvice, replay?: Replay) {
    this.advice = advice;
    this.subject = subject;
    const { tasks, notes } = subject.trace;
    this.accounts =
      replay?.recorded ?? withBilled(accountsOf(tasks), tasks, groupsIn(subject.trace));
    this.records = subject.trace.records;
    this.byProcess = groupBy(this.records, ({ process }) => process);
    this.outcomes = outcomesOf(subject);
    this.tally = tallyOf(this.outcomes, subject);
    this.failures = failureGroups(this.outcomes);
    const billed = this.isBilled ? billedNotes(tasks) : [];
    const resumed = this.outcomes.some(({ earlier }) => earlier.length > 0) && WITH_EARLIER;
    this.notes = [...notes, ...billed, resumed, impossibleNote(tasks)].filter(
      (note) => note !== false,
    );
    this.start = this.records.reduce((first, { submit }) => Math.min(first, submit), Infinity);
    this.end = this.records.reduce((last, { complete }) => Math.max(last, complete), -Infinity);
    const processes = new Set(this.outcomes.map(({ process }) => process));
    this.#byLastPart = groupBy(processes, (process) => process.split(':').at(-1)!);
  }

  /** False under `--price`, since a billed cost must not be compared with a priced one. */
  get isBilled(): boolean {
    return this.accounts.total.billed !== undefined;
  }

  get noun(): string {
    return this.subject.trace.source.areJobs ? 'job' : 'task';
  }

  /** A busy job that saves its work at the time limit looks lost, so jobs rank by what they never used. */
  get wasteRankedBy(): 'unused' | 'wasted' {
    return this.subject.trace.source.areJobs ? 'unused' : 'wasted';
  }

  scale(measure: Measure): Scale {
    const { reserved, used } = this.accounts.total[measure];
    return scaleOf(measure, reserved ?? used);
  }

  /** Of a name such as `WF:SUB:ALIGN`, as few of the last parts as tell it from the others. */
  short(process: string): string {
    const parts = process.split(':');
    const rivals = this.#byLastPart.get(parts.at(-1)!) ?? [];
    for (let count = 1; count < parts.length; count++) {
      const end = parts.slice(-count).join(':');
      if (end && !rivals.some((other) => other !== process && `:${other}`.endsWith(`:${end}`)))
        return end;
    }
    return process;
  }

  /** A replay's notes, without those that are for the top of the page to give. */
  furtherNotes(notes: readonly string[]): Part {
    const further = notes.filter((note) => !this.notes.includes(note));
    return further.length > 0 && markup`<p class="note lines">${breakable(further.join('\n'))}</p>`;
  }

  /** Only in a run folder does a failure with no start mean that the attempt was refused. */
  fareOf(record: TraceRecord): string {
    const isRefused =
      this.subject.runs.length > 0 && record.status === 'FAILED' && record.start === undefined;
    return isRefused ? 'was refused, and never started' : fareOf(record);
  }

  nameOf({ name, process }: TaskOutcome): string {
    return name.replace(process, () => this.short(process));
  }

  /** A process's name, which leads to its tasks. */
  link(process: string, filter?: TaskFilter): Markup {
    return nameLink(this.short(process), { process, ...filter });
  }
}

export interface Section {
  readonly id: string;
  readonly title: string;
  readonly body: Part;
}

export function section(id: string, title: string, ...body: Part[]): Section {
  return { id, title, body };
}

/** Past so many rows, a list only says how many more there are. */
export const MOST_ROWS = 300;

/** The first items, with the rest behind a click. They stand beside the `details`, which would hide them in print too. */
export function folded<Item>(
  items: readonly Item[],
  shown: number,
  render: (items: readonly Item[]) => Part,
): Part {
  if (items.length <= shown + 1) return render(items);
  const left = items.length - MOST_ROWS;
  return [
    render(items.slice(0, shown)),
    markup`<details class="more"><summary>${(items.length - shown).toLocaleString('en')} more</summary></details><div class="rest">
      ${render(items.slice(shown, MOST_ROWS))}
      ${left > 0 && markup`<p class="note">The last ${left.toLocaleString('en')} are not listed.</p>`}
    </div>`,
  ];
}
