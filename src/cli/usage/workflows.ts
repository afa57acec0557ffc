import type { Command } from 'commander';
import { collect, command, JSON_FLAG, pluginCommand, policyCommand } from './command.ts';

const SUBSYSTEMS = [
  '--subsystems <folder>',
  'JGF files of installed software (default: ~/.compspec/subsystems)',
] as const;

export function declareWorkflowCommands(program: Command): void {
  policyCommand(program, {
    usage: 'run <jobspec>',
    description: 'Run a workflow.',
    example: 'run jobspec.yaml --plugin retry --plugin scale --dir my-run',
    load: () => import('../commands/run.ts'),
  })
    .option(...JSON_FLAG)
    .option(...SUBSYSTEMS)
    .option('--dir <folder>', 'the run folder (default: a new one under allot-runs)')
    .option('--resume', 'go on from the journal in --dir')
    .option(
      '--rerun <pattern>',
      'with --resume, run the tasks of this name or tag again, and their dependents; repeatable',
      collect,
    )
    .option(
      '--executor <name[=json]>',
      "where tasks run: local, slurm, kubernetes, a path or a package, with its options (default: the config's, a resumed run's own, or local)",
    )
    .option('--keep-going', 'after a failure, run all that does not depend on it')
    .option('--dry-run', 'print what would run, and run nothing')
    .option('--fail-on-ignore', 'exit 3 if a failed task was ignored, which is the default')
    .option('--no-fail-on-ignore', 'exit 0 though a failed task was ignored');

  command(program, {
    usage: 'status <folder>',
    description: 'Show where a running or ended run stands.',
    example: 'status my-run',
    load: () => import('../commands/status.ts'),
  }).option(...JSON_FLAG);

  command(program, {
    usage: 'logs <folder> [task]',
    description: "Show a task's command and output. With no name or tag, list the tasks.",
    example: 'logs my-run "align (liver)"',
    load: () => import('../commands/logs.ts'),
  }).option('--all', 'show every attempt, and not only the last of each task');

  command(program, {
    usage: 'cancel <folder>',
    description: 'Stop a run and its tasks, whether or not its driver lives.',
    example: 'cancel my-run',
    load: () => import('../commands/cancel.ts'),
  })
    .option('--executor <name[=json]>', "the run's executor, if its journal cannot name it")
    .option('--config <file>', 'a config file that names it')
    .option(
      '--force',
      'give up the attempts that cannot be reached, so that a resume runs them again',
    );

  command(program, {
    usage: 'clean <folder>',
    description: 'List and delete the files that a run set aside, where it has replaced them.',
    example: 'clean my-run',
    load: () => import('../commands/clean.ts'),
  })
    .option('--force', 'also delete what no completed attempt has replaced')
    .option('--dry-run', 'list the files, and delete nothing');

  policyCommand(program, {
    usage: 'match <jobspec>',
    description: 'Say where each request would go, or why not. Runs nothing.',
    example: 'match jobspec.yaml --cluster cluster.yaml',
    load: () => import('../commands/match.ts'),
  })
    .option(...JSON_FLAG)
    .option(...SUBSYSTEMS);

  pluginCommand(program, {
    usage: 'export <folder>',
    description: "Send a run's records through exporter plugins, afterwards.",
    example: 'export my-run --plugin trace-file',
    load: () => import('../commands/export.ts'),
  })
    .option(...JSON_FLAG)
    .option('--only <name>', "leave out the config's other plugins; repeatable", collect);
}
