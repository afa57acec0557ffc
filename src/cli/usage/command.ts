import { type Command, Option } from 'commander';

/** A command's module. It resolves to the exit status. */
type Module = { default: (...args: never[]) => Promise<number> };

interface Subcommand {
  /** The name and arguments, such as `run <jobspec>`. */
  readonly usage: string;
  readonly description: string;
  readonly example: string;
  /** Called only when the command is run, so that `--help` starts at once. */
  readonly load: () => Promise<Module>;
}

export function command(
  program: Command,
  { usage, description, example, load }: Subcommand,
): Command {
  return program
    .command(usage)
    .description(description)
    .summary(`${description}\n$ allot ${example}`)
    .addHelpText('after', `\nExample:\n  allot ${example}`)
    .action(async (...args: unknown[]) => {
      process.exitCode = await (await load()).default(...(args as never[]));
    });
}

/** A command that takes plugins. */
export function pluginCommand(program: Command, usage: Subcommand): Command {
  return command(program, usage)
    .option(
      '--plugin <name[=json]>',
      'a bundled plugin, path or package, with its options; repeatable',
      collect,
    )
    .option('--config <file>', 'a config file (default: allot.config.ts, .js, .yaml or .json)');
}

/** A command that takes a whole policy, by the flags that `loadPolicy` reads. */
export function policyCommand(
  program: Command,
  usage: Subcommand,
  cluster = new Option('--cluster <file>', "a cluster's description, JGF, R or scontrol's nodes"),
): Command {
  return withNextflowFlags(pluginCommand(program, usage))
    .option(
      '--history <trace>',
      'an earlier trace, run folder or other history to learn from; repeatable',
      collect,
    )
    .option('--remember <folder>', 'where records are kept between runs, to learn from')
    .option('--store <folder|url>', 'where plugins keep budgets and the like: a folder, or Redis')
    .addOption(cluster)
    .addOption(
      new Option('--strategy <name>', 'how to choose among nodes that fit').choices([
        'first',
        'pack',
        'spread',
        'tight',
      ]),
    )
    .addOption(
      new Option('--order <name>', 'which of the waiting tasks of one priority goes first').choices(
        ['arrival', 'short-first'],
      ),
    );
}

export function withNextflowFlags(declared: Command, purpose = 'to use as a policy'): Command {
  const parser = new Option('--nextflow-parser <name>', 'whose rules to follow');
  const options = [
    ...[
      ['--nextflow-config <file>', `a Nextflow config ${purpose}`],
      ['--profile <names>', 'its profiles, as in a,b'],
      ['--param <name=value>', 'a param, as in max_memory=64.GB'],
      ['--input <name=value>', 'an input of a process, as in meta.id=a or reads=4GB'],
      ['--nextflow-env <name=value>', 'an environment variable that it reads'],
      ['--command-output <part=text>', 'what a command that it runs would print'],
    ].map(([flag, meaning]) => new Option(flag!, `${meaning}; repeatable`).argParser(collect)),
    new Option('--params-file <file>', 'params, in YAML or JSON'),
    parser.choices(['strict', 'legacy']),
  ];
  for (const option of options) declared.addOption(option.helpGroup('A Nextflow config:'));
  return declared;
}

export const JSON_FLAG = ['--json', 'print the result as JSON'] as const;

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
