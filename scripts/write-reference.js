// Writes docs/reference/ from the built package. With --check, it fails if those pages are out of date.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { createProgram } from '../dist/src/cli/usage/program.js';
import { apiPage } from './api-page.js';

const { bin } = JSON.parse(readFileSync('package.json', 'utf8'));

function flagsPage() {
  const help = (...command) =>
    execFileSync(process.execPath, [bin.allot, ...command, '--help'], { encoding: 'utf8' });
  const sections = createProgram().commands.map(
    (command) => `## ${command.name()}\n\n\`\`\`text\n${help(command.name())}\`\`\`\n`,
  );
  return [
    '# Flags\n',
    "Each command's `--help`. `npm run reference` writes this page.\n",
    ...sections,
  ].join('\n');
}

for (const [name, text] of Object.entries({ api: apiPage(), flags: flagsPage() })) {
  const filepath = `docs/reference/${name}.md`;
  const page = await format(text, { ...(await resolveConfig(filepath)), filepath });
  if (!process.argv.includes('--check')) writeFileSync(filepath, page);
  else if (page !== readFileSync(filepath, 'utf8')) {
    console.error(
      `${filepath} differs from the code. If the change is meant, and breaks no user, run: npm run reference`,
    );
    process.exitCode = 1;
  }
}
