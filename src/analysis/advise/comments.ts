// Comments in advice hold the names of processes, which are users' text.

/** All that any reader takes for the end of a line or of the file, or refuses to read. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\uFFFE\uFFFF]/gu;

/** One line of comment. It writes no `\u` escape, since Groovy would decode that even in a comment. */
export function comment(marker: string, text: string): string {
  const spell = (char: string): string =>
    `<U+${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}>`;
  return `${marker} ${text.replace(UNSAFE, spell)}`;
}
