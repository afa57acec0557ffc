// Walks the statements of a config's files, and notes each assignment under its key.
import { dirname, isAbsolute, join } from 'node:path';
import { AllotError } from 'allot';
import { DIRECTIVES } from './amounts.ts';
import { loadIf, loadSwitch, loadTry } from './branches.ts';
import { Cursor } from './cursor.ts';
import type { Files } from './files.ts';
import { closureOf } from './groovy/evaluate.ts';
import { deeper } from './groovy/limits.ts';
import { ConfigError, unsupported, within } from './groovy/problems.ts';
import { Locals } from './groovy/scope.ts';
import { type Block, lineOf, type Node, textOf } from './groovy/syntax.ts';
import { asList, asText, show, type Value } from './groovy/values.ts';
import { type Lookup, Names } from './names.ts';
import { changedBy, isInclude, pathOf, scopeOf } from './paths.ts';
import type { Setting } from './setting.ts';
import type { Timeline } from './timeline.ts';

const RESOURCE = new RegExp(String.raw`\b(${DIRECTIVES.join('|')})\b`);
const STRUCTURE =
  /\b(process\b|profiles\b|return\b|includeConfig\b|params\s*\{|params\S*\s*=(?![=~]))/;

export class Loader {
  readonly warnings: Set<string> = new Set();
  /** Every profile that the files define. */
  readonly defined: Set<string> = new Set();
  readonly #files: Files;
  /** The functions whose bodies are being searched for what they write. */
  readonly #searched = new Set<Node>();
  readonly #root: Setting;
  readonly #profiles: readonly string[];
  /** Under the legacy parser, profiles apply as they are written, and an include's maps replace. */
  readonly #isLegacy: boolean;

  constructor(root: Setting, files: Files, profiles: readonly string[], isLegacy: boolean) {
    this.#files = files;
    this.#isLegacy = isLegacy;
    this.#root = root;
    this.#profiles = profiles;
  }

  load(file: string, timeline: Timeline, globals: Lookup): void {
    const names = new Names({ timeline, globals, functions: new Map() }, this.#root);
    const cursor = new Cursor({
      timeline,
      names,
      holds: () => true,
      since: timeline.startFile(),
      exits: {},
    });
    this.#files.start(file, (statements) => this.#file(statements, cursor));
  }

  #file(statements: Block, including: Cursor): void {
    const { file, section } = including.here.names;
    const functions = new Map(file.functions);
    const cursor = including
      .with({ names: new Names({ ...file, functions }, section) })
      .until('return');
    for (const node of statements)
      if (node.type === 'function')
        functions.set(node.name, closureOf(node, new Locals(cursor.here.names)));
    this.#block(statements, cursor);
  }

  readonly #block = (statements: Block, cursor: Cursor): void => {
    for (const node of statements) within(node, () => deeper(() => this.#statement(node, cursor)));
  };

  #statement(node: Node, cursor: Cursor): void {
    switch (node.type) {
      case 'assign': {
        const { target, value } = node;
        if (value.type === 'assign') this.#statement(value, cursor);
        return this.#assign(
          target,
          node,
          cursor.later(value.type === 'assign' ? value.target : value),
          cursor,
        );
      }
      case 'declare':
        return declare(node.name, node, cursor.later(node.value), cursor);
      case 'unpack': {
        const items = cursor.later(node.value);
        return node.names.forEach((name, i) =>
          declare(name, node, () => asList(items())[i] ?? null, cursor),
        );
      }
      case 'if':
        return loadIf(node, cursor, this.#block);
      case 'switch':
        return loadSwitch(node, cursor, this.#block);
      case 'try':
        return loadTry(node, cursor, this.#block);
      case 'jump': {
        const exit = (node.how === 'return' || node.how === 'break') && cursor.here.exits[node.how];
        return exit ? cursor.write(exit, node, () => true) : undefined;
      }
      case 'selector':
        return this.#selector(node, cursor);
      case 'unreadable':
        return this.#unreadable(node, cursor);
      case 'function':
        return;
      default: {
        if (isInclude(node)) return this.#include(node, cursor);
        const scope = scopeOf(node);
        return scope ? this.#scope(scope.keys, scope.body, cursor) : this.#doubt(node, cursor);
      }
    }
  }

  #selector(node: Node<'selector'>, cursor: Cursor): void {
    let pattern: string;
    try {
      if (node.pattern.type !== 'literal' && !cursor.defer(node, cursor.here.holds)()) return;
      pattern = show(cursor.later(node.pattern)());
    } catch (error) {
      if (!(error instanceof ConfigError) || RESOURCE.test(textOf(node))) throw error;
      this.warnings.add(`${error.message} The block sets no resource, and is skipped.`);
      return;
    }
    this.#scope([`${node.by}:${pattern}`], node.body, cursor.with({ selector: node }));
  }

  /** A statement that was not parsed may stay unread, unless its words say that it may set a resource. */
  #unreadable(node: Node<'unreadable'>, cursor: Cursor): void {
    const text = textOf(node);
    if (/^(@|(class|enum|interface|trait)\b)/.test(text)) return;
    if (RESOURCE.test(text) || STRUCTURE.test(text))
      throw new AllotError('invalid-input', node.problem, {
        file: node.at.source.file,
        line: node.line,
      });
    for (const word of new Set(text.match(/\w+/g))) {
      const variable = cursor.here.names.variable(word);
      if (variable) cursor.write(variable, node, cursor.later(node));
    }
  }

  #assign(target: Node, node: Node, value: () => Value, cursor: Cursor): void {
    const { keys, isWhole } = pathOf(target) ?? { keys: [] };
    if (keys.length === 0) return;
    const variable = cursor.here.names.variable(keys[0]!);
    const isParam = keys[0] === 'params' && keys.length > 1;
    const setting = variable
      ? this.#descend(variable, keys.slice(1), cursor)
      : this.#descend(isParam ? this.#root : cursor.here.names.section, keys, cursor);
    if (setting) cursor.write(setting, node, isWhole ? value : failing(node, 'a computed key'));
  }

  /** A chosen profile stands for the top of the config. Any other leads nowhere. */
  #descend(from: Setting, keys: readonly string[], cursor: Cursor): Setting | undefined {
    const profiles = this.#root.child('profiles');
    const wanted =
      from === profiles && cursor.here.profile ? [cursor.here.profile] : this.#profiles;
    return keys.reduce<Setting | undefined>((setting, key) => {
      if (setting !== profiles) return setting?.child(key);
      this.defined.add(key);
      return wanted.includes(key) ? this.#root : undefined;
    }, from);
  }

  #scope(keys: readonly string[], body: Block, cursor: Cursor): void {
    const section = this.#descend(cursor.here.names.section, keys, cursor);
    if (!section) return;
    const profile = section === this.#root ? keys.at(-1) : cursor.here.profile;
    const inside = cursor.with({ names: cursor.here.names.inner(section), profile });
    if (section !== this.#root.child('profiles') || this.#isLegacy)
      return this.#block(body, inside.until('return'));
    // Of two blocks of one name, the strict parser keeps the last.
    const kept = [
      ...new Map(body.map((node) => [scopeOf(node)?.keys.join() ?? node, node])).values(),
    ];
    for (const chosen of this.#profiles)
      this.#block(kept, inside.with({ profile: chosen }).until('return'));
  }

  #include(node: Node<'call'>, cursor: Cursor): void {
    if (!cursor.defer(node, cursor.here.holds)()) return;
    const name = asText(node.args[0] && cursor.later(node.args[0])()).replace(/^file:\/\//, '');
    if (name === '/dev/null') return;
    if (/^[a-z][a-z\d]*:\/\//i.test(name)) {
      this.warnings.add(
        `${lineOf(node)}: skipped ${name}, since allot opens no connection. If it bears on resources, give a local copy as one more config, or point the param that names it at one.`,
      );
      return;
    }
    const file = isAbsolute(name) ? name : join(dirname(node.at.source.file), name);
    cursor.here.timeline.include((since) => {
      const inside = this.#isLegacy ? cursor : cursor.with({ since });
      this.#files.include(file, (statements) => this.#file(statements, inside));
    });
  }

  /** A loop or an expression is not run. All that it might write becomes an error to read. */
  #doubt(node: Node, cursor: Cursor): void {
    const fail = failing(node, 'this outside a closure. Assign the value, as in name = value');
    const search = (body: Block): void =>
      this.#block(body, cursor.when(fail).until('break').until('return'));
    const changed = changedBy(node);
    if (changed) this.#assign(changed, node, fail, cursor);
    if (node.type === 'for' || node.type === 'while') search(node.body);
    if (node.type === 'ternary') search([node.yes, node.no]);
    if (node.type === 'binary') search([node.right]);
    if (node.type !== 'call') return;

    for (const part of [node.object, ...node.args]) if (part?.type === 'closure') search(part.body);
    if (node.object) return;
    const called = cursor.here.names.file.functions.get(node.name)?.node;
    if (called && !this.#searched.has(called)) {
      this.#searched.add(called);
      search(called.body);
      this.#searched.delete(called);
    }
    // `cpus 4` is how a process declares a directive, and an easy slip in a config.
    if (!called && /^(process$|with(Label|Name):)/.test(cursor.here.names.section.name))
      cursor.write(cursor.here.names.section.child(node.name), node, fail);
  }
}

function declare(name: string, node: Node, value: () => Value, cursor: Cursor): void {
  const { variables } = cursor.here.names;
  if (!variables.has(name)) variables.set(name, cursor.variable(name));
  cursor.write(variables.get(name)!, node, value);
}

function failing(node: Node, what: string): () => never {
  return () => {
    throw new ConfigError(node, unsupported(what));
  };
}
