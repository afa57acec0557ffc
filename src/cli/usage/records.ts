import type { Command } from 'commander';
import { collect, command, JSON_FLAG, pluginCommand, withNextflowFlags } from './command.ts';

export function declareRecordCommands(program: Command): void {
  pluginCommand(program, {
    usage: 'export <folder>',
    description: "Send a run's records through exporter plugins, afterwards.",
    example: 'export allot-runs/20270105-093000-5f3a --plugin tower-export',
    load: () => import('../commands/export.ts'),
  })
    .option(...JSON_FLAG)
    .option('--only <name>', "leave out the config's other plugins; repeatable", collect);

  const report = command(program, {
    usage: 'report <folder-or-trace...>',
    description: 'Make one self-contained HTML page of a run folder or any history.',
    example: 'report trace.txt --output report.html',
    load: () => import('../commands/report.ts'),
  });
  withNextflowFlags(report, "with the pipeline's own requests and retries, for the advice")
    .option('-o, --output <file>', 'where to write (default: stdout, or report.html on a terminal)')
    .option('--labels <file>', 'YAML or JSON that maps process patterns to labels')
    .option('--config <file>', 'a config file, whose causes tell the failures of a history');
}
