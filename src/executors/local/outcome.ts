import { hostname } from 'node:os';
import type { Attempt } from '../../model/attempt.ts';
import type { Outcome } from '../../model/outcome.ts';
import { defined } from '../../lib/plain.ts';
import { outputIn } from '../output.ts';
import { type Exit, lastWordsIn, readIn } from '../workdir.ts';
import type { Supervisor } from './supervisor.ts';

/** How a supervised command ended. `devices` is the `CUDA_VISIBLE_DEVICES` that it had. */
export function localOutcome(
  attempt: Attempt,
  { stop, tree, start }: Supervisor,
  exit: Exit,
  workdir: string,
  devices?: string,
): Outcome {
  const exitCode = stop?.cause === 'out-of-memory' ? 137 : exit.code;
  const said = exitCode === 0 && !stop ? [] : [lastWordsIn(workdir), stop?.why];
  return defined({
    exitCode,
    cause: stop?.cause,
    message: said.filter(Boolean).join('\n') || undefined,
    output: exitCode === 0 || stop ? undefined : outputIn(workdir),
    start,
    complete: exit.time,
    nativeId: String(tree.leader ?? readIn(workdir, 'started')?.text),
    hostname: hostname(),
    workdir,
    acceleratorIds: attempt.resources.accelerator && devices?.split(',').filter(Boolean),
    usage: defined({
      peakRss: tree.peakRss,
      realtime: Math.max(0, exit.time - start!),
      cpuTime: Math.max(exit.cpuTime, tree.cpuTime ?? 0),
    }),
  });
}
