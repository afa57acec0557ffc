// What Nextflow's strict parser refuses in a file. It is the default parser from 26.04.
import { type Block, type Node, nodesIn, textOf } from './groovy/syntax.ts';
import { isInclude, pathOf, scopeOf } from './paths.ts';

export interface Refusal {
  readonly node: Node;
  readonly what: string;
  readonly fix: string;
}

type Rule = readonly [what: string, fix: string];

const IN_A_VALUE = 'Choose the value with ?:, or in a closure that is called at once.';
const STATEMENTS: Partial<Record<Node['type'], Rule>> = {
  if: ['an if among settings', IN_A_VALUE],
  switch: ['a switch', IN_A_VALUE],
  try: ['a try among settings', IN_A_VALUE],
  declare: ['a variable among settings', 'Use a param, or declare it in a closure.'],
  unpack: ['a variable among settings', 'Use a param, or declare it in a closure.'],
  function: [
    'a function',
    'Put its body where it is called. resourceLimits does what check_max did.',
  ],
};

const NAMES = new Set(
  'baseDir launchDir params projectDir secrets env java javax groovy nextflow org'.split(' '),
);
const NAMES_IN_CLOSURES = new Set(
  'channel log workflow moduleDir workDir branchCriteria error exit file files groupKey multiMapCriteria print printf println record sendMail sleep tuple'.split(
    ' ',
  ),
);

/** `scopes` are the names of the blocks around the statements. A selector's is `:`. */
export function refusalsIn(
  statements: Block,
  profiles: readonly string[],
  scopes: readonly string[] = [],
): Refusal[] {
  const within = scopes[0] === 'profiles' && scopes.length > 1 ? scopes.slice(2) : scopes;
  // Where a selector stands is checked only when its block runs.
  const runs = within === scopes || profiles.includes(scopes[1]!);
  return statements.flatMap((node) => {
    const rule = ruleForStatement(node, node.type === 'selector' && !runs ? ['process'] : within);
    if (rule) return [{ node, what: rule[0], fix: rule[1] }];
    if (node.type === 'selector') return refusalsIn(node.body, profiles, [...scopes, ':']);
    if (node.type === 'assign')
      return refusalsInValue(node.value, [...within, ...pathOf(node.target)!.keys]);
    if (isInclude(node)) return node.args.flatMap((value) => refusalsInValue(value, []));
    const scope = scopeOf(node);
    return scope && scope.keys[0] !== 'plugins'
      ? refusalsIn(scope.body, profiles, [...scopes, ...scope.keys])
      : [];
  });
}

function ruleForStatement(node: Node, within: readonly string[]): Rule | undefined {
  if (node.type === 'unreadable') return undefined;
  if (node.type === 'selector') {
    if (!/^(process|agent)$/.test(within.join()))
      return ['a selector that is not directly in process { … }', 'Move it there.'];
    const isPlain = node.pattern.type === 'literal' && /^(['"]|\w+$)/.test(textOf(node.pattern));
    return isPlain ? undefined : ['this pattern', 'Write it as a string in single quotes.'];
  }
  if (node.type === 'assign') {
    const sign = node.at.source.text.slice(node.target.at.end, node.at.end).trimStart();
    const isPlain =
      sign.startsWith('=') && pathOf(node.target)?.isWhole && !textOf(node.target).endsWith(']');
    return isPlain ? undefined : ['this assignment', 'Write it as in a.b = value.'];
  }
  if (isInclude(node))
    return within.length > 0
      ? ['an include inside a scope', 'Move it to the top, or into a profile.']
      : undefined;
  const scope = scopeOf(node);
  if (scope)
    return scope.keys.length > 1 ? ['a block with a dotted name', 'Nest the blocks.'] : undefined;
  if (textOf(node).startsWith('import ')) return ['an import', "Use the class's full name."];
  return (
    STATEMENTS[node.type] ?? [
      'a statement that is no setting',
      'Write it as name = value, or remove it.',
    ]
  );
}

function refusalsInValue(value: Node, keys: readonly string[]): Refusal[] {
  if (value.type === 'literal') return [];
  const nodes = nodesIn(value);
  const declared = new Set(nodes.flatMap(declaredBy));
  const statements = new Set(nodes.flatMap(statementsOf));
  const isDirective = /^(process|agent)$/.test(keys[0] ?? '') || keys.join() === 'executor,jobName';
  // A directive's closure may name the inputs of its process, which no parser can know.
  const dynamic = [
    value,
    ...nodes.flatMap((node) =>
      node.type === 'map' ? node.entries.map((entry) => entry.value) : [],
    ),
  ];
  const free = new Set(
    isDirective ? nodesIn(dynamic.filter(({ type }) => type === 'closure')) : [],
  );
  const isDefined = (name: string): boolean => declared.has(name) || isBuiltIn(name);
  const isBuiltIn = (name: string): boolean =>
    NAMES.has(name) || (value.type === 'closure' && NAMES_IN_CLOSURES.has(name));

  const ruleFor = (node: Node): Rule | undefined => {
    if (node.type === 'name') {
      if (
        free.has(node) ||
        isDefined(node.name) ||
        /^[A-Z]\w*[a-z]|^(URL|URI|UUID)$/.test(node.name)
      )
        return undefined;
      const fix = /^[A-Z\d_]+$/.test(node.name)
        ? `Write env('${node.name}').`
        : 'Use a param, or a closure.';
      return [`the undefined name ${node.name}`, fix];
    }
    if (node.type === 'call' && !node.object && !isBuiltIn(node.name))
      return [`a call of ${node.name}()`, 'Put its body here, or write .call() after a closure.'];
    if (node.type !== 'assign') return ruleForSyntax(node);
    if (node.postfix) return ['++ and --', 'Write += 1 or -= 1.'];
    if (!statements.has(node))
      return ['an assignment inside a value', 'Make it a statement of its own.'];
    const isUndeclared = node.target.type === 'name' && !isDefined(node.target.name);
    return isUndeclared ? ['a variable that is not declared', 'Put def before it.'] : undefined;
  };
  return nodes.flatMap((node) => {
    const rule = ruleFor(node);
    return rule ? [{ node, what: rule[0], fix: rule[1] }] : [];
  });
}

function ruleForSyntax(node: Node): Rule | undefined {
  if (node.type === 'for' || node.type === 'while') return ['a loop', 'Use each or collect.'];
  if (node.type === 'switch') return ['a switch', 'Use if and else.'];
  if (node.type === 'declare' && /^final\b/.test(textOf(node))) return ['final', 'Write def.'];
  if (node.type === 'function') return ['a function', 'Use a closure.'];
  if (node.type === 'try' && node.last.length > 0)
    return ['finally', 'Put its statements after the try.'];
  if (node.type === 'unary' && node.operator === '*')
    return ['a spread list', 'Join the lists with +.'];
  if (node.type === 'cast' && /^\(\s*[a-z]+\s*\)(?!\s*(as|!?instanceof)\b)/.test(textOf(node)))
    return ['a cast in brackets', 'Use as.'];
  if (node.type === 'template' && textOf(node).startsWith('/'))
    return ['a value inside a slashy string', 'Use double quotes.'];
  return undefined;
}

function declaredBy(node: Node): readonly string[] {
  if (node.type === 'declare' || node.type === 'for') return [node.name];
  if (node.type === 'unpack') return node.names;
  const named = node.type === 'try' ? node.catches : 'parameters' in node ? node.parameters : [];
  return named.map(({ name }) => name);
}

function statementsOf(node: Node): Block {
  if (node.type === 'if') return [...node.yes, ...node.no];
  if (node.type === 'switch') return node.cases.flatMap(({ body }) => body);
  if (node.type === 'try') return [node, ...node.catches].flatMap(({ body }) => body);
  return 'body' in node ? node.body : [];
}
