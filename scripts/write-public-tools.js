// Writes learn's table of tools from the public runs in ALLOT_TEST_DATA. It needs a build.
import { writeFileSync } from 'node:fs';
import { MB } from 'allot';
import { toolTableOf } from 'allot/plugins/learn';
import { recordsBySet } from '../bench/sizing/public-runs.js';

const rows = Object.entries(toolTableOf(await recordsBySet())).map(
  ([name, { peak, busy, sets }]) =>
    `  ${name}: { peak: ${peak / MB} * MB, ${busy ? `busy: ${busy}, ` : ''}sets: ${sets} },`,
);
writeFileSync(
  new URL('../plugins/learn/public-tools.ts', import.meta.url),
  `// Written by scripts/write-public-tools.js. docs/plugins/learn.md credits the runs that it is made from.
import { MB } from 'allot';
import type { ToolTable } from './tools.ts';

export const PUBLIC_TOOLS: ToolTable = {
${rows.join('\n')}
};
`,
);
