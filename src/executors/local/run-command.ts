import { existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Lease } from '../../host/lease.ts';
import type { Attempt } from '../../model/attempt.ts';
import { AllotError, invalid } from '../../model/errors.ts';
import type { Outcome } from '../../model/outcome.ts';
import { withProof } from '../output.ts';
import { type Exit, exitIn, NOT_RUN, prepareProgram, readIn } from '../workdir.ts';
import { inheritedDevices, visibleDevices } from './devices.ts';
import { type Launch, launch } from './launcher.ts';
import { localOutcome } from './outcome.ts';
import { Supervisor } from './supervisor.ts';
import { MARK } from './tree.ts';
import { followWrapper, wrapped } from './wrapper.ts';
import { privateMode } from '../private-files.ts';

/** How often a command is sent to a new launcher, if each is killed before it has started it. */
const MOST_LAUNCHES = 10;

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
  const workdir = resolve(options.workdir ?? mkdtempSync(join(tmpdir(), 'allot-')));
  mkdirSync(workdir, { recursive: true });
  for (const file of ['started', 'exit', 'stdout', 'stderr'])
    rmSync(join(workdir, file), { force: true });
  return runCommandIn(workdir, attempt, lease, options);
}

/** `workdir` must exist, and must not have been used. */
export async function runCommandIn(
  workdir: string,
  attempt: Attempt,
  lease: Lease,
  options: CommandOptions,
): Promise<Outcome> {
  const { command, cwd, name } = attempt.task;
  if (command === undefined) throw invalid(`task "${name}" has no command to run.`);
  if (cwd !== undefined && !existsSync(cwd)) throw invalid(`its cwd, ${cwd}, does not exist.`);

  const booked = lease.env.CUDA_VISIBLE_DEVICES ? lease.env.CUDA_VISIBLE_DEVICES.split(',') : [];
  if (visibleDevices(booked).length < booked.length)
    throw invalid(
      'it was placed on a GPU that CUDA_VISIBLE_DEVICES does not have. Describe only those that it has, or unset it.',
    );

  const env = environmentOf(options.env ?? process.env, attempt, lease);
  const order: Launch = {
    program: wrapped(prepareProgram(command, workdir), attempt, workdir, env),
    cwd: resolve(cwd ?? ''),
    env,
    outputs: [join(workdir, 'stdout'), join(workdir, 'stderr')],
    mode: privateMode(workdir),
  };
  const supervisor = new Supervisor(attempt, lease, workdir);
  const onStart = (pid: number, time: number): void => {
    supervisor.watch(pid, time);
    options.onStart?.(pid);
  };

  /** A command outlives its launcher. If it is sent twice, `started` lets only one wrapper run it. */
  const run = async (): Promise<Exit> => {
    for (let launches = 1; launches <= MOST_LAUNCHES; launches++) {
      const end = await launch(order, onStart);
      const written = exitIn(workdir);
      if (end && end.code !== NOT_RUN) {
        const code = written?.code ?? end.code ?? 128 + constants.signals[end.signal!];
        return { code, cpuTime: written?.cpuTime ?? 0, time: end.time };
      }
      const isClaimed = (!end || launches > 1) && readIn(workdir, 'started') !== undefined;
      const exit = isClaimed ? await followWrapper(attempt, workdir, supervisor) : written;
      if (exit) return exit;
      if (end)
        throw new AllotError('run-folder', 'the start of a command could not be recorded.', {
          file: workdir,
        });
      if (isClaimed) throw new Error('the command was killed, and left no exit status.');
    }
    throw new Error('the process that starts commands keeps being killed.');
  };
  const exit = await run().finally(() => supervisor.end());
  return withProof(
    attempt,
    localOutcome(attempt, supervisor, exit, workdir, env.CUDA_VISIBLE_DEVICES),
  );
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
