import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync } from 'node:fs';
import { constants, hostname, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { onAbort } from '../../host/abort.ts';
import { systemClock } from '../../host/clock.ts';
import type { Lease } from '../../host/lease.ts';
import { copiesOf } from '../../model/amounts.ts';
import type { Attempt } from '../../model/attempt.ts';
import { invalid } from '../../model/errors.ts';
import type { Cause, Outcome } from '../../model/outcome.ts';
import { defined } from '../../model/plain.ts';
import { formatDuration, formatSize } from '../../model/units.ts';
import { inheritedDevices, visibleDevices } from './devices.ts';
import { endOfStderr, reportedCpuTime, wrapped } from './output.ts';
import { MARK, ProcessTree } from './tree.ts';

export interface CommandOptions {
  /** The folder for `stdout`, `stderr` and `exit`. The default is a new temporary one, which is kept. */
  workdir?: string;
  /** The variables to start from, under the attempt's and the lease's. The default is `process.env`. */
  env?: Readonly<Record<string, string | undefined>>;
  /** Called with the process id once the command has started. */
  onStart?: (pid: number) => void;
}

/** How long a command has between SIGTERM and SIGKILL. */
const GRACE = 2000;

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
  const files = ['stdout', 'stderr'].map((file) => openSync(join(workdir, file), 'w'));
  const start = Date.now();
  let child: ChildProcess;
  try {
    child = spawn('/bin/sh', wrapped(command, workdir), {
      cwd,
      env,
      detached: true,
      stdio: ['ignore', ...files],
    });
  } finally {
    files.forEach((file) => closeSync(file));
  }
  if (child.pid === undefined) throw (await once(child, 'error'))[0];

  const supervisor = new Supervisor(child.pid, attempt, lease.signal);
  options.onStart?.(child.pid);
  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
  const complete = Date.now();
  supervisor.end();

  const { stop, tree } = supervisor;
  const exitCode =
    stop?.cause === 'out-of-memory' ? 137 : (code ?? 128 + constants.signals[signal]);
  const message =
    exitCode === 0 && !stop ? '' : [endOfStderr(workdir), stop?.why].filter(Boolean).join('\n');
  const cpuTime = Math.max(reportedCpuTime(workdir) ?? 0, tree.cpuTime ?? 0);
  return defined({
    exitCode,
    cause: stop?.cause,
    message: message || undefined,
    start,
    complete,
    nativeId: String(child.pid),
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

/** Holds one command to its limits. */
class Supervisor {
  readonly tree: ProcessTree;
  stop?: { cause: Cause; why?: string };
  readonly #cleanUps: (() => void)[] = [];

  constructor(pid: number, { id, resources, shape }: Attempt, signal: AbortSignal) {
    const { memory = Infinity, time } = resources;
    // A task that spans nodes runs once, here, so it may use what all of them were booked for.
    const limit = memory * copiesOf(shape);
    this.tree = new ProcessTree(pid, id, (peak) => {
      if (peak <= limit) return;
      const why = `allot: killed at ${formatSize(peak)}, over its ${formatSize(limit)} of memory`;
      this.stop ??= { cause: 'out-of-memory', why };
      this.tree.signal('SIGKILL');
    });

    if (time !== undefined) {
      const why = `allot: stopped at its time limit of ${formatDuration(time)}`;
      this.#cleanUps.push(
        systemClock.after(time, () => this.#terminate({ cause: 'timeout', why })),
      );
    }
    const cancel = (): void => this.#terminate({ cause: 'cancelled' });
    if (signal.aborted) cancel();
    else this.#cleanUps.push(onAbort(signal, cancel));
  }

  #terminate(stop: Supervisor['stop']): void {
    if (this.stop) return;
    this.stop = stop;
    this.tree.signal('SIGTERM');
    this.#cleanUps.push(systemClock.after(GRACE, () => this.tree.signal('SIGKILL')));
  }

  end(): void {
    for (const cleanUp of this.#cleanUps) cleanUp();
    this.tree.end();
  }
}
