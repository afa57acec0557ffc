import { type Command, Option } from 'commander';
import { command, JSON_FLAG, policyCommand } from './command.ts';

export function declareEngineCommands(program: Command): void {
  withEngineFlags(
    policyCommand(program, {
      usage: 'nextflow [args...]',
      description: 'Run your own Nextflow, with a policy that sizes and retries its tasks.',
      example: 'nextflow --plugin learn -- run nf-core/rnaseq -resume',
      load: () => import('../commands/nextflow.ts'),
    }),
  ).option('--print-env', 'print the variables that put a plain nextflow run under this policy');

  const dir = 'where a pipeline ran, or a folder that is remembered in (default: here)';
  const history = policyCommand(program, {
    usage: 'history',
    description: 'Show what was learnt, what each process gets next, and what each run saved.',
    example: 'history --price cpu=0.04,gb=0.005',
    load: () => import('../commands/history.ts'),
  })
    .argument('[folder]', dir)
    .option(...JSON_FLAG)
    .option('--price <prices>', 'the price of an hour (default: cpu=0.04,gb=0.005,gpu=1)')
    .option('--records <folder>', "where an engine's runs are recorded (default: .allot/runs)")
    .option('--min-memory <size>', "as for the engine's run (default: that of the last run)");
  command(history, {
    usage: 'forget',
    description: 'Drop processes from what is remembered. The records of runs stay.',
    example: "history forget 'STAR_.*'",
    load: () => import('../commands/forget.ts'),
  })
    .argument('<pattern>', "a process's name, or a regular expression as in withName")
    .argument('[folder]', dir)
    .option('--dry-run', 'only say what would be forgotten');
}

export function declareEmbeddingCommands(program: Command): void {
  const serve: Command = policyCommand(program, {
    usage: 'serve',
    description: 'Serve the host over JSON-RPC on stdio, for executors in other languages.',
    example: 'serve --plugin retry --cluster cluster.yaml',
    load() {
      const { relayed, engine } = serve.opts();
      if (!relayed) return import('../relay.ts');
      return engine ? import('../commands/serve-engine.ts') : import('../commands/serve.ts');
    },
  })
    .option('--fleet <file>', 'everywhere that a task could run, for fit (default: the cluster)')
    .option(
      '--executor [name[=json]]',
      "run attempts for the client: local, slurm, kubernetes, a path or a package (with no name: the config's, or local)",
    )
    .addOption(new Option('--relayed').hideHelp())
    .addOption(
      new Option('--engine', 'serve a workflow engine, under the safety rules').conflicts('fleet'),
    );
  withEngineFlags(serve);
}

function withEngineFlags(declared: Command): Command {
  return declared
    .option('--no-remember', 'neither read nor keep history (an engine uses .allot/history)')
    .option(
      '--records <folder>',
      "where an engine's runs are recorded, and attempts have their folders (default: .allot/runs)",
    )
    .option('--min-memory <size>', "never lower an engine's memory under this (default: 1 GB)");
}
