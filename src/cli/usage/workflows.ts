import type { Command } from 'commander';
import { JSON_FLAG, policyCommand } from './command.ts';

const SUBSYSTEMS = [
  '--subsystems <folder>',
  'JGF files of installed software (default: ~/.compspec/subsystems)',
] as const;

export function declareWorkflowCommands(program: Command): void {
  policyCommand(program, {
    usage: 'run <jobspec>',
    description: 'Run a workflow.',
    example: 'run jobspec.yaml --plugin tower',
    load: () => import('../run.ts'),
  })
    .option(...JSON_FLAG)
    .option(...SUBSYSTEMS)
    .option('--dir <folder>', 'the run folder (default: a new one under allot-runs)')
    .option('--fail-on-ignore', 'exit 1 if a failed task was ignored');

  policyCommand(program, {
    usage: 'match <jobspec>',
    description: 'Say where each request would go, or why not. Runs nothing.',
    example: 'match jobspec.yaml --cluster cluster.yaml',
    load: () => import('../match.ts'),
  })
    .option(...JSON_FLAG)
    .option(...SUBSYSTEMS);
}
