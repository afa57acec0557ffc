import type { Command } from 'commander';
import { collect, JSON_FLAG, policyCommand } from './command.ts';

export function declarePolicyCommands(program: Command): void {
  policyCommand(program, {
    usage: 'preview',
    description: 'Show the attempts that a policy would make.',
    example: 'preview --plugin retry --memory 2GB --fail 137,0',
    load: () => import('../commands/preview.ts'),
  })
    .option(...JSON_FLAG)
    .option('--label <label>', 'a label of the task; repeatable', collect)
    .option(
      '--name <name>',
      'the name of the task; what is not given is that of the last remembered one',
    )
    .option('--no-remember', "read no history, not even an engine's in .allot/history")
    .option('--fail <outcomes>', 'exit codes or causes, as in 137,1,timeout,0; the last repeats')
    .option('--input-size <size>', "the size of the task's input")
    .option('--cpus <count>', 'what the task declares')
    .option('--memory <size>', 'what the task declares')
    .option('--disk <size>', 'what the task declares')
    .option('--time <duration>', 'what the task declares')
    .option('--accelerator <count>', 'what the task declares');

  policyCommand(program, {
    usage: 'check [jobspec]',
    description: 'Find mistakes in a policy, by running it on a virtual clock.',
    example: 'check --plugin retry --plugin scale',
    load: () => import('../commands/check.ts'),
  })
    .option(...JSON_FLAG)
    .option('--label <label>', 'also probe a task with this label; repeatable', collect)
    .option('--name <name>', 'also probe a task of this name; repeatable', collect);
}
