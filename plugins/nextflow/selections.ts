// The `withLabel` and `withName` blocks of a config, and which of them apply to a task.
import { matchSelectors, type Selector, type Task } from 'allot';
import { DIRECTIVES } from './amounts.ts';
import { expressionOf, patiently } from './groovy/patterns.ts';
import { ConfigError, Problem, within } from './groovy/problems.ts';
import { lineOf, type Node } from './groovy/syntax.ts';
import { mayHold, type Setting } from './setting.ts';

/** All the blocks that have one selector's text, merged. */
export interface Selection extends Selector {
  readonly settings: Setting;
}

const MOST_REMEMBERED = 10_000;

export class Selections {
  /** Those that set a directive which bears on resources, in the order of their first blocks. */
  readonly sizing: readonly Selection[];
  readonly #all: readonly Selection[];
  readonly #matched = new Map<string, Map<string, Setting[]>>();

  constructor(process: Setting) {
    this.#all = selectionsIn(process);
    this.sizing = this.#all.filter(({ settings }) =>
      DIRECTIVES.some((name) => settings.children.has(name)),
    );
    this.sizing.forEach(checkPattern);
  }

  /** Makes the lookup of where a directive may be set for a task, strongest first. */
  settingsFor(task: Pick<Task, 'name' | 'labels'>): (directive: string) => readonly Setting[] {
    const key = JSON.stringify([task.name, task.labels]);
    if (this.#matched.size > MOST_REMEMBERED) this.#matched.clear();
    const known = this.#matched.get(key) ?? new Map<string, Setting[]>();
    this.#matched.set(key, known);
    return (directive) => {
      if (!known.has(directive)) known.set(directive, this.#match(directive, task));
      return known.get(directive)!;
    };
  }

  #match(directive: string, task: Pick<Task, 'name' | 'labels'>): Setting[] {
    const setting = this.#all.filter(({ settings }) => settings.children.has(directive));
    if (setting.length === 0) return [];
    if (!DIRECTIVES.includes(directive)) setting.forEach(checkPattern);
    let tried = setting[0]!;
    const applies = (one: Selection): boolean => matchSelectors([(tried = one)], task).length > 0;
    try {
      const matched = patiently(() => matchSelectors(setting.filter(applies), task));
      return matched.map(({ settings }) => settings.child(directive)).reverse();
    } catch (error) {
      throw error instanceof Problem ? new ConfigError(blockOf(tried.settings), error) : error;
    }
  }
}

function selectorOf({ name }: Setting): Selector | undefined {
  const [, by, pattern] = /^(withLabel|withName):(.*)$/s.exec(name) ?? [];
  return by ? { by: by as Selector['by'], pattern: pattern!.trim() } : undefined;
}

function selectionsIn(process: Setting): Selection[] {
  const placed = [...process.children.values()].flatMap((settings) => {
    const selector = selectorOf(settings);
    const first = selector && settings.writesBelow.find(mayHold);
    return first ? [{ selection: { ...selector, settings }, moment: first.moment }] : [];
  });
  return placed.sort((one, other) => one.moment - other.moment).map(({ selection }) => selection);
}

/** The first block of a selector, or its first assignment if that has a dotted key. */
function blockOf({ writesBelow: [first] }: Setting): Node {
  return first!.selector ?? first!.node;
}

function checkPattern({ pattern, settings }: Selection): void {
  within(blockOf(settings), () => expressionOf(pattern.replace(/^!\s*/, '')));
}

/** Warns of each selector at the top of a config. */
export function strayIn(root: Setting): string[] {
  return [...root.children.values()]
    .filter((setting) => selectorOf(setting) && setting.writesBelow.length > 0)
    .map(
      (stray) => `${lineOf(blockOf(stray))}: ${stray.name} has no effect outside process { … }.`,
    );
}
