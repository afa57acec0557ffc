// All that a command prints goes through here, and has its secrets masked.
import { masked, maskedFields } from '../model/secrets.ts';

/** Names and stderr are users' text, which must not drive the terminal. Lines are kept. */
export function printable(text: string): string {
  return masked(text).replace(/[^\P{Cc}\n]/gu, (char) =>
    JSON.stringify(char).slice(1, -1).replace(char, '?'),
  );
}

export function printLines(
  lines: readonly string[],
  stream: NodeJS.WriteStream = process.stdout,
): void {
  stream.write(lines.map((line) => `${printable(line)}\n`).join(''));
}

export function printJson(value: object): void {
  process.stdout.write(`${JSON.stringify(maskedFields(value), undefined, 2)}\n`);
}

export function printWarning(message: string): void {
  process.stderr.write(`warning: ${printable(message)}\n`);
}

/** Pads each column but the last to its widest cell. */
export function aligned(rows: readonly (readonly string[])[]): string[] {
  const widths: number[] = [];
  for (const row of rows)
    row.forEach((cell, i) => (widths[i] = Math.max(widths[i] ?? 0, cell.length)));
  return rows.map((row) =>
    row
      .map((cell, i) => cell.padEnd(widths[i]!))
      .join('  ')
      .trimEnd(),
  );
}
