import { checkPolicy } from '../../analysis/check/check.ts';
import type { Finding } from '../../analysis/check/finding.ts';
import { loadJobspec } from '../../load/jobspec.ts';
import { counted } from '../../lib/counted.ts';
import { invalid } from '../../model/errors.ts';
import { groupBy } from '../../lib/group-by.ts';
import { headOf } from '../text/attempts.ts';
import { loadPolicy, type PolicyFlags } from '../policy.ts';
import { printJson, printLines, printWarning } from '../print.ts';

interface CheckFlags extends PolicyFlags {
  label?: string[];
  name?: string[];
}

const MOST_ALIKE = 5;

export default async function check(file: string | undefined, flags: CheckFlags): Promise<number> {
  const tasks = file === undefined ? undefined : loadJobspec(file).tasks;
  const policy = await loadPolicy(flags);
  if (policy.plugins.length === 0 && !(tasks && policy.cluster)) {
    throw invalid('there is no policy to check. Give --plugin, --config or --nextflow-config.');
  }
  const warnings: string[] = [];
  const result = await checkPolicy(
    policy,
    { labels: flags.label ?? [], names: flags.name ?? [], tasks },
    (message) => warnings.push(message),
  );
  warnings.forEach(printWarning);

  const { findings, probed } = result;
  const summary = `${findings.length > 0 ? counted(findings.length, 'finding') : 'No findings'}. Probed: ${probed.join(', ')}.`;
  if (flags.json) printJson({ ...result, warnings });
  else printLines([...paragraphsOf(findings), summary]);
  return findings.length > 0 ? 1 : 0;
}

/** A pipeline may have one mistake in a hundred processes, and one proof will do. */
function paragraphsOf(findings: readonly Finding[]): string[] {
  const groups = groupBy(findings, ({ message }) => message);
  return findings.flatMap((finding) => {
    const [first, ...others] = groups.get(finding.message)!;
    if (others.length < MOST_ALIKE) return [...linesOf(finding), ''];
    const rest = `  The same for ${others.length} more: ${others.map(({ subject }) => subject).join(', ')}.`;
    return finding === first ? [...linesOf(finding), rest, ''] : [];
  });
}

function linesOf({ kind, subject, message, attempts }: Finding): string[] {
  const proof = attempts.flatMap((record, i) => {
    const skips = i > 0 && record.attempt > attempts[i - 1]!.attempt + 1;
    return [...(skips ? ['  …'] : []), `  ${headOf(record)}`];
  });
  return [`${kind}: ${subject}: ${message}`, ...proof];
}
