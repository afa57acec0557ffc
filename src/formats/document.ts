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
import { type AllotError, invalid, messageOf } from '../model/errors.ts';
import { type Complain, type Path } from '../model/schema.ts';
import { readPlainYaml } from './plain-yaml.ts';

/** A value read from text, and a way to complain of any part of it by file and line. */
export interface Source {
  readonly value: unknown;
  readonly complain: Complain;
}

/** What every reader of text takes. */
export interface ReadOptions {
  /** The name to give in errors. */
  file?: string;
}

/** Larger text must be JSON, and its errors give a field but no line. */
const MOST_YAML = 16 * 1024 ** 2;
const MOST_ALIASES = 10_000;
// oxlint-disable-next-line no-control-regex
const NOT_TEXT = /[\0-\x06\uFFFD]/;

/** Under these keys a value is passed on as typed: `1.10` is not `1.1`, nor `007` seven. */
export const VERBATIM: ReadonlySet<string> = new Set([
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
  const complain: Complain = (problem, path) => {
    const line = text.length > MOST_YAML ? undefined : lineOf(path, text);
    return invalid(problem, { file, line, path });
  };

  // JSON is YAML too, but its own parser is a hundred times faster.
  if (/^\s*\{\s*"/.test(text) || text.length > MOST_YAML) {
    try {
      return { value: withoutSchema(JSON.parse(text)), complain };
    } catch (error) {
      if (text.length > MOST_YAML) {
        throw invalid(`text over 16 MB must be JSON: ${messageOf(error)}`, { file });
      }
    }
  }
  checkText(text, file);
  return { value: withoutSchema(readPlainYaml(text, VERBATIM) ?? readYaml(text, file)), complain };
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

function parseYaml(text: string): { document: Document; lineAt: (offset: number) => number } {
  const lineCounter = new LineCounter();
  const document = parseDocument(text.replace(/\r\n?/g, '\n'), {
    lineCounter,
    merge: true,
    prettyErrors: false,
    logLevel: 'error',
  });
  return { document, lineAt: (offset) => lineCounter.linePos(offset).line };
}

export function readYaml(text: string, file?: string): unknown {
  const refuse = (problem: string, line?: number): AllotError => invalid(problem, { file, line });
  const { document, lineAt } = parseYaml(text);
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
      Scalar(_, node, ancestors) {
        const { value, source } = node;
        if ((typeof value !== 'number' && typeof value !== 'boolean') || `${value}` === source)
          return;
        if (ancestors.some((at) => isPair(at) && VERBATIM.has(String(at.key)))) node.value = source;
      },
    });
    return document.toJS({ maxAliasCount: MOST_ALIASES });
  } catch (thrown) {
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
function lineOf(path: Path, text: string): number | undefined {
  const { document, lineAt } = parseYaml(text);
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
