// A table of figures, under two lines of headings.
export type Column<Row> = readonly [over: string, heading: string, cell: (row: Row) => string];
export type Line<Row> = readonly [title: string, row?: Row];

/** Figures are set to the right. A line with no row is only a title. */
export function table<Row>(columns: readonly Column<Row>[], lines: readonly Line<Row>[]): string[] {
  const rows = [
    ['', ...columns.map(([over]) => over)],
    ['', ...columns.map(([, heading]) => heading)],
    ...lines.map(([title, one]) => [title, ...(one ? columns.map(([, , cell]) => cell(one)) : [])]),
  ];
  const full = rows.filter((row) => row.length > 1);
  const widths = full[0]!.map((_, i) => Math.max(...full.map((row) => row[i]!.length)));
  return rows.map((row) =>
    row
      .map((cell, i) => (i > 0 ? cell.padStart(widths[i]!) : cell.padEnd(widths[i]!)))
      .join('  ')
      .trimEnd(),
  );
}
