import { readdirSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Jiti } from 'jiti';
import { suggest } from '../lib/suggest.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';

export const BUNDLED_PLUGINS: readonly string[] = readdirSync(
  new URL('../../plugins', import.meta.url),
).flatMap((file) => /^([\w-]+)\.[jt]s$/.exec(file)?.[1] ?? []);

/** A user's file gets this copy of allot and zod, so it works in a folder with nothing installed. */
const PROVIDED = [
  'allot/node',
  'allot/testing',
  ...BUNDLED_PLUGINS.map((name) => `allot/plugins/${name}`),
  'allot',
];

/** jiti is slow to load, so only users' own modules pay for it. */
export async function loaderIn(folder: string): Promise<Jiti> {
  const { createJiti } = await import('jiti');
  const pathOf = (name: string): string => fileURLToPath(import.meta.resolve(name));
  // An alias replaces a prefix, so zod's is its folder, under which `zod/v4` is found too.
  const alias = {
    ...Object.fromEntries(PROVIDED.map((name) => [name, pathOf(name)])),
    zod: dirname(pathOf('zod')),
  };
  return createJiti(`${folder}/`, { alias });
}

/** The default export of a TypeScript or JavaScript file. */
export async function importDefault(loader: Jiti, path: string, file: string): Promise<unknown> {
  try {
    return await loader.import(path, { default: true });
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
  const url = loader.esmResolve(isPath(name) ? resolve(folder, name) : name, { try: true });
  if (url?.startsWith('file:')) return importDefault(loader, fileURLToPath(url), name);
  const problem = isPath(name)
    ? `there is no ${kind} file ${resolve(folder, name)}.`
    : `there is no bundled ${kind} or installed package "${name}". ${suggest(name, bundled)}`;
  throw new AllotError(kind === 'plugin' ? 'unknown-plugin' : 'invalid-input', problem);
}
