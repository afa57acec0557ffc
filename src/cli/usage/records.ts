import type { Command } from 'commander';
import { collect, JSON_FLAG, policyCommand } from './command.ts';

export function declareRecordCommands(program: Command): void {
  policyCommand(program, {
    usage: 'export <folder>',
    description: "Send a run's records through exporter plugins, afterwards.",
    example: 'export allot-runs/20270105-093000-5f3a --plugin tower-export',
    load: () => import('../export.ts'),
  })
    .option(...JSON_FLAG)
    .option('--only <name>', "leave out the config's other plugins; repeatable", collect);
}
