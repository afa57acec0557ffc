import {
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
  type Document,
} from 'yaml';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import type { Complain, Path } from '../model/schema.ts';
import { formatSize, MB } from '../model/units.ts';

/** A value read from text, and a way to complain of any part of it by file and line. */
export interface Source {
  readonly value: unknown;
  readonly complain: Complain;
}

interface ParsedYaml {
  readonly document: Document;
  readonly lineAt: (offset: number) => number;
}

/** What every reader of text takes. */
export interface ReadOptions {
  /** The name to give in errors. */
  file?: string;
}

/**
 * Larger text must be JSON, and its errors give a field but no line. The parser of YAML takes seconds
 * for each megabyte, and some hundred times the text's size in memory.
 */
const MOST_YAML = 4 * MB;
const MOST_ALIASES = 10_000;
// oxlint-disable-next-line no-control-regex
const NOT_TEXT = /[\0-\x06\uFFFD]/;

/** Under these keys a value is passed on as typed: `1.10` is not `1.1`, nor `007` seven. */
const VERBATIM: ReadonlySet<string> = new Set([
  'command',
  'each',
  'inputs',
  'outputs',
  'before',
  'environment',
  'env',
  'attributes',
  'name',
  'tag',
  'match',
  'value',
]);

const TITLE = /^\p{L}[^:#{[]*$/u;

/** What comes along when text is copied or typed, and which the parser's own words do not name. */
const PASTED = [
  [/^\s*```/, 'it has a Markdown fence. Remove the ``` lines'],
  [/\u00A0/, 'it has a no-break space. Type a plain one'],
  [TITLE, 'this line has no key. Put # before a title'],
] as const;

/** Reads YAML or JSON. */
export function readDocument(given: string, { file }: ReadOptions = {}): Source {
  const text = given.startsWith('\uFEFF') ? given.slice(1) : given;
  let parsed: ParsedYaml | undefined;
  const complain: Complain = (problem, path) => {
    const line = text.length > MOST_YAML ? undefined : lineOf(path, (parsed ??= parseYaml(text)));
    return invalid(problem, { file, line, path });
  };

  try {
    return { value: withoutSchema(JSON.parse(text)), complain };
  } catch (error) {
    if (text.length > MOST_YAML) {
      const problem = `text over ${formatSize(MOST_YAML)} must be JSON: ${messageOf(error)}`;
      throw invalid(problem, { file });
    }
  }
  checkText(text, file);
  parsed = parseYaml(text);
  return { value: withoutSchema(toValue(parsed, text, file)), complain };
}

/** Refuses what is empty, binary or in another encoding, whose bytes were decoded as U+FFFD. */
export function checkText(text: string, file?: string): void {
  if (text.trim() === '') throw invalid('this is empty.', { file });
  const at = text.search(NOT_TEXT);
  if (at < 0) return;
  const line = text.slice(0, at).split('\n').length;
  throw invalid('this is not UTF-8 text. Save it as that.', { file, line });
}

/** `$schema` is a note to the editor. */
function withoutSchema(value: unknown): unknown {
  if (typeof value === 'object' && value !== null && '$schema' in value) delete value.$schema;
  return value;
}

function parseYaml(text: string): ParsedYaml {
  const lineCounter = new LineCounter();
  const document = parseDocument(text.replace(/\r\n?/g, '\n'), {
    lineCounter,
    merge: true,
    prettyErrors: false,
    logLevel: 'error',
    // The parser would compare each key with all before it. `toValue` finds a repeated one.
    uniqueKeys: false,
  });
  return { document, lineAt: (offset) => lineCounter.linePos(offset).line };
}

function toValue({ document, lineAt }: ParsedYaml, text: string, file?: string): unknown {
  const refuse = (problem: string, line?: number): AllotError => invalid(problem, { file, line });
  const [error] = document.errors;
  if (error) {
    const lines = text.split(/\r\n?|\n/);
    // A title is read as the start of a value, so the parser stumbles only on what follows it.
    const first = lines.findIndex((one) => !/^\s*(#|$)/.test(one));
    const line = TITLE.test(lines[first]!) ? first + 1 : lineAt(error.pos[0]);
    if (error.code === 'RESOURCE_EXHAUSTION') throw refuse('this is nested too deeply.', line);
    const typed = lines[line - 1] ?? '';
    const pasted = PASTED.find(([pattern]) => pattern.test(typed))?.[1];
    throw refuse(`this is not valid YAML or JSON: ${pasted ?? error.message}.`, line);
  }
  if (!document.contents) throw refuse('this is empty.');

  try {
    visit(document, {
      Alias(_, { source }, ancestors) {
        if (ancestors.some((at) => isCollection(at) && at.anchor === source))
          throw new Error(`*${source} lies within itself`);
      },
      Map(_, { items }) {
        const seen = new Set<unknown>();
        for (const { key } of items) {
          if (!isScalar(key) || seen.size < seen.add(key.value).size) continue;
          const problem = `this is not valid YAML or JSON: the key "${key.source}" is given twice.`;
          throw refuse(problem, lineAt(key.range![0]));
        }
      },
      Scalar(_, node, ancestors) {
        const { value, source } = node;
        if ((typeof value !== 'number' && typeof value !== 'boolean') || `${value}` === source)
          return;
        if (ancestors.some((at) => isPair(at) && VERBATIM.has(String(at.key)))) node.value = source;
      },
    });
    return document.toJS({ maxAliasCount: MOST_ALIASES });
  } catch (thrown) {
    if (thrown instanceof AllotError) throw thrown;
    if (thrown instanceof RangeError) throw refuse('this is nested too deeply.');
    const isBomb = messageOf(thrown).includes('alias count');
    throw refuse(
      isBomb
        ? `its aliases make more than ${MOST_ALIASES} copies.`
        : `this is not valid YAML: ${messageOf(thrown)}.`,
    );
  }
}

/** The line of the deepest part of a path that the text has. */
function lineOf(path: Path, { document, lineAt }: ParsedYaml): number | undefined {
  let node: unknown = document.contents;
  let found = node;
  for (const key of path) {
    if (isAlias(node)) node = node.resolve(document);
    if (isSeq(node) && typeof key === 'number') {
      found = node = node.items[key];
    } else if (isMap(node) && typeof key === 'string') {
      const pair = node.items.find((item) => isScalar(item.key) && String(item.key.value) === key);
      if (!pair) break;
      [found, node] = [pair.key, pair.value];
    }
  }
  return isNode(found) && found.range ? lineAt(found.range[0]) : undefined;
}
