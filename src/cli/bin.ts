#!/usr/bin/env node
// The `allot` command. It loads the parts that scripts/build-bundle.js made, as `require` would, but with
// their bytecode: compiling them is over a third of a short command, and Node 20 has no cache for that.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Script } from 'node:vm';
import { cacheFileOf } from './code-cache.ts';

/** Nearly every command imports these, and many never call them. */
const DEFERRED = ['js-yaml', 'yaml', 'node:child_process'];

const requirePackage = createRequire(import.meta.filename);
const importModule = (id: string): Promise<unknown> => import(id);
const parts = new Map<string, object>();

function load(id: string): unknown {
  if (id.startsWith('./')) return parts.get(id) ?? runPart(id);
  if (!DEFERRED.includes(id)) return requirePackage(id);
  let loaded: object | undefined;
  return new Proxy({}, { get: (_, key) => Reflect.get((loaded ??= requirePackage(id)), key) });
}

function runPart(id: string): object {
  const filename = join(import.meta.dirname, id);
  const cache = cacheFileOf(filename);
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  const exports = {};
  parts.set(id, exports);
  const script = new Script(readFileSync(filename, 'utf8'), { filename, cachedData });
  script.runInThisContext()(exports, load, importModule, filename);
  return exports;
}

load('./start.js');
