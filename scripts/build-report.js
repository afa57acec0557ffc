// Bundles the report's script and style into two strings, which each report then carries inline.
import { readFileSync, writeFileSync } from 'node:fs';
import { build } from 'rolldown';

const folder = 'src/report';
const { output } = await build({
  input: `${folder}/browser/main.ts`,
  transform: { target: 'es2022' },
  write: false,
  output: { format: 'iife', minify: true },
});
const style = ['page', 'figures', 'tasks', 'waits', 'narrow', 'print']
  .map((name) => readFileSync(`${folder}/style/${name}.css`, 'utf8'))
  .join('');

writeFileSync(
  `${folder}/assets.generated.ts`,
  `export const SCRIPT: string = ${JSON.stringify(output[0].code)};
export const STYLE: string = ${JSON.stringify(style)};
`,
);
