import { existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Lease } from '../../host/lease.ts';
import type { Attempt } from '../../model/attempt.ts';
import { invalid } from '../../model/errors.ts';
import type { Outcome } from '../../model/outcome.ts';
import { CLAIM, exitIn, programOf, RUN } from '../workdir.ts';
import { inheritedDevices, visibleDevices } from './devices.ts';
import { launch } from './launcher.ts';
import { outcomeOf } from './outcome.ts';
import { Supervisor } from './supervisor.ts';
import { MARK } from './tree.ts';

const WRAPPER = `allot_dir=$1; allot_who=$$; shift; ${CLAIM}; ${RUN}`;

/** The options of `runCommand`. */
export interface CommandOptions {
  /** The folder for `stdout`, `stderr`, `started` and `exit`. The default is a new temporary one, which is kept. */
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
  const isNew = mkdirSync(workdir, { recursive: true }) !== undefined;
  if (!isNew) for (const file of ['started', 'exit']) rmSync(join(workdir, file), { force: true });

  const env = environmentOf(options.env ?? process.env, attempt, lease);
  const outputs = [join(workdir, 'stdout'), join(workdir, 'stderr')] as const;
  const supervisor = new Supervisor(attempt, lease.signal);
  const onStart = (pid: number): void => {
    supervisor.watch(pid, Date.now());
    options.onStart?.(pid);
  };
  const args = ['-c', WRAPPER, wrapperName(attempt), workdir, ...programOf(command)];
  const { code, signal } = await launch(
    { args, cwd: resolve(cwd ?? ''), env, outputs },
    onStart,
  ).finally(() => supervisor.end());

  const exit = {
    code: code ?? 128 + constants.signals[signal!],
    cpuTime: exitIn(workdir)?.cpuTime ?? 0,
    time: Date.now(),
  };
  return outcomeOf(attempt, supervisor, exit, workdir, env.CUDA_VISIBLE_DEVICES);
}

/** Stands in the wrapper's command line, which tells it from a later process with the same id. */
export function wrapperName({ id }: Attempt): string {
  return `allot:${id}:`;
}

export function environmentOf(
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
