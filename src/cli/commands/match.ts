import { type Match, matchJobspec } from '../../analysis/match.ts';
import type { Unit } from '../../cluster/allocation.ts';
import { localCluster } from '../../executors/local/cluster.ts';
import { formatHostlist } from '../../model/hostlist.ts';
import { formatSize, MB } from '../../model/units.ts';
import { type JobspecFlags, openJobspec } from '../jobspec.ts';
import { loadPolicy } from '../policy.ts';
import { printJson, printLines, printWarning } from '../print.ts';

export default async function match(file: string, flags: JobspecFlags): Promise<number> {
  const { jobspec, missing } = openJobspec(file, flags);
  const policy = await loadPolicy(flags);
  const tasks = await matchJobspec(jobspec, {
    ...policy,
    cluster: localCluster(policy.cluster),
    warn: printWarning,
  });

  const fits = missing.length === 0 && tasks.every(({ verdict }) => verdict === 'fits');
  if (flags.json) printJson({ fits, missing, tasks });
  else printLines([...tasks.flatMap(linesOf), ...missing]);
  return fits ? 0 : 1;
}

function linesOf({ name, groups, verdict, reasons, nodes, units }: Match): string[] {
  const head = `${name}: ${verdict}${nodes.length > 0 ? ` on ${formatHostlist(nodes)}` : ''}`;
  const details = [...reasons, ...unitLines(units)].map((line) => `  ${line}`);
  return [head, ...details].map((line) => '  '.repeat(groups.length) + line);
}

/** One line for each parent: `/cluster0/node0: core[0-3], memory0 (8 GB)`. */
function unitLines(units: readonly Unit[]): string[] {
  const parents = new Map<string, { whole: string[]; sized: string[] }>();
  for (const { path, amount } of units) {
    const [, parent = '', name = ''] = /^(.*)\/(.*)$/s.exec(path) ?? [];
    const parts = parents.get(parent) ?? { whole: [], sized: [] };
    parents.set(parent, parts);
    if (amount === 1) parts.whole.push(name);
    else parts.sized.push(`${name} (${amount % MB === 0 ? formatSize(amount) : amount})`);
  }
  return [...parents].map(
    ([parent, { whole, sized }]) =>
      `${parent || '/'}: ${[formatHostlist(whole), ...sized].filter(Boolean).join(', ')}`,
  );
}
