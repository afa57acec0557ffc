import { type Command, Option } from 'commander';
import { collect, command, JSON_FLAG, policyCommand, withNextflowFlags } from './command.ts';

export function declareTraceCommands(program: Command): void {
  const clusters = new Option(
    '--cluster <file>',
    "a cluster's description, JGF, R or scontrol's nodes; repeat it to compare others with the first",
  ).argParser(collect);
  const replay = policyCommand(
    program,
    {
      usage: 'replay <trace...>',
      description: 'Show what a recorded run wasted, and what a policy would have cost.',
      example: 'replay history.txt --plugin learn --vs tower',
      load: () => import('../commands/replay.ts'),
    },
    clusters,
  )
    .option(...JSON_FLAG)
    .option(
      '--vs <policy>',
      'another policy: a config file, or plugins between commas; repeatable',
      collect,
    )
    .option('--labels <file>', 'YAML or JSON that maps process patterns to labels')
    .addOption(
      new Option('--by <field>', 'what to sum the figures by; job gives a line for each').choices([
        'process',
        'user',
        'account',
        'partition',
        'job',
      ]),
    )
    .option('--slots <count>', 'how many tasks run at once (default: the most that did)')
    .option('--min-memory <size>', "never lower an engine's memory under this (default: 1 GB)")
    .option('--price <prices>', 'the price of an hour, as in cpu=0.04,gb=0.005,gpu=1')
    .addOption(
      new Option('--html [file]', 'make a report, with the policies in it').conflicts('json'),
    );

  const advise = command(program, {
    usage: 'advise <trace...>',
    description: 'Print requests for each process that fit what its tasks used.',
    example: 'advise history.txt > advice.config',
    load: () => import('../commands/advise.ts'),
  });
  withNextflowFlags(advise, "with the pipeline's own requests and retries")
    .option(...JSON_FLAG)
    .addOption(
      new Option(
        '--format <name>',
        'the kind of config (default: allot for a run folder, slurm for the output of sacct, snakemake for its runs and benchmark files, else nextflow)',
      ).choices(['nextflow', 'allot', 'slurm', 'snakemake']),
    )
    .option('--labels <file>', 'YAML or JSON that maps process patterns to labels')
    .option('--config <file>', 'a config file, for its causes')
    .addOption(
      new Option('--by <field>', "give each user's most useful changes, in words")
        .choices(['user'])
        .conflicts('format'),
    );

  command(program, {
    usage: 'tools <history...>',
    description: "Print a table of what each tool used, for learn's first runs.",
    example: 'tools history.txt > tools.json',
    load: () => import('../commands/tools.ts'),
  });

  const report = command(program, {
    usage: 'report <folder-or-trace...>',
    description: 'Make one self-contained HTML page of a run folder or any history.',
    example: 'report history.txt --output report.html',
    load: () => import('../commands/report.ts'),
  });
  withNextflowFlags(report, "with the pipeline's own requests and retries, for the advice")
    .option('-o, --output <file>', 'where to write (default: stdout, or report.html on a terminal)')
    .addOption(
      new Option(
        '--by <field>',
        'a private page for each user, in the folder that --output names (default: reports)',
      ).choices(['user']),
    )
    .option('--labels <file>', 'YAML or JSON that maps process patterns to labels')
    .option('--config <file>', 'a config file, whose causes tell the failures of a history');

  for (const one of [replay, advise, report])
    one
      .option('--user <names>', "only these users' jobs, as in ann,bob; repeatable", collectNames)
      .option('--account <names>', "only these accounts' jobs; repeatable", collectNames);
}

function collectNames(names: string, earlier: string[] = []): string[] {
  return [...earlier, ...names.split(',').map((name) => name.trim())];
}
