import { Command } from 'commander';
import { VERSION } from '../../lib/version.ts';
import { declareEmbeddingCommands, declareEngineCommands } from './embedding.ts';
import { declarePolicyCommands } from './policies.ts';
import { declareTraceCommands } from './traces.ts';
import { declareWorkflowCommands } from './workflows.ts';

const READERS = [
  ['If you run Nextflow or Snakemake:', declareEngineCommands],
  ['If you have a history of past runs, from a workflow engine or Slurm:', declareTraceCommands],
  ['If you run jobspecs, on this machine or on a cluster:', declareWorkflowCommands],
  ['If you write a policy:', declarePolicyCommands],
  ['If you build an executor:', declareEmbeddingCommands],
] as const;

/** Every command and flag. Where commander would end the process, it throws. */
export function createProgram(): Command {
  const program = new Command('allot')
    .description(
      'Resource policy for batch tasks: how much each gets, where it goes, and what follows a failure.',
    )
    .version(VERSION)
    .configureHelp({
      subcommandTerm: (command) => command.name(),
      // Each heading is a list of its own, so its names need not line up with the options.
      padWidth: (command, help) =>
        help.longestSubcommandTermLength(command, help) ||
        Math.max(
          help.longestOptionTermLength(command, help),
          help.longestArgumentTermLength(command, help),
        ),
    })
    .exitOverride();

  for (const [heading, declare] of READERS) declare(program.commandsGroup(heading));
  return program
    .commandsGroup('For more:')
    .helpCommand('help [command]', "Show a command's arguments and flags.\n$ allot help run");
}
