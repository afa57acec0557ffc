// From the ways in which a user names an executor to the executor.
import { resolve } from 'node:path';
import { isExecutor, type NamedExecutor } from '../executors/define.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import { secretsInJson } from '../model/secret-rules.ts';
import { hideSecrets } from '../model/secrets.ts';
import { BUNDLED_EXECUTORS, EXECUTORS } from './bundled.ts';
import type { Config } from './define-config.ts';
import { importModule, isPath } from './modules.ts';

/** A bundled name, a path or a package, with its options. */
export interface ExecutorSource {
  readonly name: string;
  readonly options?: unknown;
}

/** The keys of a config that choose an executor and set it up. */
export type ExecutorChoice = Pick<Config, 'executor' | 'slurm'>;

/** What runs on this machine, and is the default. */
export const LOCAL = 'local';

export function isBundled(name: string): boolean {
  return BUNDLED_EXECUTORS.includes(name);
}

/** With a path made absolute, so that it names the same file from any folder. */
export function sourceOf(given: string | ExecutorSource, folder = '.'): ExecutorSource {
  const source = typeof given === 'string' ? { name: given } : given;
  if (typeof source.name !== 'string' || typeof given === 'function')
    throw invalid('must be an executor, its name, or { name, options }. Call a factory first.', {
      path: ['executor'],
    });
  return isPath(source.name) ? { ...source, name: resolve(folder, source.name) } : source;
}

export async function loadExecutor({
  executor = LOCAL,
  slurm,
}: ExecutorChoice): Promise<NamedExecutor> {
  if (isExecutor(executor)) return executor;
  const { name, options: given } = sourceOf(executor);
  const options = name === 'slurm' ? { ...slurm, ...(given as object) } : given;
  hideSecrets(secretsInJson(options));
  const exported = isBundled(name)
    ? await EXECUTORS[name]!()
    : await importModule(name, process.cwd(), 'executor', BUNDLED_EXECUTORS);
  try {
    const made: unknown = typeof exported === 'function' ? exported(options) : exported;
    if (isExecutor(made)) return made;
  } catch (error) {
    throw error instanceof AllotError ? error : invalid(messageOf(error), { file: name });
  }
  throw invalid(
    'must have an executor as its default export: export default defineExecutor({ … }).',
    {
      file: name,
    },
  );
}
