/** How a script is run: a failure anywhere in it, or in a pipe, ends it. The script comes next. */
export const BASH = ['bash', '-e', '-o', 'pipefail', '-c'] as const;

/** One word of shell text. `sbatch` refuses a script in which a CR stands before a LF. */
export function quoted(text: string): string {
  if (/^[\w@%+=:,./-]+$/.test(text)) return text;
  return `'${text.replaceAll("'", `'\\''`).replaceAll('\r\n', "\r''\n")}'`;
}
