import { AllotError, matchSelectors, type Selector, suggest, type Task } from 'allot';
import { metered } from './groovy/limits.ts';
import { expressionOf, patiently } from './groovy/patterns.ts';
import { ConfigError, unsupported, within } from './groovy/problems.ts';
import { lineOf } from './groovy/syntax.ts';
import { shared, type Value } from './groovy/values.ts';
import { Loader } from './loader.ts';
import { globalsOf } from './names.ts';
import type { Options } from './options.ts';
import { Setting, type Write } from './setting.ts';
import { Timeline } from './timeline.ts';

/** The directives that bear on resources. */
export const DIRECTIVES: readonly string[] = [
  ...['cpus', 'memory', 'disk', 'time', 'accelerator', 'queue', 'resourceLimits'],
  ...['errorStrategy', 'maxRetries', 'maxErrors'],
];

/** All the blocks that have one selector's text, merged. */
export interface Selection extends Selector {
  readonly settings: Setting;
}

const MOST_REMEMBERED = 10_000;

/** The files of a config, loaded. */
export class Config {
  readonly timeline: Timeline = new Timeline();
  readonly warnings: readonly string[];
  /** The `process` scope. */
  readonly plain: Setting;
  /** In the order of their first blocks. */
  readonly selections: readonly Selection[];
  readonly #matched = new Map<string, Map<string, Setting[]>>();

  constructor(options: Options) {
    const { config: files, profiles, params } = options;
    const root = new Setting(this.timeline, 'config');
    for (const [name, value] of Object.entries(params))
      root.child('params').child(name).given = metered(() => shared(valueOf(value)));

    const loader = new Loader(root, profiles.length > 0 ? profiles : ['standard']);
    const globals = globalsOf(options, root, this.timeline);
    metered(() => files.forEach((file) => loader.load(file, this.timeline, globals)));

    const unknown = profiles.find((name) => name !== 'standard' && !loader.defined.has(name));
    if (unknown !== undefined) {
      const sentences = [
        `there is no profile "${unknown}".`,
        suggest(unknown, loader.defined),
        ...loader.warnings,
      ];
      throw new AllotError('invalid-input', sentences.join(' '), { file: files[0] });
    }

    this.plain = root.child('process');
    this.selections = metered(() => selectionsIn(this.plain));
    this.warnings = [...loader.warnings, ...strayIn(root)];
    metered(() => this.#tryOut());
  }

  /** The selections that set a directive which bears on resources. */
  get sizing(): Selection[] {
    return this.selections.filter(({ settings }) =>
      DIRECTIVES.some((name) => settings.children.has(name)),
    );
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
    const setting = this.selections.filter(({ settings }) => settings.children.has(directive));
    if (setting.length === 0) return [];
    setting.forEach(checkPattern);
    const matched = patiently(() => matchSelectors(setting, task));
    return matched.map(({ settings }) => settings.child(directive)).reverse();
  }

  /** Finds now the mistakes that would stop every task. */
  #tryOut(): void {
    const whole = this.plain.writes.find(({ holds }) => holds());
    if (whole)
      throw new ConfigError(whole.node, unsupported('a process scope that is assigned whole'));
    this.sizing.forEach(checkPattern);
    for (const name of DIRECTIVES) this.plain.children.get(name)?.read();
  }
}

function valueOf(json: Options['params'][string]): Value {
  if (Array.isArray(json)) return json.map(valueOf);
  if (typeof json !== 'object' || json === null) return json;
  return new Map(Object.entries(json).map(([key, inner]) => [key, valueOf(inner)]));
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

/** A condition that cannot be evaluated is an error only when what it guards is read. */
export function mayHold({ holds }: Write): boolean {
  try {
    return holds();
  } catch (error) {
    if (error instanceof ConfigError) return true;
    throw error;
  }
}

function checkPattern({ pattern, settings }: Selection): void {
  const { selector, node } = settings.writesBelow[0]!;
  within(selector ?? node, () => expressionOf(pattern.replace(/^!\s*/, '')));
}

function strayIn(root: Setting): string[] {
  return [...root.children.values()]
    .filter((setting) => selectorOf(setting) && setting.writesBelow.length > 0)
    .map(
      ({ name, writesBelow: [first] }) =>
        `${lineOf(first!.selector ?? first!.node)}: ${name} has no effect outside process { … }.`,
    );
}
