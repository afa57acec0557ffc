import { type Command, Option } from 'commander';
import { policyCommand } from './command.ts';

export function declareEmbeddingCommands(program: Command): void {
  const serve: Command = policyCommand(program, {
    usage: 'serve',
    description: 'Serve the host over JSON-RPC on stdio, for executors in other languages.',
    example: 'serve --plugin tower --cluster cluster.yaml',
    load: () => (serve.opts().relayed ? import('../commands/serve.ts') : import('../relay.ts')),
  })
    .option('--fleet <file>', 'everywhere that a task could run, for fit (default: the cluster)')
    .addOption(new Option('--relayed').hideHelp());
}
