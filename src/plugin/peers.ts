import { messageOf } from '../model/errors.ts';

/**
 * Loads a plugin's optional peers, as in `importPeers(() => import('pg'), 'pg')`. If one is missing,
 * the error gives the command that installs `packages`.
 */
export async function importPeers<T>(load: () => Promise<T>, ...packages: string[]): Promise<T> {
  try {
    return await load();
  } catch (error) {
    if (!/Cannot find (package|module)/.test(messageOf(error))) throw error;
    const fix = `npm install ${packages.join(' ')}`;
    throw new Error(`a package that it needs is not installed. Run: ${fix}`, { cause: error });
  }
}
