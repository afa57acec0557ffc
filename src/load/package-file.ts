import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** A file of the installed package, for another program to read. A bundled program has none. */
export function packageFile(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve('allot/package.json')), path);
}
