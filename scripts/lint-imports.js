// Checks that imports between the folders of src/ point one way, types included, and that no import
// of types alone closes a circle among files.
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative, sep } from 'node:path';

/** Each may import only from those before it. These run in a browser too. */
const PORTABLE = ['lib', 'model', 'cluster', 'formats', 'scheduler', 'plugin', 'host'];
const ORDER = [
  ...PORTABLE,
  ...'simulation executors store history load index.ts serve bullmq workflow conformance analysis report'.split(
    ' ',
  ),
  ...'testing.ts bullmq.ts node.ts cli'.split(' '),
];

/** These load plugins by the names that users write, so that a bundler finds them in the package. */
const LOADERS = ['load/bundled.ts', 'load/loader.ts'];

/** An allocation is a handle on its cluster, and each calls the other. */
const HANDLE = ['cluster/allocation.ts', './cluster.ts'].join();

const source = process.argv[2] ?? 'src';
const folderOf = (path) => relative(source, path).split(sep)[0];

function problemWith(file, name) {
  const own = folderOf(file);
  if (!ORDER.includes(own)) return `${own} has no place in the order of ${import.meta.url}`;
  if (name.startsWith('node:')) return PORTABLE.includes(own) && `${own} must run in a browser`;
  if (/^allot(\/(?!package\.json)|$)/.test(name))
    return !LOADERS.includes(relative(source, file)) && 'src never imports its own package';
  if (!name.startsWith('.')) return false;
  const other = folderOf(join(file, '..', name));
  return (
    !ORDER.slice(0, ORDER.indexOf(own) + 1).includes(other) &&
    `${other} may import ${own}, and not the reverse`
  );
}

function report(file, what) {
  console.error(`${file} imports ${what}.`);
  process.exitCode = 1;
}

const imported = new Map();
const typeImports = [];
for (const path of readdirSync(source, { recursive: true })) {
  if (!path.endsWith('.ts') || path.endsWith('.generated.ts')) continue;
  const file = join(source, path);
  imported.set(file, []);
  for (const [, onlyTypes, name] of readFileSync(file, 'utf8').matchAll(
    /\b(?:(import type [^;]*?)?from |import ?\(?)'([^'\n]+)'/g,
  )) {
    const problem = problemWith(file, name);
    if (problem) report(file, `${name}, but ${problem}`);
    if (!name.startsWith('.') || [path, name].join() === HANDLE) continue;
    imported.get(file).push(join(file, '..', name));
    if (onlyTypes) typeImports.push([file, join(file, '..', name)]);
  }
}

/** The files from `from` to `to`, by way of their imports. */
function routeOf(from, to, seen = new Set()) {
  if (from === to) return [to];
  if (seen.size === seen.add(from).size) return undefined;
  for (const next of imported.get(from) ?? []) {
    const rest = routeOf(next, to, seen);
    if (rest) return [from, ...rest];
  }
  return undefined;
}

for (const [file, other] of typeImports) {
  const route = routeOf(other, file);
  if (route) report(file, `only types from ${other}, which closes a circle: ${route.join(' → ')}`);
}
