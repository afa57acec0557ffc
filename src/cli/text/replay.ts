// A replay, as tables for a person.
import {
  type Account,
  type Accounts,
  isPartial,
  type Measure,
  MEASURES,
} from '../../analysis/replay/account.ts';
import { verdictsOnWaits } from '../../analysis/replay/wait-words.ts';
import type { WhatIf } from '../../analysis/replay/what-if.ts';
import { figure, finishOf, UNITS, verdictOn } from '../../analysis/replay/words.ts';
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

export function replayLines(result: WhatIf): string[] {
  const { recorded, baseline, present, notes, by = 'process' } = result;
  // A scenario that replayed no measured task has waits, and no accounts to show.
  const policies = result.policies.filter(
    ({ asRequested, total }) => !asRequested && total.tasks > 0,
  );
  const columns = columnsFor([recorded, ...policies].map(({ total }) => total));
  const under = (of: (accounts: Accounts) => Account | undefined, indent: string): Line[] => {
    const isPart = policies.length > 0 && of(baseline)?.tasks !== of(recorded)!.tasks;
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
  const lines: Line[] = [
    ...under(({ total }) => total, ''),
    [''],
    [all.length > WORST[by] ? `Worst ${WORST[by]} of ${all.length}:` : `By ${by}:`],
    ...worst,
  ];
  const hasMarks = lines.some(([, account]) => account && markOf(account, 'cost'));
  const paragraphs = [
    table(columns, lines),
    hasMarks ? ['* Partial: it leaves out the tasks whose request is unknown.'] : [],
    policies.flatMap(verdictOn),
    finishes.length > 0 ? ['Time to finish on the cluster:', ...finishes] : [],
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

function markOf(account: Account, key: Measure | 'cost'): string {
  const measures = key === 'cost' ? MEASURES : [key];
  return measures.some((measure) => isPartial(account[measure])) ? '*' : '';
}

function columnsFor(totals: readonly Account[]): Column[] {
  const measures = (['memory', 'cpu', 'gpu', 'cost'] as const).filter(
    (key) => key === 'memory' || key === 'cpu' || totals.some((total) => total[key]?.reserved),
  );
  return [
    ['', 'tasks', ({ tasks }) => tasks.toLocaleString('en')],
    ...measures.flatMap((key): Column[] => {
      const pair: Column[] = [
        [
          UNITS[key],
          'reserved',
          (account) => figure(account[key]?.reserved) + markOf(account, key),
        ],
        ['', 'wasted', (account) => figure(account[key]?.wasted) + markOf(account, key)],
      ];
      if (key === 'cost' || !totals[0]![key].unknown) return pair;
      // With requests unknown, use is all that the trace can tell.
      const used: Column = ['', 'used', (account) => figure(account[key].used)];
      return totals.some((total) => total[key].reserved !== undefined)
        ? [...pair, used]
        : [[UNITS[key], used[1], used[2]]];
    }),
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
