// Bundles the report's script and style into two strings, which each report then carries inline.
import { readFileSync, writeFileSync } from 'node:fs';
import { build } from 'vite';

const folder = 'src/report';
const lib = { entry: `${folder}/browser/main.ts`, formats: ['iife'], name: 'report' };
const [{ output }] = await build({
  configFile: false,
  logLevel: 'warn',
  build: { write: false, lib },
});
const style = ['page', 'figures', 'tasks', 'narrow']
  .map((name) => readFileSync(`${folder}/style/${name}.css`, 'utf8'))
  .join('');

writeFileSync(
  `${folder}/assets.generated.ts`,
  `export const SCRIPT: string = ${JSON.stringify(output[0].code)};
export const STYLE: string = ${JSON.stringify(style)};
`,
);
