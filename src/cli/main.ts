#!/usr/bin/env node
// Declares the commands. Each is loaded only when it is run, so that `--help` starts at once.
import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import type { AllotError } from '../model/errors.ts';

const { version } = createRequire(import.meta.url)('allot/package.json') as { version: string };

/** A command's module. It resolves to the exit status. */
type Module = { default: (...args: never[]) => Promise<number> };

const program = new Command('allot')
  .description(
    'Resource policy for batch tasks: how much each gets, where it goes, and what follows a failure.',
  )
  .version(version)
  .exitOverride();

function command(
  usage: string,
  description: string,
  example: string,
  load: () => Promise<Module>,
): Command {
  return program
    .command(usage)
    .description(description)
    .addHelpText('after', `\nExample:\n  allot ${example}`)
    .option(
      '--plugin <name[=json]>',
      'a bundled plugin, path or package, with its options; repeatable',
      collect,
    )
    .option('--config <file>', 'a config file (default: allot.config.ts, .js, .yaml or .json)')
    .option('--cluster <file>', "a cluster's description, JGF or R")
    .addOption(
      new Option('--strategy <name>', 'how to choose among nodes that fit').choices([
        'first',
        'pack',
        'spread',
      ]),
    )
    .option('--json', 'print the result as JSON')
    .action(async (...args: unknown[]) => {
      process.exitCode = await (await load()).default(...(args as never[]));
    });
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

const SUBSYSTEMS = [
  '--subsystems <folder>',
  'JGF files of installed software (default: ~/.compspec/subsystems)',
] as const;

command(
  'run <jobspec>',
  'Run a workflow.',
  'run jobspec.yaml --plugin tower',
  () => import('./run.ts'),
)
  .option(...SUBSYSTEMS)
  .option('--dir <folder>', 'the run folder (default: a new one under allot-runs)')
  .option('--fail-on-ignore', 'exit 1 if a failed task was ignored');

command(
  'match <jobspec>',
  'Say where each request would go, or why not. Runs nothing.',
  'match jobspec.yaml --cluster cluster.yaml',
  () => import('./match.ts'),
).option(...SUBSYSTEMS);

command(
  'preview',
  'Show the attempts that a policy would make.',
  'preview --plugin tower --label process_low --fail 137',
  () => import('./preview.ts'),
)
  .option('--label <label>', 'a label of the task; repeatable', collect)
  .option('--name <name>', 'the name of the task')
  .option('--fail <outcomes>', 'exit codes or causes, as in 137,1,timeout,0; the last repeats')
  .option('--input-size <size>', "the size of the task's input")
  .option('--cpus <count>', 'what the task declares')
  .option('--memory <size>', 'what the task declares')
  .option('--disk <size>', 'what the task declares')
  .option('--time <duration>', 'what the task declares')
  .option('--accelerator <count>', 'what the task declares');

command(
  'check [jobspec]',
  'Find mistakes in a policy, by running it on a virtual clock.',
  'check --plugin tower',
  () => import('./check.ts'),
)
  .option('--label <label>', 'also probe a task with this label; repeatable', collect)
  .option('--name <name>', 'also probe a task of this name; repeatable', collect);

// A reader that has gone, as after `| head`, is no reason to abandon running tasks.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else if (error instanceof Error && error.name === 'AllotError') {
    console.error(`error: ${error.message}`);
    process.exitCode = (error as AllotError).code === 'misfit' ? 1 : 2;
  } else throw error;
}

// A plugin may have left a timer or socket open, which would keep the process alive for ever.
for (const stream of [process.stdout, process.stderr]) {
  await new Promise((resolve) => stream.write('', resolve));
}
process.exit();
