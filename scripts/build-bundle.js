// Joins the compiled modules into a few files, since Node takes longer to load several hundred than
// most commands take to run. The command and the library's entry points share those files.
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'rolldown';
import { BUNDLED_PLUGINS } from '../dist/src/load/bundled.js';

const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const PEERS = Object.keys(peerDependencies);
const PACKAGES = [...Object.keys(dependencies), ...PEERS];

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

/**
 * Packages that are loaded as CommonJS. As a module, tinyglobby needs `import.meta.url`, which a program
 * that is bundled as CommonJS lacks. And jiti takes three times as long, while Node searches it for exports.
 */
const REQUIRED = ['jiti', 'tinyglobby'];

await build({
  input: {
    ...Object.fromEntries(
      ['index', 'node', 'testing', 'bullmq'].map((name) => [name, `dist/src/${name}.js`]),
    ),
    ...Object.fromEntries(
      BUNDLED_PLUGINS.map((name) => [`plugins/${name}`, `dist/plugins/${name}.js`]),
    ),
    bin: 'dist/src/cli/bin.js',
    'conformance-probe': 'dist/src/conformance/probe.js',
  },
  platform: 'neutral',
  // That leaves yaml, which is joined too: every program imports it, and it has over 70 files.
  external: (id) =>
    id.startsWith('node:') || PACKAGES.some((name) => `${id}/`.startsWith(`${name}/`)),
  resolve: {
    alias: {
      'allot/node': resolve('dist/src/node.js'),
      'allot/testing': resolve('dist/src/testing.js'),
      'allot/plugins': resolve('dist/plugins'),
      allot: resolve('dist/src/index.js'),
    },
  },
  treeshake: { moduleSideEffects: false },
  plugins: [optionalPeers],
  output: {
    dir: 'dist/lib',
    cleanDir: true,
    comments: false,
    chunkFileNames: 'chunks/[name]-[hash].js',
    // All that `allot` itself imports is in three files. `--help` needs only the first, and a bundler
    // leaves out the last unless a program reads jobspecs or exports records.
    codeSplitting: {
      groups: [
        { name: 'early', test: /[\\/](lib[\\/]version|model[\\/]secrets)\.js$/ },
        {
          name: 'host',
          test: /[\\/]src[\\/](host[\\/]host|formats[\\/]cluster|plugin[\\/]table)\.js$/,
        },
        { name: 'allot', test: /[\\/]dist[\\/]src[\\/]index\.js$/ },
      ],
    },
    paths: {
      ...Object.fromEntries(REQUIRED.map((name) => [name, `#${name}`])),
      'zod/v4/core': '#compile',
    },
  },
});

for (const name of REQUIRED)
  writeFileSync(`dist/lib/${name}.cjs`, `module.exports = require('${name}');\n`);
// A page checks too few tasks to repay the download of zod's compiler.
writeFileSync('dist/lib/uncompiled.js', 'export const compile = (schema) => schema;\n');
writeFileSync(
  'dist/lib/THIRD-PARTY-LICENSES.txt',
  `yaml\n\n${readFileSync('node_modules/yaml/LICENSE', 'utf8')}`,
);
