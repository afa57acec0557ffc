import { checkPolicy } from '../analysis/check/check.ts';
import type { Finding } from '../analysis/check/finding.ts';
import { loadJobspec } from '../config/jobspec.ts';
import { invalid } from '../model/errors.ts';
import { counted } from '../model/shape.ts';
import { headOf } from './attempts.ts';
import { loadPolicy, type PolicyFlags } from './policy.ts';
import { printJson, printLines, printWarning } from './print.ts';

interface CheckFlags extends PolicyFlags {
  label?: string[];
  name?: string[];
}

export default async function check(file: string | undefined, flags: CheckFlags): Promise<number> {
  const tasks = file === undefined ? undefined : loadJobspec(file).tasks;
  const policy = await loadPolicy(flags);
  if (policy.plugins.length === 0 && !(tasks && policy.cluster)) {
    throw invalid('there is no policy to check. Give --plugin or --config.');
  }
  const result = await checkPolicy(
    policy,
    { labels: flags.label ?? [], names: flags.name ?? [], tasks },
    printWarning,
  );

  const { findings, probed } = result;
  const summary = `${findings.length > 0 ? counted(findings.length, 'finding') : 'No findings'}. Probed: ${probed.join(', ')}.`;
  if (flags.json) printJson(result);
  else printLines([...findings.flatMap(linesOf), summary]);
  return findings.length > 0 ? 1 : 0;
}

function linesOf({ kind, subject, message, attempts }: Finding): string[] {
  const proof = attempts.flatMap((record, i) => {
    const skips = i > 0 && record.attempt > attempts[i - 1]!.attempt + 1;
    return [...(skips ? ['  …'] : []), `  ${headOf(record)}`];
  });
  return [`${kind}: ${subject}: ${message}`, ...proof, ''];
}
