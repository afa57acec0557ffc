// Lists the processes of nf-core whose scripts do not read `task.cpus`, from clones of its repositories:
//   node scripts/write-nf-core-cpus.js CLONE[@REF]...
// The committed list is from nf-core/modules of August 2026, and from rnaseq (3.12.0, 3.18.0, 3.24.0), sarek (3.0.1,
// 3.5.1, 3.9.0), chipseq (2.0.0, 2.1.0), methylseq (2.6.0, 4.1.0) and nanoseq (3.1.0).
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';

const READS = /\bcpus\b/;
const withoutComments = (text) => text.replace(/^\s*\/\/.*$/gm, '');

/** The text of each file of Nextflow's, of its configs and of its templates, by path. */
function filesIn(clone, ref) {
  const git = (args, input) =>
    execFileSync('git', ['-C', clone, ...args], { input, maxBuffer: 2 ** 30, encoding: 'latin1' });
  const paths = git(['ls-tree', '-r', '--name-only', ref])
    .split('\n')
    .filter((path) => /\.(nf|config)$|\/templates\//.test(path) && !/(^|\/)tests?\//.test(path));
  const blobs = git(['cat-file', '--batch'], paths.map((path) => `${ref}:${path}\n`).join(''));
  const texts = blobs.split(/^[0-9a-f]{40} blob \d+\n/m).slice(1);
  if (texts.length !== paths.length) throw new Error(`${clone} lacks some files of ${ref}.`);
  return new Map(paths.map((path, i) => [path, withoutComments(texts[i])]));
}

/** Whether each process reads its cpus: in its own text, in a template, or through a config's `ext`. */
function verdictsOn(files) {
  const all = [...files];
  const verdicts = [];
  for (const [path, text] of all.filter(([path]) => path.endsWith('.nf'))) {
    const folder = path.replace(/[^/]*$/, 'templates/');
    for (const [, name, body] of text.matchAll(
      /^process (\w+) *\{$(.*?)(?=^process |$(?![^]))/gms,
    )) {
      const templates = /\btemplate\b/.test(body)
        ? all.filter(([one]) => one.startsWith(folder))
        : [];
      const texts = [body.replace(/^\s*cpus .*$/m, ''), ...templates.map(([, one]) => one)];
      const isSingle = /label ['"]process_single/.test(body);
      verdicts.push({ name, isSingle, reads: texts.some((one) => READS.test(one)) });
    }
  }
  const aliases = all.flatMap(([, text]) => [...text.matchAll(/\b(\w+) +as +([A-Z]\w+)/g)]);
  const aliased = aliases.flatMap(([, name, alias]) =>
    verdicts.filter((one) => one.name === name).map((one) => ({ ...one, name: alias, of: name })),
  );
  const selectors = all
    .filter(([path]) => path.endsWith('.config'))
    .flatMap(([, text]) => text.split('withName').slice(1))
    .filter((block) => /task\.cpus/.test(block))
    .map((block) => /^\s*:\s*['"]?([^'"\s{]+)/.exec(block)[1]);
  const patterns = selectors.flatMap((one) => one.split('|')).map((one) => one.split(':').at(-1));
  const isSelected = (name = '') =>
    patterns.some((one) => new RegExp(`^${one.replace(/[()]/g, '')}$`).test(name));
  return [...verdicts, ...aliased].map((one) => ({
    ...one,
    reads: one.reads || isSelected(one.name) || isSelected(one.of),
  }));
}

const verdicts = process.argv.slice(2).flatMap((given) => {
  const [clone, ref = 'HEAD'] = given.split('@');
  return verdictsOn(filesIn(clone, ref));
});
// A name counts only if no version of it reads its cpus. One that always has a single cpu is of no interest.
const reading = new Set(verdicts.filter(({ reads }) => reads).map(({ name }) => name));
const names = new Set(
  verdicts.flatMap(({ name, isSingle }) => (isSingle || reading.has(name) ? [] : name)),
);
const lines = [...names]
  .sort()
  .join(' ')
  .replace(/(.{1,118})(?: |$)/g, '  $1\n');
writeFileSync(
  new URL('../src/analysis/replay/nf-core-cpus.ts', import.meta.url),
  `// Written by scripts/write-nf-core-cpus.js.

/** The processes of nf-core's modules and pipelines whose scripts do not read their cpus. */
export const NOT_READING_CPUS: string = \`
${lines}\`;
`,
);
