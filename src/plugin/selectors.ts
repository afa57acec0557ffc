// Nextflow's `withLabel` and `withName`, for any plugin's options.
import { z } from 'zod';
import { orUndefined } from '../lib/or-undefined.ts';
import { defined } from '../lib/plain.ts';
import { BoundedCache } from '../lib/cache.ts';
import { isMap } from '../model/schema.ts';
import type { Task } from '../model/task.ts';

/** A regular expression that must match a whole label or name. A leading `!` negates it, and `(?i)` ignores case. */
export interface Selector {
  readonly by: 'withLabel' | 'withName';
  readonly pattern: string;
}

type Blocks<Settings> = { readonly [By in Selector['by']]?: Readonly<Record<string, Settings>> };

type Settings<Fields extends z.ZodRawShape> = { [Key in keyof Fields]: z.ZodOptional<Fields[Key]> };
type BlockSchema<Fields extends z.ZodRawShape> = z.ZodOptional<
  z.ZodRecord<z.ZodString, z.ZodObject<Settings<Fields>, z.core.$strict>>
>;

const expressions = new BoundedCache<RegExp>(10_000);

function expressionOf(pattern: string): RegExp {
  return expressions.get(pattern, () => {
    const [, anyCase, body] = /^!?\s*(\(\?i\))?(.*)$/s.exec(pattern.trim())!;
    return new RegExp(`^(?:${body})$`, anyCase && 'i');
  });
}

const patternSchema = z
  .string()
  .refine(
    (pattern) => orUndefined(() => expressionOf(pattern)),
    'is not a regular expression. For "anything", write .* and not *.',
  );

/** The schema of options that can be given for all tasks, and again under `withLabel` and `withName`. */
export function selectable<Fields extends z.ZodRawShape>(
  fields: Fields,
): z.ZodObject<Settings<Fields> & Record<Selector['by'], BlockSchema<Fields>>, z.core.$strict> {
  const settings = z.strictObject(fields).partial();
  const blocks = z.record(patternSchema, settings).optional();
  return settings.extend({ withLabel: blocks, withName: blocks }) as never;
}

/**
 * The settings for one task, key by key. Weakest first: the plain ones; `declared`; `withLabel`;
 * `withName` on the last part of a name such as `WF:ALIGN`; `withName` on the whole name. Of
 * several matches at one level, the last wins.
 */
export function select<Options extends Blocks<object>>(
  options: Options,
  task: Pick<Task, 'name' | 'labels'>,
  declared?: Partial<Omit<Options, Selector['by']>>,
): Omit<Options, Selector['by']> {
  const { withLabel, withName, ...plain } = options;
  const settings = Object.assign(defined(plain), declared && defined(declared));
  if (withLabel || withName)
    for (const { by, pattern } of matchSelectors(selectorsIn(options), task))
      Object.assign(settings, defined(options[by]![pattern]!));
  return settings;
}

/** The selectors that apply to a task, weakest first, in the order that {@link select} describes. */
export function matchSelectors<One extends Selector>(
  selectors: readonly One[],
  task: Pick<Task, 'name' | 'labels'>,
): One[] {
  const matching = (level: Selector['by'], texts: readonly string[]): One[] =>
    selectors.filter(({ by, pattern }) => by === level && matches(pattern, texts));
  return [
    ...matching('withLabel', labelsOf(task)),
    ...namesOf(task).flatMap((name) => matching('withName', [name])),
  ];
}

export function selects(selector: Selector, task: Pick<Task, 'name' | 'labels'>): boolean {
  return matchSelectors([selector], task).length > 0;
}

/** The selectors in options that {@link selectable} parsed. */
export function selectorsIn(options: unknown): Selector[] {
  return (['withLabel', 'withName'] as const).flatMap((by) =>
    isMap(options) && isMap(options[by])
      ? Object.keys(options[by]).map((pattern) => ({ by, pattern }))
      : [],
  );
}

function matches(pattern: string, texts: readonly string[]): boolean {
  return texts.some((text) => expressionOf(pattern).test(text)) !== pattern.startsWith('!');
}

function labelsOf({ labels }: Pick<Task, 'labels'>): readonly string[] {
  return labels?.length ? labels : [''];
}

function namesOf({ name }: Pick<Task, 'name'>): string[] {
  return name.includes(':') ? [name.slice(name.lastIndexOf(':') + 1), name] : [name];
}

/** A pattern for just this name, in Java and JavaScript alike. A selector's ends are trimmed, and it is a key. */
export function patternFor(name: string): string {
  return name
    .replace(/[\\^$.*+?()[\]{}|]|^!/g, '\\$&')
    .replace(/[\p{Cc}\p{Zl}\p{Zp}]|^\s|\s$|^_(?=_proto__$)/gu, (char) => {
      const code = char.charCodeAt(0).toString(16);
      return code.length > 2 ? `\\u${code.padStart(4, '0')}` : `\\x${code.padStart(2, '0')}`;
    });
}
