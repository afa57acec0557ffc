// oxlint-disable no-restricted-imports
import { createJiti, type Jiti } from 'jiti';
import { PLUGINS } from './bundled.ts';

/** What few modules import, and takes long to load. */
const ON_DEMAND: Readonly<Record<string, () => Promise<object>>> = {
  'allot/node': () => import('allot/node'),
  'allot/testing': () => import('allot/testing'),
  ...Object.fromEntries(
    Object.entries(PLUGINS).map(([name, load]) => [`allot/plugins/${name}`, load]),
  ),
  'zod/mini': () => import('zod/mini'),
  'zod/v3': () => import('zod/v3'),
  'zod/v4': () => import('zod/v4'),
  'zod/v4/core': () => import('zod/v4/core'),
};

/**
 * Loads users' modules from a folder. One that Node cannot load by itself, such as TypeScript, gets the
 * allot and zod that are running. So it works with nothing installed, and from a bundled program.
 */
export async function createLoader(folder: string): Promise<Jiti> {
  const virtualModules: Record<string, unknown> = {
    allot: await import('allot'),
    zod: await import('zod'),
  };
  for (const [name, load] of Object.entries(ON_DEMAND)) {
    // jiti awaits what a module imports, so it takes a promise, which the getter makes only then.
    const get = async (): Promise<object> => ({ ...(await load()), __esModule: true });
    Object.defineProperty(virtualModules, name, { get });
  }
  return createJiti(`${folder}/`, { virtualModules });
}
