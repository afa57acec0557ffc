// Java's File and Path. A config may ask whether a file is there, and never what it holds.
import { type Stats, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { spend } from './limits.ts';
import { Problem, unsupported } from './problems.ts';
import { Closure, show, type Value, View } from './values.ts';

const STEPS_PER_LOOK = 20;

function statsOf(path: string): Stats | undefined {
  spend(STEPS_PER_LOOK);
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

export function resolved(path: string, other: Value): View {
  return pathFrom(isAbsolute(show(other)) ? other : join(path, show(other)));
}

const METHODS: Readonly<Record<string, (path: string, other: Value) => Value>> = {
  exists: (path) => statsOf(path) !== undefined,
  isFile: (path) => statsOf(path)?.isFile() ?? false,
  isDirectory: (path) => statsOf(path)?.isDirectory() ?? false,
  resolve: resolved,
  resolveSibling: (path, other) => resolved(dirname(path), other),
  toFile: (path) => pathFrom(path),
  toPath: (path) => pathFrom(path),
  normalize: (path) => pathFrom(join(path)),
  toAbsolutePath: (path) => pathFrom(resolve(path)),
  toUriString: (path) => resolve(path),
  getAbsolutePath: (path) => resolve(path),
  getPath: (path) => path,
  getName: (path) => basename(path),
  getFileName: (path) => basename(path),
  getParent: (path) => pathFrom(dirname(path)),
  getParentFile: (path) => pathFrom(dirname(path)),
};

/** Undefined for a name that is no method of a path. */
export function callOnPath(path: string, name: string, other: Value = null): Value | undefined {
  return Object.hasOwn(METHODS, name) ? METHODS[name]!(path, other) : undefined;
}

export function pathFrom(...parts: Value[]): View {
  if (parts.includes(null)) throw new Problem('a path cannot be null.', 'NullPointerException');
  const path = parts.map(show).join('/');
  const get = (key: string): Value => {
    if (Object.hasOwn(METHODS, key)) return new Closure((other) => callOnPath(path, key, other)!);
    const property = callOnPath(path, `get${key.charAt(0).toUpperCase()}${key.slice(1)}`);
    if (property === undefined) throw unsupported(`.${key} of the class File`);
    return property;
  };
  return Object.assign(new View('a path', get), { text: path });
}
