// oxlint-disable no-restricted-imports
import { realpathSync } from 'node:fs';
import { createJiti } from 'jiti';
import { PLUGINS } from './bundled.ts';
import { reloadEdited, sourcesOf } from './edits.ts';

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

/** Loads users' modules from a folder. */
export interface Loader {
  /** The URL of a path or a package, if there is one. */
  resolve(name: string): string | undefined;
  /** A module's default export, as its files are now. */
  importDefault(path: string): Promise<unknown>;
}

/**
 * A module that Node cannot load by itself, such as TypeScript, gets the allot and zod that are running.
 * So it works with nothing installed, and from a bundled program.
 */
export async function createLoader(folder: string): Promise<Loader> {
  const virtualModules: Record<string, unknown> = {
    allot: await import('allot'),
    zod: await import('zod'),
  };
  const load = async (name: string): Promise<object> => ({
    ...(await ON_DEMAND[name]!()),
    __esModule: true,
  });
  // jiti awaits what a module imports, so it takes a promise, which the getter makes only then.
  for (const name of Object.keys(ON_DEMAND))
    Object.defineProperty(virtualModules, name, { get: () => load(name), configurable: true });
  const jiti = createJiti(`${folder}/`, { virtualModules });

  return {
    resolve: (name) => jiti.esmResolve(name, { try: true }),
    async importDefault(path) {
      const files = sourcesOf(realpathSync(path), jiti);
      // `require` cannot await, so what the files name is loaded beforehand.
      for (const name of new Set(files.flatMap(({ specifiers }) => specifiers)))
        if (Object.hasOwn(ON_DEMAND, name))
          Object.defineProperty(virtualModules, name, { value: await load(name) });
      await reloadEdited(files, jiti);
      return jiti.import(files.at(-1)!.path, { default: true });
    },
  };
}
