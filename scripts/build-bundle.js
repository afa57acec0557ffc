// Joins the compiled modules into a few files, since Node takes longer to load several hundred than
// most commands take to run. It does so twice: for the library, and for the command.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'rolldown';
import { cacheFileOf } from '../dist/src/cli/code-cache.js';
import { BUNDLED_PLUGINS } from '../dist/src/load/bundled.js';

const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const PEERS = Object.keys(peerDependencies);
const PACKAGES = [...Object.keys(dependencies), ...PEERS];
const isOneOf = (names) => (id) => names.some((name) => `${id}/`.startsWith(`${name}/`));

const alias = {
  'allot/node': resolve('dist/src/node.js'),
  'allot/testing': resolve('dist/src/testing.js'),
  'allot/plugins': resolve('dist/plugins'),
  allot: resolve('dist/src/index.js'),
};

/** A user's bundler fails on the import of a package that is not installed, unless that is in a `try`. */
const optionalPeers = {
  name: 'optional-peers',
  renderChunk: (code) =>
    code.replace(/\bimport\("([^"]+)"\)/g, (call, id) =>
      PEERS.includes(id)
        ? `(async () => { try { return await ${call}; } catch (error) { throw error; } })()`
        : call,
    ),
};

await build({
  input: {
    ...Object.fromEntries(
      ['index', 'node', 'testing', 'bullmq'].map((name) => [name, `dist/src/${name}.js`]),
    ),
    ...Object.fromEntries(
      BUNDLED_PLUGINS.map((name) => [`plugins/${name}`, `dist/plugins/${name}.js`]),
    ),
    // The command turns to these two.
    library: 'dist/src/cli/library.js',
    loader: 'dist/src/load/loader.js',
  },
  platform: 'neutral',
  external: (id) => id.startsWith('node:') || isOneOf(PACKAGES)(id),
  resolve: { alias },
  treeshake: { moduleSideEffects: false },
  plugins: [optionalPeers],
  output: {
    dir: 'dist/lib',
    cleanDir: true,
    comments: false,
    chunkFileNames: 'chunks/[name]-[hash].js',
    paths: { tinyglobby: '#tinyglobby' },
  },
});

// As a module it needs `import.meta.url` to load, which a program that is bundled as CommonJS lacks.
writeFileSync('dist/lib/tinyglobby.cjs', "module.exports = require('tinyglobby');\n");

/** What every command needs. The command loads other packages from node_modules, when it uses them. */
const INLINED = ['@assemblyscript/loader', 'commander', 'fastest-levenshtein', 'tapable', 'zod'];

const toLibrary = {
  name: 'to-library',
  resolveId(id, importer) {
    // A plugin may have a file of the same name.
    if (!/[\\/]src[\\/](cli|load)[\\/]\w+\.js$/.test(importer)) return undefined;
    const [, entry] = /^\.\/(library|loader)\.js$/.exec(id) ?? [];
    return entry && { id: `../lib/${entry}.js`, external: true };
  },
};

/** Each part is a function, which src/cli/bin.ts calls. Cached bytecode cannot `import()` by itself. */
const asFunctions = {
  name: 'as-functions',
  generateBundle(_, parts) {
    for (const part of Object.values(parts)) {
      const code = part.code.replace(/(?<![.\w])import\(/g, '__import(');
      part.code = `(function (exports, require, __import, __filename) {${code}\n})`;
    }
  },
};

const { output: parts } = await build({
  input: 'dist/src/cli/start.js',
  platform: 'node',
  external: isOneOf(PACKAGES.filter((name) => !INLINED.includes(name))),
  resolve: { alias },
  treeshake: { moduleSideEffects: false },
  plugins: [toLibrary, asFunctions],
  output: {
    dir: 'dist/command',
    format: 'cjs',
    exports: 'named',
    strict: true,
    cleanDir: true,
    comments: false,
  },
});

// CommonJS, which Node starts sooner than a module.
await build({
  input: 'dist/src/cli/bin.js',
  platform: 'node',
  output: { file: 'dist/command/allot.cjs', format: 'cjs', comments: false },
});

for (const { fileName } of parts) {
  const file = `dist/command/${fileName}`;
  // V8 would compile each function only when it is first called. It takes a cache only under the same flags.
  setFlagsFromString('--no-lazy');
  const script = new Script(readFileSync(file, 'utf8'), { filename: `allot/${file}` });
  setFlagsFromString('--lazy');
  writeFileSync(cacheFileOf(file), script.createCachedData());
}

const licenses = INLINED.map((name) => {
  const folder = `node_modules/${name}`;
  const file = readdirSync(folder).find((one) => one.startsWith('LICENSE'));
  // A package with no file of its own states its licence only by name.
  const text = file
    ? readFileSync(`${folder}/${file}`, 'utf8')
    : JSON.parse(readFileSync(`${folder}/package.json`, 'utf8')).license;
  return `${name}\n\n${text}`;
});
writeFileSync('dist/command/THIRD-PARTY-LICENSES.txt', licenses.join('\n\n'));
