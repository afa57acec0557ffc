// Finds the keys of a config that Nextflow ignores, since they name no directive.
import { suggest } from 'allot';
import { AMOUNTS, DIRECTIVES } from '../amounts.ts';
import type { Config } from '../config.ts';
import { lineOf, type Node } from '../groovy/syntax.ts';
import type { Setting } from '../setting.ts';

/** Those of Nextflow 24.10 to 26.08, and the settings that its `process` scope also takes. */
const KNOWN = [
  ...DIRECTIVES,
  ...`afterScript arch array beforeScript cache cleanup clusterOptions conda container containerOptions
  debug echo executor ext fair hints label machineType maxForks maxSubmitAwait module params penv pod
  publishDir resourceLabels scratch secret shell spack stageInMode stageOutMode storeDir tag when`.split(
    /\s+/,
  ),
];
const LIMITED = Object.keys(AMOUNTS);
const SELECTOR = /^with(Label|Name):/;

export function findMisspelt({ root, plain }: Config): string[] {
  const blocks = [plain, ...[...plain.children.values()].filter(({ name }) => SELECTOR.test(name))];
  const scopes = keysIn(root).filter(
    ({ name }) => name !== 'process' && suggest(name, ['process']).startsWith('Did'),
  );
  return [
    ...scopes.map(
      ({ name, node }) => `${lineOf(node)}: ${name} is no scope. Did you mean "process"?`,
    ),
    ...blocks.flatMap((block) => [
      ...unknownIn(keysIn(block), KNOWN, 'directive'),
      ...unknownIn(
        limitsIn(block.children.get('resourceLimits')),
        LIMITED,
        'key of resourceLimits',
      ),
    ]),
  ];
}

interface Key {
  readonly name: string;
  readonly node: Node;
}

function keysIn({ children }: Setting): Key[] {
  return [...children.values()].flatMap(({ name, writes, writesBelow }) => {
    const first = writes[0] ?? writesBelow[0];
    return first && !SELECTOR.test(name) ? [{ name, node: first.node }] : [];
  });
}

function limitsIn(limits?: Setting): Key[] {
  if (!limits) return [];
  const written = limits.writes
    .flatMap(({ node }) =>
      node.type === 'assign' && node.value.type === 'map' ? node.value.entries : [],
    )
    .flatMap(({ key }) => (key.type === 'literal' ? [{ name: String(key.value), node: key }] : []));
  return [...written, ...keysIn(limits)];
}

function unknownIn(keys: readonly Key[], known: readonly string[], what: string): string[] {
  return keys
    .filter(({ name }) => !known.includes(name))
    .map(({ name, node }) => {
      const hint = suggest(name, known);
      const isHelpful = hint.startsWith('Did') || known === LIMITED;
      return `${lineOf(node)}: ${name} is no ${what}, and has no effect.${isHelpful ? ` ${hint}` : ''}`;
    });
}
