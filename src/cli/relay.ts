import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';

const STDERR = 2;
/** The descriptor on which the second process writes what belongs on stdout. */
export const RELAYED = 3;
/** After a signal, a client has so long to read what is left. */
const TIME_TO_READ = 2000;

/**
 * Runs this command again, in a second process whose stdout is this one's stderr. Loggers and child
 * processes write straight to descriptor 1, and Node has no other way to redirect that.
 */
export default async function relay(): Promise<number> {
  const args = [...process.execArgv, ...process.argv.slice(1), '--relayed'];
  const child = spawn(process.execPath, args, { stdio: ['inherit', STDERR, STDERR, 'pipe'] });
  const relayed = child.stdio[RELAYED] as Readable;
  const exited = once(child, 'exit');
  const giveUpIfUnread = (): void => {
    if (process.stdout.writableLength === 0) return;
    relayed.destroy();
    void exited.then(() => process.exit(1));
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => {
      child.kill(signal);
      setInterval(giveUpIfUnread, TIME_TO_READ);
    });
  }
  // If the reader has gone, this closes the pipe, which tells the second process.
  pipeline(relayed, process.stdout).catch(() => {});
  const [code] = (await once(child, 'close')) as [number | null];
  return code ?? 1;
}
