import { type Command, Option } from 'commander';
import { command, JSON_FLAG, policyCommand } from './command.ts';

const SUBSYSTEMS = [
  '--subsystems <folder>',
  'JGF files of installed software (default: ~/.compspec/subsystems)',
] as const;

export function declareWorkflowCommands(program: Command): void {
  policyCommand(program, {
    usage: 'run <jobspec>',
    description: 'Run a workflow.',
    example: 'run jobspec.yaml --plugin tower',
    load: () => import('../commands/run.ts'),
  })
    .option(...JSON_FLAG)
    .option(...SUBSYSTEMS)
    .option('--dir <folder>', 'the run folder (default: a new one under allot-runs)')
    .option('--resume', 'go on from the journal in --dir')
    .addOption(
      new Option(
        '--executor <name>',
        "where tasks run (default: local, or a resumed run's own)",
      ).choices(['local', 'slurm']),
    )
    .option('--keep-going', 'after a failure, run all that does not depend on it')
    .option('--dry-run', 'print what would run, and run nothing')
    .option('--fail-on-ignore', 'exit 1 if a failed task was ignored');

  command(program, {
    usage: 'status <folder>',
    description: 'Show where a running or ended run stands.',
    example: 'status allot-runs/20270105-093000-5f3a',
    load: () => import('../commands/status.ts'),
  }).option(...JSON_FLAG);

  policyCommand(program, {
    usage: 'match <jobspec>',
    description: 'Say where each request would go, or why not. Runs nothing.',
    example: 'match jobspec.yaml --cluster cluster.yaml',
    load: () => import('../commands/match.ts'),
  })
    .option(...JSON_FLAG)
    .option(...SUBSYSTEMS);
}
