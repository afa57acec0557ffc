/** How a script is run: a failure anywhere in it, or in a pipe, ends it. The script comes next. */
export const BASH = ['bash', '-e', '-o', 'pipefail', '-c'] as const;

/** One word of shell text. `sbatch` refuses a script in which a CR stands before a LF. */
export function quoted(text: string): string {
  if (/^[\w@%+=:,./-]+$/.test(text)) return text;
  return `'${text.replaceAll("'", `'\\''`).replaceAll('\r\n', "\r''\n")}'`;
}

/** Whether a shell can set a variable of this name. */
export function isShellName(name: string): boolean {
  return /^[A-Za-z_]\w*$/.test(name);
}

/** The words to put before a program, to give it those of these variables that no shell can set. */
export function envPrefixFor(env: Readonly<Record<string, string>>): string[] {
  const others = Object.entries(env).filter(([name]) => !isShellName(name));
  return others.length > 0 ? ['env', '--', ...others.map((entry) => entry.join('='))] : [];
}
