// `npm run bench` runs every section, and `npm run bench -- host` one. docs/benchmarks.md has the method.
import { cpus, totalmem } from 'node:os';

const SECTIONS = [
  'matcher',
  'packing',
  'host',
  'queue',
  'runs',
  'start',
  'check',
  'serve',
  'nextflow',
  'kubernetes',
  'sizing',
  'histories',
];
const chosen = process.argv.length > 2 ? process.argv.slice(2) : SECTIONS;
const unknown = chosen.find((name) => !SECTIONS.includes(name));
if (unknown)
  throw new Error(`There is no section "${unknown}". Choose from ${SECTIONS.join(', ')}.`);

const memory = `${Math.round(totalmem() / 2 ** 30)} GB`;
console.log(`${cpus().length} × ${cpus()[0].model}, ${memory}, Node ${process.version}`);
for (const name of chosen) await (await import(`./${name}/main.js`)).default();
