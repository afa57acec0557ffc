// A replay, as tables for a person.
import {
  type Account,
  type Accounts,
  isAtLeast,
  isPartial,
  limitUseOf,
  type Measure,
  MEASURES,
} from '../../analysis/replay/account.ts';
import { verdictsOnWaits } from '../../analysis/replay/wait-words.ts';
import type { WhatIf } from '../../analysis/replay/what-if.ts';
import { figure, finishOf, UNITS, verdictOn } from '../../analysis/replay/words.ts';
import type { Traits } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import { type Column as TableColumn, type Line as TableLine, table } from './table.ts';
import { waitLines } from './waits.ts';

/** How many groups are shown. */
const WORST = { process: 5, user: 20, account: 20, partition: 20 };

type Column = TableColumn<Account>;
type Line = TableLine<Account>;

/** Only the recorded run has a bill. */
const BILLED: Column = [
  'cost',
  'billed',
  ({ billed }) => (billed === undefined ? '' : figure(billed)),
];

const LIMIT_USE: Column = [
  'time limit',
  'used',
  (account) => {
    const share = limitUseOf(account);
    return share === undefined ? '?' : `${Math.round(100 * share)}%`;
  },
];

const FOOTNOTES = {
  '*': 'Partial: it leaves out the tasks whose request is unknown.',
  '+': 'At least: the use of some tasks was not measured.',
};

/** A cluster's jobs get their waste in its two parts, and the use of their time limits. */
export function replayLines(result: WhatIf, { areJobs = false }: Traits = {}): string[] {
  const { recorded, baseline, present, notes, by = 'process' } = result;
  // A scenario that replayed no measured task has waits, and no accounts to show.
  const policies = result.policies.filter(
    ({ asRequested, total }) => !asRequested && total.tasks > 0,
  );
  const columns = columnsFor(
    [recorded, ...policies].map(({ total }) => total),
    areJobs,
  );
  const under = (of: (accounts: Accounts) => Account | undefined, indent: string): Line[] => {
    const differs = (key: 'tasks' | 'failedAttempts'): boolean =>
      of(baseline)?.[key] !== of(recorded)![key];
    const isPart = policies.length > 0 && (differs('tasks') || differs('failedAttempts'));
    const lines: Line[] = [
      ['recorded', of(recorded)],
      ['  replayed part', isPart ? of(baseline) : undefined],
      ...policies.map((policy): Line => [policy.name, of(policy)]),
    ];
    return lines.filter(([, account]) => account).map(([title, one]) => [indent + title, one]);
  };
  const all = recorded.processes.map(({ process }) => process);
  const worst = recorded.processes.slice(0, WORST[by]).flatMap((account): Line[] => {
    const title = shortName(account.process, all);
    const same = ({ processes }: Accounts): Account | undefined =>
      processes.find(({ process }) => process === account.process);
    return policies.length > 0 ? [[title], ...under(same, '  ')] : [[title, account]];
  });

  const finishes = [{ ...baseline, name: 'recorded' }, ...result.policies].flatMap(
    ({ name, finish }) => (finish && !present ? `  ${name}: ${finishOf(finish)}` : []),
  );
  const { slots } = baseline.finish ?? {};
  const where = slots ? `with ${counted(slots, 'task')} at a time` : 'on the cluster';
  const lines: Line[] = [
    ...under(({ total }) => total, ''),
    [''],
    [all.length > WORST[by] ? `Worst ${WORST[by]} of ${all.length}:` : `By ${by}:`],
    ...worst,
  ];
  const cells = lines.flatMap(([, one]) => (one ? columns.map(([, , cell]) => cell(one)) : []));
  const paragraphs = [
    table(columns, lines),
    Object.entries(FOOTNOTES).flatMap(([mark, text]) =>
      cells.some((cell) => cell.includes(mark)) ? `${mark} ${text}` : [],
    ),
    policies.flatMap(verdictOn),
    finishes.length > 0 ? [`Simulated time to finish ${where}:`, ...finishes] : [],
    waitLines(result),
    verdictsOnWaits(result),
    notes,
    [
      result.policies.every(({ asRequested }) => asRequested) &&
        baseline.total.tasks > 0 &&
        'To see what a policy would have cost, add --plugin learn.',
      recorded.waits &&
        !present &&
        'To see what would shorten the waits, add --cluster with the output of "scontrol show node".',
    ].filter((hint) => typeof hint === 'string'),
  ];
  return paragraphs.flatMap((lines) => (lines.length > 0 ? ['', ...lines] : [])).slice(1);
}

type Part = 'reserved' | 'unused' | 'lost' | 'wasted';

function cellOf(account: Account, key: Measure | 'cost', part: Part): string {
  const amount = account[key]?.[part];
  const all = (key === 'cost' ? MEASURES : [key]).map((measure) => account[measure]);
  // In a pipeline, it is failures that go unmeasured, and they waste all that they had. GPUs are the exception.
  const open =
    part === 'unused' ? all : all.filter((one) => part === 'wasted' && one === account.gpu);
  const mayBeMore = amount !== undefined && open.some(isAtLeast);
  return `${figure(amount)}${all.some(isPartial) ? '*' : ''}${mayBeMore ? '+' : ''}`;
}

function columnsFor(totals: readonly Account[], areJobs: boolean): Column[] {
  const measures = (['memory', 'cpu', 'gpu', 'cost'] as const).filter(
    (key) => key === 'memory' || key === 'cpu' || totals.some((total) => total[key]?.reserved),
  );
  return [
    ['', 'tasks', ({ tasks }) => tasks.toLocaleString('en')],
    ...measures.flatMap((key): Column[] => {
      const shown: Part[] = areJobs ? ['reserved', 'unused', 'lost'] : ['reserved', 'wasted'];
      const parts = shown.map((part, at): Column => [
        at === 0 ? UNITS[key] : '',
        part,
        (account) => cellOf(account, key, part),
      ]);
      if (key === 'cost' || !totals[0]![key].unknown) return parts;
      // With requests unknown, use is all that the trace can tell.
      const used: Column = ['', 'used', (account) => figure(account[key].used)];
      return totals.some((total) => total[key].reserved !== undefined)
        ? [...parts, used]
        : [[UNITS[key], used[1], used[2]]];
    }),
    ...(areJobs && totals[0]!.time.limit > 0 ? [LIMIT_USE] : []),
    ...(totals[0]!.billed === undefined ? [] : [BILLED]),
    ['failed', 'attempts', ({ failedAttempts }) => failedAttempts.toLocaleString('en')],
    ['lost', 'tasks', ({ lostTasks }) => lostTasks.toLocaleString('en')],
  ];
}

/** The last part of a name such as `WF:SUB:ALIGN`, unless another process shares it. */
function shortName(name: string, all: readonly string[]): string {
  const lastPart = (whole: string): string => whole.slice(whole.lastIndexOf(':') + 1);
  return all.some((other) => other !== name && lastPart(other) === lastPart(name))
    ? name
    : lastPart(name);
}
