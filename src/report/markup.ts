// The one way in which the report makes HTML, here and in the browser: whatever is put in is escaped.

export class Markup {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** `false` and `undefined` are nothing, so that a part can stand behind `&&`. */
export type Part = Markup | string | number | false | undefined | readonly Part[];

/** Attributes must be in double quotes. */
export function markup(strings: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(strings.reduce((text, next, i) => text + textOf(parts[i - 1]) + next));
}

function textOf(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (typeof part === 'object') return part.map(textOf).join('');
  if (part === false || part === undefined) return '';
  return String(part).replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);
}

export const GAUGE_TITLES = { memory: 'Peak memory', cpus: 'Busy cpus', time: 'Runtime' } as const;

/** One piece of a bar, as wide as its share of the whole. */
export function segment(kind: string, share: number): Markup {
  const width = (100 * Math.min(1, share || 0)).toFixed(1);
  return markup`<i class="${kind}" style="width:${width}%"></i>`;
}

/** Shares of a request. A few percent above it is noise in the measurement, and is not marked. */
export function useBar(usual: number, most = usual): Part {
  const rest = Math.min(1, most) - Math.min(1, usual);
  return [segment('used', usual), segment('most', rest), most > 1.05 && segment('over', 0.06)];
}

export function legend(entries: Record<string, string>): Markup {
  const keys = Object.entries(entries).map(
    ([kind, text]) => markup`<span><i class="${kind}"></i>${text}</span>`,
  );
  return markup`<p class="legend">${keys}</p>`;
}
