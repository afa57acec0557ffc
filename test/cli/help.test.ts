import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/usage/program.ts';
import { folderWith, ROOT } from '../support/cli.ts';
import { expectResult, installedIn, parseCommand } from '../support/shell.ts';

const examplesIn = (help) => [...help.matchAll(/\$ (allot (\w+).*)/g)];

test('--help puts each command under a reader, with an example that is whole on one line', async () => {
  const { stdout } = await folderWith().allot('--help');
  const forReaders = stdout.split('\n\n').filter((section) => section.startsWith('If you '));
  const examples = examplesIn(forReaders.join('\n'));
  const { commands } = createProgram();

  expect(examples.map(([, , name]) => name)).toEqual(commands.map((command) => command.name()));
  for (const [at, [, example]] of examples.entries()) {
    parseCommand(example);
    let own = '';
    commands[at].configureOutput({ writeOut: (text) => (own += text) }).outputHelp();
    expect(own).toContain(`Example:\n  ${example}\n`);
  }
});

test('the examples work, one after another', () => {
  const project = installedIn({
    'jobspec.yaml': 'tasks: [{ name: align, each: [liver], command: "true" }]',
    'cluster.yaml': 'resources: { type: node, with: { type: core, count: 4 } }',
    'history.txt': readFileSync(join(ROOT, 'examples/trace/trace.txt'), 'utf8'),
  });
  // test/services runs a real Nextflow.
  const examples = examplesIn(project.shell('allot --help').stdout).filter(
    ([, , name]) => name !== 'nextflow',
  );
  const request = `echo '{"jsonrpc":"2.0","id":1,"method":"version"}' | `;
  expect(examples).not.toEqual([]);
  for (const [, example, name] of examples)
    expectResult(project, name === 'serve' ? request + example : example);
}, 180_000);

test('--version is that of the package', async () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  expect((await folderWith().allot('--version')).stdout).toBe(`${version}\n`);
});
