// `npm run reference -- --check` keeps the API report true to the code.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/usage/program.ts';
import { ROOT } from '../support/cli.ts';
import { describeRelease, releasedText } from '../support/release.ts';
import { lossesBetween } from './api-losses.ts';

const API = 'docs/reference/api.md';

/** What `program` no longer takes, of all that a page of `--help` texts shows. */
function flagsLost(page, program) {
  const helps = [...page.matchAll(/^Usage: allot (\w+) \[options\](.*)\n([^]*?)^```/gm)];
  expect(helps).not.toEqual([]);
  return helps.flatMap(([, name, usage, help]) => {
    const command = program.commands.find((one) => one.name() === name);
    if (!command) return name;
    const [was, is] = [usage.match(/\S+/g) ?? [], command.registeredArguments];
    const lostArguments =
      is.filter(({ required }) => required).length > was.filter((one) => one[0] === '<').length ||
      was.some((one, at) => !is[at] || (one.includes('...') && !is[at].variadic));

    const options = help.split(/^ {2}(?=-)/m).slice(1);
    const lostFlags = options.flatMap((text) => {
      const [, short, long, value] = /^(?:(-\w), )?(--[\w-]+)(?: ([<[]))?/.exec(text);
      const all = command.createHelp().visibleOptions(command);
      const option = all.find((one) => one.long === long && (!short || one.short === short));
      const takes = option?.optional ? '[' : option?.required ? '<' : undefined;
      if (!option || (takes !== value && !(value && takes === '['))) return `${name} ${long}`;
      const choices = /\(choices:([^):]*)/.exec(text)?.[1].match(/(?<=")[\w-]+(?=")/g) ?? [
        'any value',
      ];
      return choices
        .filter((choice) => option.argChoices?.includes(choice) === false)
        .map((choice) => `${name} ${long} ${choice}`);
    });
    return lostArguments ? [`${name}${usage}`, ...lostFlags] : lostFlags;
  });
}

describeRelease('the API and the flags', () => {
  test('the API report has only additions', () => {
    expect(lossesBetween(releasedText(API), readFileSync(join(ROOT, API), 'utf8'))).toEqual([
      // An addition too: a config, which the user writes, may list a plugin that has hooks and no `setup`.
      'Config.plugins.setup may be missing',
    ]);
  }, 180_000);

  test('the flags have only additions', () => {
    expect(flagsLost(releasedText('docs/reference/flags.md'), createProgram())).toEqual([]);
  });
});

test('each kind of loss to the API is found, and no addition is taken for one', () => {
  const report = (...declarations) =>
    `## allot\n${declarations.map((code) => `### ${/ (\w+)/.exec(code)[1]}\n\`\`\`ts\n${code}\n\`\`\`\n`).join('')}`;
  const before = report(
    'const GB: number;',
    "type Order = 'a' | 'b';",
    'interface Result { cpus: number; memory: number; nodes: string[] }',
    'function run(task: { name: string; tag?: string }): Promise<Result>;',
    'function stop(): void;',
  );
  const after = report(
    "type Order = 'a' | 'c';",
    'interface Result { memory?: number; nodes: number[]; added: string }',
    'function run(task: { name: string; tag: string; added?: 1 }, more?: 1): Promise<Result>;',
    'function stop(why: string): void;',
  );
  expect(lossesBetween(before, after)).toEqual([
    'allot no longer has GB',
    'Order is no longer "b"',
    'Result.cpus is gone',
    'Result.memory may be missing',
    'Result.nodes is no longer string',
    'run(task).tag is no longer undefined',
    'run(task).tag must be given',
    'stop needs more arguments',
  ]);
}, 180_000);

test('each kind of loss to the flags is found', () => {
  const page = `Usage: allot stop [options]\n\`\`\`
Usage: allot run [options]
  --old           gone
  --dir           took no value
  --order <name>  (choices: "arrival",
                  "random")
  --json          is still there\n\`\`\``;
  expect(flagsLost(page, createProgram())).toEqual([
    'stop',
    'run',
    'run --old',
    'run --dir',
    'run --order random',
  ]);
});
