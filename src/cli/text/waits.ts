// A replay's waits, as a table for a person.
import { MEASURES } from '../../analysis/replay/account.ts';
import {
  formatChange,
  formatWait,
  STATISTIC_TITLES,
  waitRowsOf,
} from '../../analysis/replay/wait-words.ts';
import { type QueueFigures, STATISTICS } from '../../analysis/replay/waits.ts';
import type { WhatIf } from '../../analysis/replay/what-if.ts';
import { type Column, type Line, table } from './table.ts';

type Figures = Partial<QueueFigures>;

const MOST_GROUPS = 20;

export function waitLines(result: WhatIf): string[] {
  const rows = waitRowsOf(result);
  if (rows.length === 0) return [];
  const measures = (['cpu', ...MEASURES.filter((one) => one !== 'cpu')] as const).filter((one) =>
    rows.some(({ utilisation }) => utilisation?.[one]),
  );
  const changed = rows.some(({ change }) => change) ? (['mean', 'p95'] as const) : [];
  const columns: Column<Figures>[] = [
    ['', 'jobs', ({ jobs = 0 }) => jobs.toLocaleString('en')],
    ...STATISTICS.map((key, at): Column<Figures> => [
      at === 0 ? 'wait' : '',
      STATISTIC_TITLES[key],
      ({ waits }) => (waits ? formatWait(waits[key]) : ''),
    ]),
    ...measures.map((key, at): Column<Figures> => [
      at === 0 ? 'in use' : '',
      key === 'memory' ? key : `${key}s`,
      ({ utilisation }) => `${Math.round(100 * (utilisation?.[key] ?? 0))}%`,
    ]),
    ...changed.map((key, at): Column<Figures> => [
      at === 0 ? 'change' : '',
      STATISTIC_TITLES[key],
      ({ change }) => formatChange(change?.[key]),
    ]),
  ];

  const { groups = [] } = rows[0]!;
  const byGroup = groups.slice(0, MOST_GROUPS).flatMap(({ group, ...own }): Line<Figures>[] => {
    if (rows.length === 1) return [[group, own]];
    const under = rows.map((row): Line<Figures> => [
      `  ${row.name}`,
      row.groups?.find((one) => one.group === group) ?? {},
    ]);
    return [[group], ...under];
  });
  const title =
    groups.length > MOST_GROUPS
      ? `The ${MOST_GROUPS} of ${groups.length} that waited most, by ${result.waitsBy}:`
      : `Waits by ${result.waitsBy}:`;
  return table(columns, [
    ...rows.map((row): Line<Figures> => [row.name, row]),
    ...(groups.length > 0 ? [[''] as const, [title] as const, ...byGroup] : []),
  ]);
}
