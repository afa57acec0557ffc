// Most YAML is plain maps, lists and scalars, which js-yaml reads over ten times as fast as `yaml`.
// All else is left to `yaml`: it bounds aliases, and it knows the line of every value.
import { FAILSAFE_SCHEMA, load, type Schema, Type } from 'js-yaml';

/** Signs of what the two parsers may read differently. A false alarm costs only time. */
const NOT_PLAIN = new RegExp(
  [
    // An anchor, a tag, a merge, a directive, or a document marker other than a plain start.
    /(?:^|[\s[{,])(?:&[^\s&]|!)|<<\s*:|^(?:%|\.\.\.|---\S)/,
    // A key that is explicit, null, or a collection such as an unquoted {{column}}.
    /(?:^|[\s[{,])(?:\?(?:\s|$)|(?:~|null|Null|NULL)?:)|[\]}] *:|[:,[-]\s*\{\s*[{[]/,
    // An empty item, after which js-yaml goes on with the same list, whatever the indent.
    /(?:^|\s)- *(?:#|$)/,
    // A quote that its line does not close. js-yaml would let it swallow the keys that follow.
    /(?:^|[\s[{,])(?:"(?:[^"\\\r\n]|\\.)*\\?|'(?:[^'\r\n]|'')*)$/,
    // What `yaml` may refuse: a tab, an odd space, or a comment with no space before it.
    /[\t\u0085\u00A0\u2028\u2029\uFEFF]|["'\]},]#/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'm',
);

const WORDS = new Map<string, null | boolean>([
  ...['~', 'null', 'Null', 'NULL'].map((word) => [word, null] as const),
  ...['true', 'True', 'TRUE'].map((word) => [word, true] as const),
  ...['false', 'False', 'FALSE'].map((word) => [word, false] as const),
]);

/** The numbers of YAML 1.2's core schema. */
const NUMBER =
  /^(?:[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?|0o[0-7]+|0x[\da-fA-F]+|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/;

/** A number or a boolean that would not print as it was typed, such as `1.10`. */
class Typed {
  readonly value: number | boolean;
  readonly source: string;

  constructor(value: number | boolean, source: string) {
    this.value = value;
    this.source = source;
  }
}

/** How many of those the text being read has, less the ones that `settle` has replaced. */
let unsettled = 0;

/** Made on first use, since the command loads js-yaml only then. */
let schema: Schema | undefined;

const createSchema = (): Schema =>
  FAILSAFE_SCHEMA.extend({
    implicit: [
      new Type('!scalar', {
        kind: 'scalar',
        resolve: (source: string) => WORDS.has(source) || NUMBER.test(source),
        construct(source: string) {
          const value = WORDS.has(source)
            ? WORDS.get(source)!
            : Number(source.replace(/\.inf/i, 'Infinity'));
          if (value === null || `${value}` === source) return value;
          unsettled++;
          return new Typed(value, source);
        },
      }),
    ],
  });

/** Undefined unless the text is plain, valid and not empty. Under `verbatim` keys, scalars stay as typed. */
export function readPlainYaml(text: string, verbatim: ReadonlySet<string>): unknown {
  const settle = (value: unknown, asTyped: boolean): unknown => {
    if (unsettled === 0 || typeof value !== 'object' || value === null) return value;
    if (value instanceof Typed) {
      unsettled--;
      return asTyped ? value.source : value.value;
    }
    for (const [key, inner] of Object.entries(value))
      Reflect.set(value, key, settle(inner, asTyped || verbatim.has(key)));
    return value;
  };

  try {
    if (NOT_PLAIN.test(text)) return undefined;
    unsettled = 0;
    schema ??= createSchema();
    const value = settle(load(text, { schema }), false);
    // One that is left was a key.
    return unsettled === 0 ? (value ?? undefined) : undefined;
  } catch {
    return undefined;
  }
}
