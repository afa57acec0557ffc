import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { suggest } from '../lib/suggest.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import { checkFile } from './files.ts';
import type { Loader } from './loader.ts';

/** The loader is slow to load, so only users' own modules pay for it. */
export async function loaderIn(folder: string): Promise<Loader> {
  return (await import('./loader.ts')).createLoader(folder);
}

/** The default export of a TypeScript or JavaScript file. */
export async function importDefault(loader: Loader, path: string, file: string): Promise<unknown> {
  checkFile(path);
  try {
    return await loader.importDefault(path);
  } catch (error) {
    const trace = error instanceof Error ? `${error.message}${error.stack}` : '';
    const line = Number(trace.split(`${path}:`)[1]?.match(/^\d+/)?.[0]) || undefined;
    throw invalid(messageOf(error).split('\n')[0]!.trim(), { file, line });
  }
}

export function isPath(name: string): boolean {
  return /^[./]|\.[cm]?[jt]s$/.test(name);
}

/** The default export of a path or a package, resolved from `folder`. `bundled` are the names to suggest. */
export async function importModule(
  name: string,
  folder: string,
  kind: 'plugin' | 'executor',
  bundled: readonly string[],
): Promise<unknown> {
  const loader = await loaderIn(folder);
  const url = loader.resolve(isPath(name) ? resolve(folder, name) : name);
  if (url?.startsWith('file:')) return importDefault(loader, fileURLToPath(url), name);
  const problem = isPath(name)
    ? `there is no ${kind} file ${resolve(folder, name)}.`
    : `there is no bundled ${kind} or installed package "${name}". ${suggest(name, bundled)}`;
  throw new AllotError(kind === 'plugin' ? 'unknown-plugin' : 'invalid-input', problem);
}
