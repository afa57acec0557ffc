// The two decisions: what an attempt gets, and what follows its failure.
import { AllotError, type Decision, MB, type Patch, type Resources } from 'allot';
import { type Amount, AMOUNTS } from './amounts.ts';
import type { Config } from './config.ts';
import { Directives, InvalidValue } from './directives.ts';
import type { Situation } from './task.ts';
import { metered } from './groovy/limits.ts';
import { ConfigError } from './groovy/problems.ts';

/** Answers a hook. What the user did not supply is told apart from a mistake in the config. */
export function answer<Result>(
  directives: Directives,
  decide: (directives: Directives) => Result,
  warn: (message: string) => void,
): Result {
  try {
    const result = decide(directives);
    for (const [name, remedy] of directives.lacking)
      warn(`the config reads ${name}, which is taken as null. ${remedy}`);
    return result;
  } catch (error) {
    if (!(error instanceof ConfigError && error.isMissing)) throw error;
    throw new AllotError('missing-input', error.problem, { file: error.file, line: error.line });
  }
}

/** The amounts that `resourceLimits` can lower, as the config gives them to an attempt. */
export function resourcesOf(config: Config, situation: Situation): Resources {
  const directives = new Directives(config, situation);
  const names = Object.keys(AMOUNTS) as Amount[];
  return metered(() =>
    Object.fromEntries(names.map((name) => [name, directives.amount(name).value])),
  );
}

/** What the config gives an attempt, each number with its file and line. */
export function patchOf(directives: Directives): Patch {
  const { situation } = directives;
  try {
    const request = metered(() => ({
      cpus: directives.amount('cpus'),
      memory: directives.amount('memory'),
      disk: directives.amount('disk'),
      time: directives.amount('time'),
      accelerator: directives.accelerator(),
      queue: directives.queue(),
    }));
    const { cpus, memory, disk, time, accelerator, queue } = request;
    const reasons = Object.entries(request).flatMap(([name, { reason }]) =>
      reason ? [[name, reason]] : [],
    );
    return {
      resources: {
        cpus: cpus.value,
        memory: sizeOf(memory.value),
        disk: sizeOf(disk.value),
        time: time.value,
        accelerator: accelerator.value ?? (situation.resources.accelerator && 0),
      },
      queue: queue.value,
      reason: Object.fromEntries(reasons) as Record<string, string>,
    };
  } catch (error) {
    if (!(error instanceof InvalidValue) || error.isMissing) throw error;
    // Nextflow neither retries nor ignores a task that cannot be asked for.
    const { value } = metered(() => directives.errorStrategy());
    return { reject: error.message, action: value === 'finish' ? value : 'terminate' };
  }
}

/** The host takes a small bare number for a slip, but this one had a unit. */
function sizeOf(bytes?: number): number | string | undefined {
  return bytes !== undefined && bytes < MB ? `${bytes} B` : bytes;
}

export function decisionOf(directives: Directives): Decision {
  const { number, errors = number } = directives.situation;
  return metered((): Decision => {
    const { value: action, reason = 'the config has no errorStrategy' } =
      directives.errorStrategy();
    if (action !== 'retry') return { action, reason };

    const [retries, most] = [directives.maxRetries(), directives.maxErrors()];
    const refusal = (name: string, limit: typeof retries): Decision => ({
      action: 'terminate',
      reason: `${reason} asks for a retry, but ${name} is ${limit.value} ${limit.reason ? `at ${limit.reason}` : 'by default'}`,
    });
    if (number > retries.value) return refusal('maxRetries', retries);
    if (most.value !== -1 && errors >= most.value) return refusal('maxErrors', most);
    const delay = Math.max(0, Math.round(directives.slept));
    return { action, delay, reason: `${reason}, retry ${number} of ${retries.value}` };
  });
}
