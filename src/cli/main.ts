#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import type { AllotError } from '../model/errors.ts';
import { declareEmbeddingCommands } from './usage/embedding.ts';
import { declarePolicyCommands } from './usage/policies.ts';
import { declareRecordCommands } from './usage/records.ts';
import { declareTraceCommands } from './usage/traces.ts';
import { declareWorkflowCommands } from './usage/workflows.ts';

const { version } = createRequire(import.meta.url)('allot/package.json') as { version: string };

const program = new Command('allot')
  .description(
    'Resource policy for batch tasks: how much each gets, where it goes, and what follows a failure.',
  )
  .version(version)
  .exitOverride();

declareWorkflowCommands(program);
declarePolicyCommands(program);
declareEmbeddingCommands(program);
declareTraceCommands(program);
declareRecordCommands(program);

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
