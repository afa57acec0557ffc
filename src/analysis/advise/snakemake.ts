// Advice as a profile for Snakemake.
import { MB, MINUTE } from '../../model/units.ts';
import { type Advice, hasAmounts, requestsOf } from './advise.ts';
import { comment } from './comments.ts';

const HEAD = `# Written by allot advise. Save it as FOLDER/config.yaml, and use it with: snakemake --profile FOLDER
# A list holds the request of each attempt, and its last amount is the cap.
# Lower requests need retries. A rule's own retries replace those below, so it may not reach its cap.`;

const RULE = /^[\p{L}_][\p{L}\d_]*$/u;

export function snakemakeProfile(all: readonly Advice[]): string {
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
  // A bare name such as `on` or `no` would be read as a boolean.
  const threads = advised.flatMap(({ process, cpus, cpusOnRetry = [] }) =>
    cpus ? `  "${process}": ${byAttempt([cpus, ...cpusOnRetry], 1)}` : [],
  );
  const resources = advised.flatMap(({ process, memory, time }) => {
    const lines = [
      memory && `    mem_mb: ${byAttempt(memory, MB)}`,
      time && `    runtime: ${byAttempt(time, MINUTE)}`,
    ].filter((line) => line !== undefined);
    return lines.length > 0 ? [`  "${process}":`, ...lines] : [];
  });
  const section = (key: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? [[`${key}:`, ...lines].join('\n')] : [];
  const settings = [...section('set-threads', threads), ...section('set-resources', resources)];
  return `${[HEAD, `retries: ${retries}`, ...settings, ...evidence].join('\n\n')}\n`;
}

function byAttempt(rungs: readonly number[], unit: number): string {
  const list = rungs.map((rung) => Math.ceil(rung / unit)).join(', ');
  return rungs.length > 1 ? `"[${list}][min(attempt, ${rungs.length}) - 1]"` : list;
}
