// Checks that imports between the folders of src/ point one way, types included. So there is no cycle.
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative, sep } from 'node:path';

/** Each may import only from those before it. These run in a browser too. */
const PORTABLE = ['lib', 'model', 'cluster', 'formats', 'scheduler', 'plugin', 'host'];
const ORDER = [
  ...PORTABLE,
  ...'simulation executors history load index.ts serve bullmq workflow conformance analysis report'.split(
    ' ',
  ),
  ...'testing.ts bullmq.ts node.ts cli'.split(' '),
];

/** These load plugins by the names that users write, so that a bundler finds them in the package. */
const LOADERS = ['load/bundled.ts', 'load/loader.ts'];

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

for (const path of readdirSync(source, { recursive: true })) {
  if (!path.endsWith('.ts') || path.endsWith('.generated.ts')) continue;
  const file = join(source, path);
  for (const [, name] of readFileSync(file, 'utf8').matchAll(
    /\b(?:from |import ?\(?)'([^'\n]+)'/g,
  )) {
    const problem = problemWith(file, name);
    if (!problem) continue;
    console.error(`${file} imports ${name}, but ${problem}.`);
    process.exitCode = 1;
  }
}
