// Which of a user's modules have been edited since this process loaded them.
import { readFileSync, statSync } from 'node:fs';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { Jiti } from 'jiti';

export interface SourceFile {
  readonly path: string;
  readonly text: string;
  /** What it imports, as written. */
  readonly specifiers: readonly string[];
  /** The paths of those that are the user's own files. */
  readonly imports: readonly string[];
}

const IMPORT = /\b(?:from|import|require)\s*\(?\s*(['"`])([^'"`\n]+)\1/g;
const COMMENT_LINE = /^[ \t]*(\/\/|\*).*/gm;
const MODULE = /\.([cm]?[jt]sx?|json)$/;

/** The text that each file was loaded with. A later `generation` has replaced an earlier module. */
const loaded = new Map<string, { text?: string; generation: number }>();
let generations = 0;

/** A module and the user's files that it imports, however indirectly. Each comes after those that it imports. */
export function sourcesOf(entry: string, loader: Jiti): SourceFile[] {
  const files: SourceFile[] = [];
  const seen = new Set<string>();
  const visit = (path: string): void => {
    if (seen.has(path)) return;
    seen.add(path);
    const text = readFileSync(path, 'utf8');
    const code = text.replace(COMMENT_LINE, '');
    const specifiers = Array.from(code.matchAll(IMPORT), (match) => match[2]!);
    const parentURL = pathToFileURL(path).href;
    const imports = specifiers
      .filter((specifier) => /^[./#]/.test(specifier))
      .flatMap((specifier) => loader.esmResolve(specifier, { parentURL, try: true }) ?? [])
      .filter((url) => url.startsWith('file:') && MODULE.test(url))
      .map((url) => fileURLToPath(url))
      .filter((file) => statSync(file).isFile());
    imports.forEach(visit);
    files.push({ path, text, specifiers, imports });
  };
  visit(entry);
  return files;
}

/**
 * Replaces the modules that were edited, and those that import them. The others stay as they are, so a
 * plugin whose files did not change is still the same plugin.
 */
export async function reloadEdited(files: readonly SourceFile[], loader: Jiti): Promise<void> {
  for (const { path, text } of files)
    if (!loaded.has(path)) loaded.set(path, { text, generation: 0 });
  const outdated = outdatedAmong(files);
  const generation = ++generations;
  for (const { path } of outdated) {
    delete loader.cache[path];
    // If loading fails, the file stays outdated, whatever its next text.
    loaded.set(path, { generation });
  }
  for (const { path, text } of outdated) {
    // Node never forgets JavaScript that it has imported, so jiti compiles it, and later finds it in its cache.
    if (/\.[cm]?js$/.test(path) && !loader.cache[path])
      await loader.evalModule(text, { filename: path, async: true, forceTranspile: true });
    loaded.set(path, { text, generation });
  }
}

function outdatedAmong(files: readonly SourceFile[]): SourceFile[] {
  const outdated = new Set<string>();
  const isOutdated = ({ path, text, imports }: SourceFile): boolean => {
    const own = loaded.get(path)!;
    const isNewer = (other: string): boolean =>
      outdated.has(other) || loaded.get(other)!.generation > own.generation;
    return own.text !== text || imports.some(isNewer);
  };
  // Imports may run in a circle, so one pass is not always enough.
  for (let before = -1; before < outdated.size;) {
    before = outdated.size;
    for (const file of files) if (isOutdated(file)) outdated.add(file.path);
  }
  return files.filter(({ path }) => outdated.has(path));
}
