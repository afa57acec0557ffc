// Finds where a statement ends by its brackets, strings and comments alone.

const CLOSERS: Partial<Record<string, string>> = { '(': ')', '[': ']', '{': '}', '$/': '/$' };
const QUOTES = new Set(["'''", '"""', "'", '"', '/', '/$']);

const CODE = /\/\/.*|\/\*[^]*?\*\/|'{3}|"{3}|\$\/|\\\n|\w+|[^]/y;
const TEXT = /\\[^]|'{3}|"{3}|\$\{|\/\$|[^]/y;
/** After one of these a slash starts a string, and a line break ends nothing. */
const AWAITS_VALUE = /^([-+*%=~<>!&|^?:,.;([{]|return|case|in|)$/;
const GOES_ON = /\s*([.?:{]|&&|\|\||\*\.|(else|catch|finally)\b)/y;

/** The offset after the statement that starts at `start`. Undefined if something in it is left open. */
export function endOfStatement(text: string, start: number): number | undefined {
  /** What closes each bracket or string that is open. */
  const awaited: string[] = [];
  let [offset, last] = [start, ''];
  const next = (pattern: RegExp): string => {
    pattern.lastIndex = offset;
    return pattern.exec(text)?.[0] ?? '';
  };

  while (offset < text.length) {
    const closer = awaited.at(-1);
    if (closer && QUOTES.has(closer)) {
      const token = text.startsWith(closer, offset) ? closer : next(TEXT);
      if (token === '\n' && (closer === '"' || closer === "'")) return undefined;
      if (token === closer) last = awaited.pop()!;
      else if (token === '${' && !closer.startsWith("'")) awaited.push('}');
      offset += token.length;
      continue;
    }

    const token = next(CODE);
    const endsLine = token === '\n' && !closer && !AWAITS_VALUE.test(last);
    const ahead = endsLine ? next(GOES_ON) : '';
    if (!closer && (token === ';' || token === '}' || (endsLine && !ahead))) return offset;
    if (token === '/' ? AWAITS_VALUE.test(last) : QUOTES.has(token)) awaited.push(token);
    else if (Object.hasOwn(CLOSERS, token)) awaited.push(CLOSERS[token]!);
    else if (/^[)\]}]$/.test(token) && awaited.pop() !== token) return undefined;
    if (!/^(\s|\/[/*]|\\)/.test(token)) last = token;
    offset += Math.max(token.length, ahead.search(/\S/));
  }
  return awaited.length === 0 ? offset : undefined;
}
