import { groupBy } from '../../lib/group-by.ts';
import type { Complain, Path } from '../../model/schema.ts';
import { suggest } from '../../lib/suggest.ts';
import type { Row } from '../../model/row.ts';
import { checkLink, type Link } from './links.ts';

/** A stage while its dependencies are still names. */
export interface UnlinkedStage {
  readonly name: string;
  /** Where its entry is in the jobspec. */
  readonly path: Path;
  readonly local: boolean;
  readonly rows?: readonly Row[];
  readonly wants: readonly (Link & { name: string; path: Path })[];
  readonly children: readonly UnlinkedStage[];
  /** Filled by `linkDependencies`, with indices among its siblings. */
  readonly dependsOn: number[];
  /** Filled likewise, for those of them that are linked by columns. */
  by?: Record<number, readonly string[]>;
}

/** The stages from the top level down to one, each as its index among its siblings. */
type Lineage = readonly { draft: UnlinkedStage; index: number }[];

/**
 * Resolves `depends_on` to the stages of that name that are nearest. A dependency across groups
 * becomes one between the groups, so that no group holds capacity while it waits for the outside.
 * It returns warnings.
 */
export function linkDependencies(top: readonly UnlinkedStage[], complain: Complain): string[] {
  const warnings = new Set<string>();
  const lineages = lineagesOf(top, []);
  const byName = groupBy(lineages, (lineage) => lineage.at(-1)!.draft.name);

  for (const lineage of lineages) {
    for (const { name, by, optional, path } of lineage.at(-1)!.draft.wants) {
      const named = byName.get(name);
      if (!named)
        throw complain(
          `no task or group is named "${name}". ${suggest(name, byName.keys())}`,
          path,
        );
      const others = named.filter((other) => forkOf(lineage, other) >= 0);
      if (others.length === 0)
        throw complain(`this makes a cycle: "${name}" would wait for itself.`, path);
      const depth = others.reduce((most, other) => Math.max(most, forkOf(lineage, other)), 0);
      for (const other of others) {
        if (forkOf(lineage, other) !== depth) continue;
        const [{ draft: waiter }, { draft: awaited, index }] = [lineage[depth]!, other[depth]!];
        const refuse = (problem: string): Error => complain(problem, path);
        if ((by ?? waiter.by?.[index]) && waiter.dependsOn.includes(index))
          throw refuse(`"${name}" is listed twice. Put all the columns in one by.`);
        if (by?.length && waiter.children.length + awaited.children.length > 0)
          throw refuse('rows cannot be linked across the boundary of a group. Remove by.');
        const warning = checkLink(waiter, awaited, { by, optional }, refuse);
        if (warning) warnings.add(refuse(warning).message);
        waiter.dependsOn.push(index);
        if (by) waiter.by = Object.assign(waiter.by ?? {}, { [index]: by });
      }
    }
  }

  for (const siblings of [top, ...lineages.map((lineage) => lineage.at(-1)!.draft.children)]) {
    orderLocals(siblings);
    refuseCycles(siblings, complain);
  }
  return [...warnings];
}

function lineagesOf(drafts: readonly UnlinkedStage[], above: Lineage): Lineage[] {
  return drafts.flatMap((draft, index) => {
    const lineage = [...above, { draft, index }];
    return [lineage, ...lineagesOf(draft.children, lineage)];
  });
}

/** The depth at which two lineages part; -1 if one holds the other. */
function forkOf(a: Lineage, b: Lineage): number {
  return a.findIndex(({ draft }, depth) => depth < b.length && b[depth]!.draft !== draft);
}

/** A local task runs after all that is written before it, and before all that is written after. */
function orderLocals(siblings: readonly UnlinkedStage[]): void {
  let last = -1;
  siblings.forEach(({ local, dependsOn }, index) => {
    if (last >= 0) dependsOn.push(last);
    if (!local) return;
    for (let earlier = last + 1; earlier < index; earlier++) dependsOn.push(earlier);
    last = index;
  });
}

function refuseCycles(siblings: readonly UnlinkedStage[], complain: Complain): void {
  const cleared = new Set<number>();
  for (let first = 0; first < siblings.length; first++) {
    const trail = [{ index: first, next: 0 }];
    const onTrail = new Set([first]);
    for (let last = trail.at(-1); last; last = trail.at(-1)) {
      const index = siblings[last.index]!.dependsOn[last.next++];
      if (index === undefined) {
        cleared.add(trail.pop()!.index);
      } else if (!cleared.has(index)) {
        if (onTrail.has(index))
          throw cycleError(
            trail.map((at) => at.index),
            index,
          );
        onTrail.add(index);
        trail.push({ index, next: 0 });
      }
    }
  }

  function cycleError(trail: number[], start: number): Error {
    const names = [...trail.slice(trail.indexOf(start)), start].map((at) => siblings[at]!.name);
    const problem = `these wait for each other in a cycle: ${names.join(' → ')}. Remove one dependency.`;
    return complain(problem, [...siblings[start]!.path, 'depends_on']);
  }
}
