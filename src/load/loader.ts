// oxlint-disable no-restricted-imports
import { createJiti, type Jiti } from 'jiti';
import { PLUGINS } from './bundled.ts';

/**
 * Loads users' modules from a folder. One that Node cannot load by itself, such as TypeScript, gets the
 * allot and zod that are running. So it works with nothing installed, and from a bundled program.
 */
export async function createLoader(folder: string): Promise<Jiti> {
  const provided = Object.entries({
    allot: import('allot'),
    'allot/node': import('allot/node'),
    'allot/testing': import('allot/testing'),
    ...Object.fromEntries(
      Object.entries(PLUGINS).map(([name, load]) => [`allot/plugins/${name}`, load()]),
    ),
    zod: import('zod'),
    'zod/mini': import('zod/mini'),
    'zod/v3': import('zod/v3'),
    'zod/v4': import('zod/v4'),
    'zod/v4/core': import('zod/v4/core'),
  }).map(async ([name, module]): Promise<[string, unknown]> => [name, await module]);
  const virtualModules = Object.fromEntries(await Promise.all(provided));
  return createJiti(`${folder}/`, { virtualModules });
}
