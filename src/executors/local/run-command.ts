import { existsSync, mkdirSync, mkdtempSync } from 'node:fs';
import { constants, hostname, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Lease } from '../../host/lease.ts';
import type { Attempt } from '../../model/attempt.ts';
import { invalid } from '../../model/errors.ts';
import type { Outcome } from '../../model/outcome.ts';
import { defined } from '../../model/plain.ts';
import { inheritedDevices, visibleDevices } from './devices.ts';
import { launch } from './launcher.ts';
import { endOfStderr, reportedCpuTime, wrapped } from './output.ts';
import { Supervisor } from './supervisor.ts';
import { MARK } from './tree.ts';

export interface CommandOptions {
  /** The folder for `stdout`, `stderr` and `exit`. The default is a new temporary one, which is kept. */
  workdir?: string;
  /** The variables to start from, under the attempt's and the lease's. The default is `process.env`. */
  env?: Readonly<Record<string, string | undefined>>;
  /** Called with the process id once the command has started. */
  onStart?: (pid: number) => void;
}

/**
 * Runs a task's `command` as one measured process tree. It is killed if it passes the attempt's
 * memory or time, or when the lease's signal fires. `host.run(task, runCommand)` works as it is.
 */
export async function runCommand(
  attempt: Attempt,
  lease: Lease,
  options: CommandOptions = {},
): Promise<Outcome> {
  const { command, cwd, name } = attempt.task;
  if (command === undefined) throw invalid(`task "${name}" has no command to run.`);
  if (cwd !== undefined && !existsSync(cwd)) throw invalid(`its cwd, ${cwd}, does not exist.`);
  const workdir = resolve(options.workdir ?? mkdtempSync(join(tmpdir(), 'allot-')));
  mkdirSync(workdir, { recursive: true });

  const env = environmentOf(options.env ?? process.env, attempt, lease);
  const outputs = [join(workdir, 'stdout'), join(workdir, 'stderr')] as const;
  const supervisor = new Supervisor(attempt, lease.signal);
  const { tree } = supervisor;
  let start = Date.now();
  const onStart = (pid: number): void => {
    start = Date.now();
    supervisor.watch(pid);
    options.onStart?.(pid);
  };
  const { code, signal } = await launch(
    { args: wrapped(command, workdir), cwd: resolve(cwd ?? ''), env, outputs },
    onStart,
  ).finally(() => supervisor.end());
  const complete = Date.now();

  const { stop } = supervisor;
  const exitCode =
    stop?.cause === 'out-of-memory' ? 137 : (code ?? 128 + constants.signals[signal!]);
  const message =
    exitCode === 0 && !stop ? '' : [endOfStderr(workdir), stop?.why].filter(Boolean).join('\n');
  const cpuTime = Math.max(reportedCpuTime(workdir) ?? 0, tree.cpuTime ?? 0);
  return defined({
    exitCode,
    cause: stop?.cause,
    message: message || undefined,
    start,
    complete,
    nativeId: String(tree.leader),
    hostname: hostname(),
    workdir,
    acceleratorIds:
      attempt.resources.accelerator && env.CUDA_VISIBLE_DEVICES?.split(',').filter(Boolean),
    usage: defined({ peakRss: tree.peakRss, realtime: complete - start, cpuTime }),
  });
}

function environmentOf(
  base: NodeJS.ProcessEnv,
  attempt: Attempt,
  { env: given }: Lease,
): NodeJS.ProcessEnv {
  const env: NodeJS.ProcessEnv = { ...base, ...attempt.env, ...given, [MARK]: attempt.id };
  if (!given.CUDA_VISIBLE_DEVICES) return env;
  env.CUDA_VISIBLE_DEVICES = visibleDevices(given.CUDA_VISIBLE_DEVICES.split(',')).join(',');
  // nvidia-smi numbers devices by bus, and CUDA by speed unless it is told otherwise.
  if (!inheritedDevices()) env.CUDA_DEVICE_ORDER ??= 'PCI_BUS_ID';
  return env;
}
