// One writer for a run folder. Each driver creates the next numbered file in `drivers/`, and the
// highest number owns the folder. None is ever removed, so two that start together cannot both win.
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { orUndefined } from '../lib/or-undefined.ts';
import { processes } from '../executors/local/processes.ts';
import { AllotError } from '../model/errors.ts';
import { parsedJson } from '../lib/plain.ts';
import { formatDuration } from '../model/units.ts';

const DRIVERS = 'drivers';

const BEAT = 5000;
/** How often a driver looks for a request to cancel. */
const LISTEN = 250;
/** A driver on another host is taken for dead after so long with no beat. NFS caches dates for a minute. */
const SILENCE = 90_000;
/** A file is empty only between its creation and its first write. */
const EMPTY = 1000;

const holderSchema = z.object({
  hostname: z.string(),
  pid: z.int(),
  birth: z.string(),
  left: z.boolean(),
});

function lastIn(dir: string): number {
  const folder = join(dir, DRIVERS);
  return (existsSync(folder) ? readdirSync(folder) : []).reduce(
    (last, name) => Math.max(last, Number(name) || 0),
    0,
  );
}

/** Says who drives the run, if anyone does. `now` should be by the file system's clock. */
export function liveDriverOf(
  dir: string,
  now = Date.now(),
  number = lastIn(dir),
): string | undefined {
  if (number === 0) return undefined;
  const file = join(dir, DRIVERS, `${number}`);
  const silence = Math.max(0, now - statSync(file).mtimeMs);
  const holder = holderSchema.safeParse(parsedJson(readFileSync(file, 'utf8'))).data;
  if (!holder) return silence < EMPTY ? 'a process that is just starting' : undefined;
  if (holder.left) return undefined;
  if (holder.hostname === hostname())
    return processes.birthOf(holder.pid) === holder.birth ? `process ${holder.pid}` : undefined;
  const wait = formatDuration(Math.ceil((SILENCE - silence) / 1000) * 1000);
  return silence < SILENCE
    ? `process ${holder.pid} on ${holder.hostname} (if that is dead, this passes in ${wait})`
    : undefined;
}

function cancelFileOf(dir: string, number: number): string {
  return join(dir, DRIVERS, `${number}.cancel`);
}

/** Asks the folder's driver to cancel the run. A file reaches one on another host, or within a program. */
export function askToCancel(dir: string): void {
  writeFileSync(cancelFileOf(dir, lastIn(dir)), '');
}

export class Lock {
  readonly #dir: string;
  readonly #number: number;
  readonly #self = {
    hostname: hostname(),
    pid: process.pid,
    birth: processes.birthOf(process.pid),
  };
  readonly #timers: NodeJS.Timeout[];
  readonly #cancel = new AbortController();
  #checked = Date.now();

  /** Throws if another driver lives. */
  constructor(dir: string) {
    this.#dir = dir;
    mkdirSync(join(dir, DRIVERS), { recursive: true });
    const last = lastIn(dir);
    this.#number = last + 1;
    const driver =
      liveDriverOf(dir, fileSystemTime(dir), last) ??
      (this.#create() ? undefined : 'a process that is just starting');
    if (driver)
      throw new AllotError('run-folder', `this run is being driven by ${driver}.`, { file: dir });
    const listen = (): void => {
      if (existsSync(cancelFileOf(dir, this.#number))) this.#cancel.abort();
    };
    this.#timers = [
      setInterval(() => this.#sign(false), BEAT).unref(),
      setInterval(listen, LISTEN).unref(),
    ];
  }

  get cancelled(): AbortSignal {
    return this.#cancel.signal;
  }

  /** False once another host has taken the folder over, as it may while this process is suspended. */
  get isHeld(): boolean {
    if (Date.now() - this.#checked < BEAT) return true;
    if (lastIn(this.#dir) > this.#number) return false;
    this.#checked = Date.now();
    return true;
  }

  release(): void {
    for (const timer of this.#timers) clearInterval(timer);
    this.#sign(true);
  }

  #create(): boolean {
    try {
      this.#write(false, 'wx');
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
      throw error;
    }
  }

  #sign(left: boolean): void {
    // The journal's next write meets the same trouble, and tells of it.
    orUndefined(() => this.#write(left, 'r+'));
  }

  /** Always of one length, so that writing it again needs no truncation, and no room on the disk. */
  #write(left: boolean, flag: string): void {
    const text = `${JSON.stringify({ ...this.#self, left })}${left ? ' ' : ''}\n`;
    writeFileSync(join(this.#dir, DRIVERS, `${this.#number}`), text, { flag });
  }
}

/** Two hosts' clocks may differ, but both date their files by the server's. */
function fileSystemTime(dir: string): number {
  const probe = join(dir, DRIVERS, `.${crypto.randomUUID()}`);
  writeFileSync(probe, '');
  const { mtimeMs } = statSync(probe);
  rmSync(probe);
  return mtimeMs;
}
