// Starts commands from a small second process. A fork costs in proportion to the memory of the
// process that makes it, and a driver of many tasks is large. The launcher also takes the times, since
// a driver that is busy or suspended hears of a start or an end late.
import { type ChildProcess, spawn } from 'node:child_process';

/** A program to run in a session of its own, with its output added to files. */
export interface Launch {
  readonly program: readonly [string, ...string[]];
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  readonly outputs: readonly [stdout: string, stderr: string];
  /** Of the outputs. */
  readonly mode: number;
}

export interface ProcessEnd {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly time: number;
}

type Reply =
  | { pid: number; time: number }
  | { end: ProcessEnd | undefined }
  | { error: string; code?: string };

const TOO_LONG =
  'its arguments or variables are too long for the system (E2BIG). Put the long one in a file.';

/**
 * The launcher's whole program, which answers each `Launch` with a `Reply` or two. It is text, since a
 * bundler would leave a file behind, and would rewrite a function to use helpers of its own.
 */
const PROGRAM = `
const { spawn } = require('node:child_process');
const { closeSync, openSync } = require('node:fs');
process.on('disconnect', () => process.exit());
process.on('message', ({ id, program, cwd, env, outputs, mode }) => {
  const reply = (what) => process.send({ id, ...what }, undefined, {}, () => {});
  const fail = ({ message, code }) => reply({ error: message, code });
  const files = [];
  try {
    for (const path of outputs) files.push(openSync(path, 'a', mode));
    const time = Date.now();
    const stdio = ['ignore', ...files];
    const child = spawn(program[0], program.slice(1), { cwd, env, detached: true, stdio });
    child.on('error', fail);
    child.on('exit', (code, signal) => reply({ end: { code, signal, time: Date.now() } }));
    if (child.pid !== undefined) reply({ pid: child.pid, time });
  } catch (error) {
    fail(error);
  }
  for (const file of files) closeSync(file);
});`;

const listeners = new Map<number, (reply: Reply) => void>();
let launcher: ChildProcess | undefined;
let launches = 0;

function startLauncher(): ChildProcess {
  // Node may need the environment to load, as with LD_LIBRARY_PATH, but its own options are not wanted.
  const env = Object.entries(process.env).filter(([name]) => !name.startsWith('NODE_'));
  // Its own session keeps a terminal's Ctrl-C from it, and it ends when this process does.
  const child = spawn(process.execPath, ['-e', PROGRAM], {
    cwd: '/',
    env: Object.fromEntries(env),
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const tellAll = (reply: Reply): void => {
    if (launcher !== child) return;
    launcher = undefined;
    for (const listener of listeners.values()) listener(reply);
  };
  const fail = (why: string): void =>
    tellAll({ error: `the process that starts commands, ${process.execPath}, failed: ${why}` });
  child.on('message', (reply: Reply & { id: number }) => listeners.get(reply.id)?.(reply));
  child.on('error', ({ message }) => fail(message));
  child.on('exit', (code) => (code ? fail(`exit ${code}`) : tellAll({ end: undefined })));
  return child;
}

/** Keeps this process alive, or lets it end. */
function hold(child: ChildProcess, how: 'ref' | 'unref'): void {
  child[how]();
  child.channel?.[how]();
}

/**
 * Resolves when the command has ended, and rejects if it could not be started. Undefined means that the
 * launcher was killed first: the command may be running, or may not have started.
 */
export function launch(
  command: Launch,
  onStart: (pid: number, time: number) => void,
): Promise<ProcessEnd | undefined> {
  const id = launches++;
  const child = (launcher ??= startLauncher());
  let hasStarted = false;
  return new Promise((resolve, reject) => {
    listeners.set(id, (reply) => {
      if ('pid' in reply) {
        hasStarted = true;
        return onStart(reply.pid, reply.time);
      }
      listeners.delete(id);
      if (listeners.size === 0) hold(child, 'unref');
      if ('end' in reply) return resolve(reply.end);
      if (hasStarted) return resolve(undefined);
      const { error, code } = reply;
      reject(Object.assign(new Error(code === 'E2BIG' ? TOO_LONG : error), { code }));
    });
    hold(child, 'ref');
    // If the launcher has died, its `exit` event tells of that.
    child.send({ id, ...command }, () => {});
  });
}
