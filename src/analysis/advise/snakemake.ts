// Advice as a profile for Snakemake.
import { stringify } from 'yaml';
import { isMap } from '../../model/schema.ts';
import { MB, MINUTE } from '../../model/units.ts';
import { type Advice, hasAmounts, requestsOf } from './advise.ts';
import { comment } from './comments.ts';
import { isInTheWay, type WorkflowProfile } from './workflow-profile.ts';

const headFor = (
  flag: string,
): string => `# Written by allot advise. Save it as FOLDER/config.yaml, and use it with: snakemake ${flag} FOLDER
# A list holds the request of each attempt, and its last amount is the cap.
# Lower requests need retries. A rule's own retries replace those below, so it may not reach its cap.
# Retries count in attempt. Rules are not seen: take out any that branches on its size or attempt.`;

const RULE = /^[\p{L}_][\p{L}\d_]*$/u;

export function snakemakeProfile(all: readonly Advice[], own?: WorkflowProfile): string {
  const advised = all.filter((advice) => hasAmounts(advice) && RULE.test(advice.process));
  const evidence = all.map((advice) => {
    const lines = RULE.test(advice.process) ? advice.evidence : ['it is not the name of a rule'];
    const title = `${advised.includes(advice) ? '' : 'No advice for '}${JSON.stringify(advice.process)}`;
    return [title, ...lines.map((line) => `  ${line}`)]
      .map((line) => comment('#', line))
      .join('\n');
  });
  const retries = advised.reduce(
    (most, advice) => Math.max(most, advice.retries.always, requestsOf(advice).length - 1),
    0,
  );
  const threads = { ...own?.threads };
  const resources = { ...own?.resources };
  for (const { process, cpus, cpusOnRetry = [], memory, time } of advised) {
    if (cpus) threads[process] = byAttempt([cpus, ...cpusOnRetry], 1);
    if (!memory && !time) continue;
    // Snakemake refuses two spellings of one amount.
    const { mem, mem_mib, ...rest } = resources[process] ?? {};
    resources[process] = {
      ...(memory ? { ...rest, mem_mb: byAttempt(memory, MB) } : resources[process]),
      ...(time && { runtime: byAttempt(time, MINUTE) }),
    };
  }
  const sections = [
    own && isInTheWay(own) ? guarded(own) : {},
    { retries: Math.max(retries, own?.retries ?? 0) },
    { 'set-threads': threads },
    { 'set-resources': resources },
  ]
    .filter((one) =>
      Object.values(one).some((value) => !isMap(value) || Object.keys(value).length > 0),
    )
    // Snakemake reads YAML 1.1, in which a bare `on` or `no` is a boolean.
    .map((one) => stringify(one, { version: '1.1', lineWidth: 0 }).trimEnd());
  const flag = own && isInTheWay(own) ? '--workflow-profile' : '--profile';
  return `${[headFor(flag), ...sections, ...evidence].join('\n\n')}\n`;
}

/** What to tell whoever saves the advice, if the workflow's own profile would replace it. */
export function profileWarning(own?: WorkflowProfile): string | undefined {
  if (!own || !isInTheWay(own)) return undefined;
  return `${own.file} would replace this advice, so the advice includes its settings. Use it with --workflow-profile, not --profile.`;
}

/** The settings of the workflow's own profile, and code that Snakemake runs as it reads the advice. */
function guarded({ file, others }: WorkflowProfile): Record<string, unknown> {
  const problem = `${file} would replace allot's advice. Give the advice with --workflow-profile, not --profile.`;
  const check = `if not any(arg.startswith("--workflow-profile") for arg in sys.argv): sys.exit(${JSON.stringify(problem)})`;
  const definitions = [others.__definitions__ ?? [], `import sys\n${check}`].flat();
  return { ...others, __use_yte__: true, __definitions__: definitions };
}

function byAttempt(rungs: readonly number[], unit: number): string | number {
  const amounts = rungs.map((rung) => Math.ceil(rung / unit));
  return rungs.length > 1
    ? `[${amounts.join(', ')}][min(attempt, ${rungs.length}) - 1]`
    : amounts[0]!;
}
