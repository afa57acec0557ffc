// The one way in which the report makes HTML, here and in the browser: whatever is put in is escaped.
import type { Stderr } from './stderr.ts';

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

/** How a task can stand, gravest first. Later attempts settle it: `retried` completed in the end. */
export const FATES = {
  failed: 'failed',
  ignored: 'failed and ignored',
  retried: 'retried',
  aborted: 'aborted',
  cancelled: 'cancelled',
  unstarted: 'skipped',
  running: 'running',
  queued: 'queued',
  waiting: 'waiting',
  completed: 'completed',
  removed: 'no longer in the run',
} as const;

export type Fate = keyof typeof FATES;

/** Chooses the tasks that meet every term. */
export interface TaskFilter {
  readonly process?: string;
  readonly user?: string;
  readonly account?: string;
  readonly fate?: Fate;
  /** A task's ending, in words. */
  readonly fare?: string;
  /** The number of a card of failures that one of its attempts is on. */
  readonly card?: number;
  /** What the table calls this choice, where that is not the link's own text. */
  readonly label?: string;
}

/** A link to the table, which then shows only these tasks. */
export function tasksLink(filter: TaskFilter, text: Part): Markup {
  return markup`<a href="#tasks" data-filter="${JSON.stringify(filter)}">${text}</a>`;
}

/** The name of a process, a user or an account, which leads to its tasks. */
export function nameLink(name: string, filter: TaskFilter): Markup {
  return markup`<a class="name" title="${filter.process}" href="#tasks" data-filter="${JSON.stringify(filter)}">${breakable(name)}</a>`;
}

/** After a separator, and before each word of camelCase. */
const BETWEEN_WORDS = /(?<=[:_/,=-])|(?<=\.)(?=\p{L})|(?<=\p{Ll})(?=\p{Lu}\p{Ll})/u;

/** A long name is never cut. It wraps between its words, if it has any. */
export function breakable(name: string): Part {
  return name.split(BETWEEN_WORDS).map((word, i) => [i > 0 && markup`<wbr>`, word]);
}

/** It can take the focus, so that a keyboard can scroll it. */
export function stderrBlock({ lines, error }: Stderr): Markup {
  const parts = lines.map((line, i) => [
    i > 0 && '\n',
    i === error ? markup`<mark>${line}</mark>` : line,
  ]);
  return markup`<pre tabindex="0">${parts}</pre>`;
}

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

export function legend(entries: Record<string, string | false>): Markup {
  const keys = Object.entries(entries).map(
    ([kind, text]) => text && markup`<span><i class="${kind}"></i>${text}</span>`,
  );
  return markup`<p class="legend">${keys}</p>`;
}
