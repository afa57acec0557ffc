// Finds a condition in an `errorStrategy` whose branches say the same.
import type { PluginFinding } from 'allot';
import type { Config } from '../config.ts';
import { metered, spend } from '../groovy/limits.ts';
import { type Block, lineOf, type Node, nodesIn, quoted } from '../groovy/syntax.ts';
import { mayHold } from '../setting.ts';

export function findSameBranches({ plain, selections }: Config): PluginFinding[] {
  const strategies = [plain, ...selections.sizing.map(({ settings }) => settings)]
    .flatMap(({ children }) => children.get('errorStrategy')?.writes ?? [])
    .filter((write) => metered(() => mayHold(write)));
  return strategies
    .flatMap(({ node }) => metered(() => nodesIn(node).flatMap(idleTestsIn)))
    .map((test) => ({
      kind: 'same-branches',
      subject: lineOf(test),
      message: `errorStrategy gives the same whether or not ${quoted(test)}. Change one branch, or remove the condition.`,
    }));
}

function idleTestsIn(node: Node): Node[] {
  if (node.type === 'ternary') return areAlike([[node.yes], [node.no]]) ? [node.test] : [];
  return node.type === 'closure' ? idleTestsOf(node.body, []) : [];
}

/** `rest` is what runs after these statements, unless they return. */
function idleTestsOf(statements: Block, rest: Block): Node[] {
  return statements.flatMap((node, index) => {
    if (node.type !== 'if' && node.type !== 'switch') return [];
    const after = [...statements.slice(index + 1), ...rest];
    const branches = node.type === 'if' ? [node.yes, node.no] : casesOf(node);
    const test = node.type === 'if' ? node.test : node.subject;
    if (areAlike(branches.map((branch) => untilLeft([...branch, ...after])))) return [test];
    return branches.flatMap((branch) => idleTestsOf(branch, after));
  });
}

/** What runs from each case, and nothing for a value that no case takes. */
function casesOf({ cases }: Node<'switch'>): Block[] {
  const from = (index: number): Block => {
    const statements = cases.slice(index).flatMap(({ body }) => body);
    const end = statements.findIndex((node) => node.type === 'jump');
    const isBreak = (node: Node): boolean => node.type === 'jump' && node.how === 'break';
    return end < 0 ? statements : statements.slice(0, end + 1).filter((node) => !isBreak(node));
  };
  return [
    ...cases.map((_, index) => from(index)),
    ...(cases.every(({ test }) => test) ? [[]] : []),
  ];
}

/** The statements up to a `return`, whose value is then the last. */
function untilLeft(statements: Block): Block {
  const end = statements.findIndex((node) => node.type === 'jump' && node.how === 'return');
  return end < 0
    ? statements
    : [...statements.slice(0, end), (statements[end] as Node<'jump'>).value];
}

/** Whether they are written alike, but for space, quotes and the letter case of a strategy's name. */
function areAlike(branches: readonly Block[]): boolean {
  const shapeOf = (node: Node): string =>
    JSON.stringify(node, (key, part: unknown) => {
      spend(1);
      if (typeof part === 'string')
        return part.replace(/^(retry|ignore|finish|terminate)$/i, (name) => name.toLowerCase());
      return key === 'at'
        ? undefined
        : key && typeof part === 'object' && part && 'at' in part
          ? 'node'
          : part;
    });
  return new Set(branches.map((branch) => nodesIn(branch).map(shapeOf).join())).size === 1;
}
