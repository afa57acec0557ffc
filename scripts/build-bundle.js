// Joins the compiled modules into a few files for Node, which would take longer to load several
// hundred than most commands take to run. Browsers' bundlers get the plain modules.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'rolldown';

/** What every command needs. Other packages are loaded from node_modules, when they are used. */
const INLINED = [
  '@assemblyscript/loader',
  'commander',
  'fastest-levenshtein',
  'js-yaml',
  'tapable',
  'yaml',
  'zod',
];

const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const EXTERNAL = Object.keys({ ...dependencies, ...peerDependencies }).filter(
  (name) => !INLINED.includes(name),
);

/** What nearly every command loads goes in one file. */
const CORE =
  /node_modules\/(?!commander)|src\/(lib|model|cluster|scheduler|host|simulation)\/|src\/plugin\/(?!delivery)|src\/load\/(config|define-config|files|modules|plugins)|src\/cli\/(policy|print|text\/(attempts|words))/;

const plugins = readdirSync('dist/plugins').filter((file) => file.endsWith('.js'));
const entries = [
  ...['index', 'node', 'testing', 'bullmq', 'cli/main'].map((name) => `src/${name}.js`),
  ...plugins.map((file) => `plugins/${file}`),
];

await build({
  input: Object.fromEntries(entries.map((file) => [file.replace(/\.js$/, ''), `dist/${file}`])),
  platform: 'node',
  external: (id) => EXTERNAL.some((name) => id === name || id.startsWith(`${name}/`)),
  resolve: {
    alias: { 'allot/node': resolve('dist/src/node.js'), allot: resolve('dist/src/index.js') },
    // For Node, yaml is CommonJS, from which nothing unused can be dropped.
    conditionNames: ['import', 'default'],
  },
  treeshake: { moduleSideEffects: false },
  // Chunks lie as deep as the modules in them did, so that paths from `import.meta.url` hold.
  output: {
    dir: 'dist/node',
    cleanDir: true,
    comments: false,
    codeSplitting: { groups: [{ name: 'core', test: CORE }] },
    chunkFileNames: 'src/chunks/[name]-[hash].js',
  },
});

const licenses = INLINED.map((name) => {
  const folder = `node_modules/${name}`;
  const file = readdirSync(folder).find((one) => one.startsWith('LICENSE'));
  // A package with no file of its own states its licence only by name.
  const text = file
    ? readFileSync(`${folder}/${file}`, 'utf8')
    : JSON.parse(readFileSync(`${folder}/package.json`, 'utf8')).license;
  return `${name}\n\n${text}`;
});
writeFileSync('dist/node/THIRD-PARTY-LICENSES.txt', licenses.join('\n\n'));
