// Finds a selector's block of which no task can get any resource.
import { type PluginFinding, matchSelectors } from 'allot';
import { DIRECTIVES } from '../amounts.ts';
import type { Config } from '../config.ts';
import { metered } from '../groovy/limits.ts';
import { patiently } from '../groovy/patterns.ts';
import { lineOf, type Node } from '../groovy/syntax.ts';
import type { Selection } from '../selections.ts';
import { mayHold, type Write } from '../setting.ts';

export function findOverridden({ selections: { sizing } }: Config): PluginFinding[] {
  return sizing.flatMap((selection, index) =>
    metered(() => inSelection(selection, sizing.slice(index + 1))),
  );
}

function inSelection(selection: Selection, later: readonly Selection[]): PluginFinding[] {
  const wider = patiently(() => later.filter((other) => covers(other, selection)));
  /** For each block, what overrides each of its writes. */
  const blocks = new Map<Node, (Write | undefined)[]>();
  for (const name of DIRECTIVES) {
    const writesOf = ({ settings }: Selection): Write[] =>
      settings.children.get(name)?.writes.filter(mayHold) ?? [];
    const own = writesOf(selection);
    const [last, stronger] = [own.at(-1)!, wider.flatMap(writesOf).at(-1)];
    for (const write of own) {
      const block = write.selector ?? write.node;
      if (!blocks.has(block)) blocks.set(block, []);
      blocks.get(block)!.push(stronger ?? (isRepeated(write, last) ? last : undefined));
    }
  }

  return [...blocks].flatMap(([block, winners]) => {
    if (!winners.every((winner) => winner !== undefined)) return [];
    const lines = new Set(winners.map(({ selector, node }) => lineOf(selector ?? node)));
    const message = `every resource that ${selection.by} "${selection.pattern}" sets is set again, for the same tasks, at ${[...lines].join(' and ')}, which wins. Remove one, or put the narrower selector last.`;
    return [{ kind: 'overridden', subject: lineOf(block), message }];
  });
}

/** To say a selector again in another file or a profile is how one means to override it. */
function isRepeated(write: Write, last: Write): boolean {
  const isSameLayer =
    write.node.at.source === last.node.at.source && write.profile === last.profile;
  return isSameLayer && write.selector !== last.selector;
}

/** No real name or label has this, so only a wildcard matches it. */
const ANYTHING = '\u0001';
const PLAIN = /^(?:[\w:-]|\.\*)+$/;

/** True only where it is certain that `wider` matches all that `narrower` does. */
function covers(wider: Selection, narrower: Selection): boolean {
  if (wider.by !== narrower.by) return false;
  if (wider.pattern === '.*') return true;
  const choices = narrower.pattern.split('|');
  const hasWildcard = narrower.pattern.includes('.*');
  const isNegated = wider.pattern.startsWith('!');
  // A task with a second label may escape a negated selector.
  if (isNegated && (hasWildcard || wider.by === 'withLabel')) return false;
  if (
    !choices.every((choice) => PLAIN.test(choice)) ||
    (hasWildcard && wider.pattern.includes('(?'))
  )
    return false;

  // As a label, a text is matched whole. As a name it would also be matched by its last part, which is weaker.
  const asLabel = [{ by: 'withLabel' as const, pattern: wider.pattern }];
  return choices
    .flatMap((choice) => ['', ANYTHING.repeat(50)].map((filler) => choice.replaceAll('.*', filler)))
    .every((text) => matchSelectors(asLabel, { name: '', labels: [text] }).length > 0);
}
