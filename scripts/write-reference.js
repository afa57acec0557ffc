// Writes the reference pages and the Python types from the built package. With --check, it fails if they are out of date.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { createProgram } from '../dist/src/cli/usage/program.js';
import { apiPage } from './api-page.js';
import { pythonTypes } from './python-types.js';

const { bin } = JSON.parse(readFileSync('package.json', 'utf8'));

function flagsPage() {
  const help = (...command) =>
    execFileSync(process.execPath, [bin.allot, ...command, '--help'], { encoding: 'utf8' });
  const sections = createProgram()
    .commands.flatMap((one) => [
      [one.name()],
      ...one.commands.map((sub) => [one.name(), sub.name()]),
    ])
    .map((names) => `## ${names.join(' ')}\n\n\`\`\`text\n${help(...names)}\`\`\`\n`);
  return [
    '# Flags\n',
    "Each command's `--help`. `npm run reference` writes this page.\n",
    ...sections,
  ].join('\n');
}

const files = { 'integrations/python/src/allot/types.py': pythonTypes() };
for (const [name, text] of Object.entries({ api: apiPage(), flags: flagsPage() })) {
  const filepath = `docs/reference/${name}.md`;
  files[filepath] = await format(text, { ...(await resolveConfig(filepath)), filepath });
}

for (const [file, text] of Object.entries(files)) {
  if (!process.argv.includes('--check')) writeFileSync(file, text);
  else if (text !== readFileSync(file, 'utf8')) {
    console.error(`${file} differs from the code. If the change is meant, run: npm run reference`);
    process.exitCode = 1;
  }
}
