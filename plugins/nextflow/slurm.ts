// The directives that bear on a job when allot itself submits it to Slurm.
import type { Attempt, Patch } from 'allot';
import type { Chosen, Directives } from './directives.ts';
import { metered } from './groovy/limits.ts';
import { ConfigError } from './groovy/problems.ts';
import { isTrue, show, type Value } from './groovy/values.ts';

/** A word of an `#SBATCH` line, which may have quoted parts; or a comment. */
const WORD = /#.*|(?:"[^"]*"|'[^']*'|\\.|[^\s\\])+/g;

/** Adds `clusterOptions` and `beforeScript` to a patch. Those of the task itself come after them. */
export function withSlurmOptions(
  patch: Patch,
  directives: Directives,
  { executorOptions }: Attempt,
  warn: (message: string) => void,
): Patch {
  if (patch.reject) return patch;
  const read = (name: string): Chosen<Value> | undefined => {
    const chosen = metered(() => directives.raw(name));
    return chosen && isTrue(chosen.value) ? chosen : undefined;
  };
  /** For what is not applied in any case. An error in the job's own set-up or flags stops it. */
  const tryTo = <Result>(name: string, evaluate: () => Result): Result | undefined => {
    try {
      return evaluate();
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      warn(`${name} is not applied, since it cannot be evaluated: ${error.message}`);
      return undefined;
    }
  };
  const container = tryTo('container', () => read('container'));
  if (container)
    warn(`the container at ${container.reason} is not applied. Start it in the task's command.`);

  const executor = show(tryTo('executor', () => metered(() => directives.executor())) || 'slurm');
  const isForSlurm = ['slurm', 'local'].includes(executor);
  const foreign = !isForSlurm && tryTo('clusterOptions', () => read('clusterOptions'));
  if (foreign)
    warn(
      `the clusterOptions at ${foreign.reason} are not applied, since they are for ${executor}.`,
    );
  const options = isForSlurm ? read('clusterOptions') : undefined;
  const script = read('beforeScript');
  if (!options && !script) return patch;

  const flags = flagsIn([options?.value ?? []].flat().map(show).join('\n'));
  const partitionIn = (flag: string): string | undefined =>
    /^(?:-p|--partition=)(.+)/.exec(flag)?.[1];
  const queue = flags.map(partitionIn).findLast(Boolean);
  const own: { args?: string[]; before?: string } = executorOptions?.slurm ?? {};
  const slurm = {
    ...(options && { args: [flags.filter((flag) => !partitionIn(flag)), own.args ?? []].flat() }),
    ...(script && { before: [show(script.value), own.before ?? []].flat().join('\n') }),
  };
  const reason = {
    ...(patch.reason as Record<string, string>),
    ...(options && { 'executorOptions.slurm.args': options.reason! }),
    ...(queue && { queue: options!.reason! }),
    ...(script && { 'executorOptions.slurm.before': script.reason! }),
  };
  return { ...patch, queue: queue ?? patch.queue, executorOptions: { slurm }, reason };
}

/** Each flag with its value: `-A lab --qos high` is `-Alab` and `--qos=high`. */
function flagsIn(text: string): string[] {
  const flags: string[] = [];
  for (const written of text.match(WORD) ?? []) {
    if (written.startsWith('#')) continue;
    const word = written.replace(/"([^"]*)"|'([^']*)'|\\(.)/g, '$1$2$3');
    const last = flags.at(-1) ?? '';
    if (word.startsWith('-') || !/^(-\w|--[\w-]+)$/.test(last)) flags.push(word);
    else flags.push(`${flags.pop()}${last.startsWith('--') ? '=' : ''}${word}`);
  }
  return flags.filter(Boolean);
}
