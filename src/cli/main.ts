import { inspect } from 'node:util';
import { CommanderError } from 'commander';
import type { AllotError } from '../model/errors.ts';
import { hideInheritedSecrets, masked } from '../model/secrets.ts';
import { createProgram } from './usage/program.ts';

/** Runs the command that this process was given, and ends the process. */
export async function main(): Promise<never> {
  // A reader that has gone, as after `| head`, is no reason to abandon running tasks.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

  hideInheritedSecrets();
  try {
    await createProgram().parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else if (error instanceof Error && error.name === 'AllotError') {
      console.error(masked(`error: ${error.message}`));
      process.exitCode = ['misfit', 'outcome-unknown'].includes((error as AllotError).code) ? 1 : 2;
    } else {
      console.error(masked(inspect(error)));
      process.exitCode = 1;
    }
  }

  // A plugin may have left a timer or socket open, which would keep the process alive for ever.
  for (const stream of [process.stdout, process.stderr]) {
    await new Promise((resolve) => stream.write('', resolve));
  }
  process.exit(process.exitCode ?? 0);
}
