// Starts commands from a small second process. A fork costs in proportion to the memory of the
// process that makes it, and a driver of many tasks is large.
import { type ChildProcess, spawn } from 'node:child_process';

/** A command for `/bin/sh`, to run in a session of its own with its output in files. */
export interface Launch {
  readonly args: readonly string[];
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  readonly outputs: readonly [stdout: string, stderr: string];
}

export interface ProcessEnd {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
}

type Reply = { id: number } & ({ pid: number } | { exit: ProcessEnd } | { error: string });

/** The launcher's whole program. It is passed as text, so it may use nothing from this module. */
function serve(children: typeof import('node:child_process'), fs: typeof import('node:fs')): void {
  const reply = (message: Reply): boolean => process.send!(message, undefined, {}, () => {});
  process.on('disconnect', () => process.exit());
  process.on('message', ({ id, args, cwd, env, outputs }: Launch & { id: number }) => {
    const files: number[] = [];
    try {
      for (const path of outputs) files.push(fs.openSync(path, 'w'));
      const child = children.spawn('/bin/sh', args, {
        cwd,
        env,
        detached: true,
        stdio: ['ignore', ...files],
      });
      child.on('error', ({ message }) => reply({ id, error: message }));
      child.on('exit', (code, signal) => reply({ id, exit: { code, signal } }));
      if (child.pid !== undefined) reply({ id, pid: child.pid });
    } catch (error) {
      reply({ id, error: (error as Error).message });
    }
    for (const file of files) fs.closeSync(file);
  });
}

const listeners = new Map<number, (reply: Reply) => void>();
let launcher: ChildProcess | undefined;
let launches = 0;

function startLauncher(): ChildProcess {
  const program = `(${serve.toString()})(require('node:child_process'), require('node:fs'))`;
  // Its own session keeps a terminal's Ctrl-C from it, and it ends when this process does.
  const child = spawn(process.execPath, ['-e', program], {
    cwd: '/',
    env: {},
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const fail = (): void => {
    if (launcher !== child) return;
    launcher = undefined;
    for (const [id, listener] of listeners)
      listener({ id, error: 'the process that starts commands has died' });
  };
  child.on('message', (reply: Reply) => listeners.get(reply.id)?.(reply));
  child.on('error', fail).on('disconnect', fail).unref();
  return child;
}

/** Resolves when the command has ended, and rejects if it could not be started or followed. */
export function launch(command: Launch, onStart: (pid: number) => void): Promise<ProcessEnd> {
  const id = launches++;
  const child = (launcher ??= startLauncher());
  return new Promise((resolve, reject) => {
    listeners.set(id, (reply) => {
      if ('pid' in reply) return onStart(reply.pid);
      listeners.delete(id);
      if (listeners.size === 0) child.channel?.unref();
      if ('exit' in reply) resolve(reply.exit);
      else reject(new Error(reply.error));
    });
    child.channel?.ref();
    child.send({ id, ...command });
  });
}
