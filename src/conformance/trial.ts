// One run of `allot` under the executor that is being tested, in a folder of its own.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { quoted } from '../lib/shell.ts';
import { sourceOf } from '../load/executors.ts';
import { packageFile } from '../load/package-file.ts';
import type { Entry, JournalEntry } from '../history/journal/entries.ts';
import { JOURNAL } from '../history/journal/read.ts';
import type { WorkflowResult } from '../workflow/result.ts';
import type { ConformanceOptions } from './options.ts';
import type { LateStart, Question } from './probe.ts';

export interface Driver {
  readonly child: ChildProcess;
  readonly ended: Promise<{ code: number | null; stdout: string; stderr: string }>;
}

export type Case = (trial: Trial) => Promise<void>;

/** Long enough for a held command that still lived to have seen its release. */
export const SETTLE = 1000;

const POLL = 25;

export class Trial {
  readonly #options: ConformanceOptions;
  readonly #dir: string;
  readonly #deadline: number;
  readonly #drivers: Driver[] = [];

  constructor(options: ConformanceOptions) {
    this.#options = options;
    this.#dir = mkdtempSync(join(resolve(options.dir ?? tmpdir()), 'allot-conformance-'));
    this.#deadline = Date.now() + (options.timeout ?? 50_000);
  }

  /** Shell text that counts a start of the task `name`. */
  mark(name: string): string {
    return `echo $ALLOT_ATTEMPT >> ${quoted(this.path(`${name}.marks`))}`;
  }

  /** Shell text that marks a start, waits for `release`, and marks `NAME-end`. */
  held(name: string): string {
    const [go, dir] = [this.path('go'), this.#dir].map(quoted);
    const wait = `until [ -e ${go} ] || [ ! -d ${dir} ]; do sleep 0.1; done`;
    return `${this.mark(name)}; ${wait}; ${this.mark(`${name}-end`)}`;
  }

  /** A file that commands can write, and `read` gives back. */
  path(name: string): string {
    return join(this.#dir, name);
  }

  read(name: string): string {
    return existsSync(this.path(name)) ? readFileSync(this.path(name), 'utf8') : '';
  }

  release(): void {
    writeFileSync(this.path('go'), '');
  }

  marks(name: string): number {
    return this.#lines(`${name}.marks`).length;
  }

  entries<Type extends JournalEntry['type']>(type: Type): Entry<Type>[] {
    return this.#journal.filter((entry): entry is Entry<Type> => entry.type === type);
  }

  /** Leaves the journal as a driver that died at another moment would have. */
  rewriteJournal(change: (entries: JournalEntry[]) => JournalEntry[]): void {
    const lines = change(this.#journal).map((entry) => `${JSON.stringify(entry)}\n`);
    writeFileSync(this.path(join('run', JOURNAL)), lines.join(''));
  }

  /** Makes room for another run, once the last has ended. */
  forgetRun(): void {
    rmSync(this.path('run'), { recursive: true, force: true, maxRetries: 5 });
  }

  /** With no tasks, it resumes. */
  begin(tasks?: readonly object[], ...flags: string[]): Driver {
    if (tasks) writeFileSync(this.path('jobspec.json'), JSON.stringify({ tasks }));
    const resume = tasks ? [] : ['--resume'];
    return this.allot(
      'run',
      'jobspec.json',
      '--dir',
      'run',
      '--json',
      '--keep-going',
      ...resume,
      ...this.executorFlag,
      ...flags,
    );
  }

  get executorFlag(): string[] {
    const { executor, options } = this.#options;
    const json = options === undefined ? '' : `=${JSON.stringify(options)}`;
    return ['--executor', sourceOf(executor).name + json];
  }

  allot(...args: string[]): Driver {
    return this.#spawn('dist/lib/bin.js', args);
  }

  /** Sets the executor up in a process of its own, which prints its `Abilities`. */
  probe(late?: LateStart): Driver {
    const { executor, options } = this.#options;
    const question: Question = { executor: { ...sourceOf(executor), options }, late };
    return this.#spawn('dist/lib/conformance-probe.js', [JSON.stringify(question)]);
  }

  #spawn(program: string, args: readonly string[]): Driver {
    const main = packageFile(program);
    const env = { ...process.env, ...this.#options.env };
    const child = spawn(process.execPath, [main, ...args], { cwd: this.#dir, env });
    const ended = Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]).then(
      ([[code], stdout, stderr]) => ({ code: code as number | null, stdout, stderr }),
    );
    this.#drivers.push({ child, ended });
    return { child, ended };
  }

  /** What a driver prints under `--json`. */
  async resultOf<Result = WorkflowResult>({ child, ended }: Driver): Promise<Result> {
    await this.until('allot to end', () => !isRunning(child));
    const { stdout, stderr } = await ended;
    if (!stdout.startsWith('{')) throw new Error(`allot gave no result, and said:\n${stderr}`);
    return JSON.parse(stdout) as Result;
  }

  /** With a `driver`, it is an error if that ends first. */
  async until(what: string, check: () => unknown, driver?: Driver): Promise<void> {
    for (let hasEnded = false; !(await check()); hasEnded = !!driver && !isRunning(driver.child)) {
      // It may have done so just before it ended, so that is checked once more.
      if (driver && hasEnded)
        throw new Error(`allot ended before ${what}, and said:\n${(await driver.ended).stderr}`);
      if (Date.now() > this.#deadline)
        throw new Error(`the time ran out while waiting for ${what}.`);
      await sleep(POLL);
    }
  }

  async crash({ child, ended }: Driver): Promise<void> {
    child.kill('SIGKILL');
    await ended;
  }

  /** A command that is still held ends when the folder has gone. */
  async close(): Promise<void> {
    await Promise.all(this.#drivers.map((driver) => this.crash(driver)));
    rmSync(this.#dir, { recursive: true, force: true, maxRetries: 5 });
  }

  get #journal(): JournalEntry[] {
    return this.#lines(join('run', JOURNAL)).map((line) => JSON.parse(line) as JournalEntry);
  }

  #lines(name: string): string[] {
    return this.read(name).split('\n').slice(0, -1);
  }
}

function isRunning({ exitCode, signalCode }: ChildProcess): boolean {
  return exitCode === null && signalCode === null;
}
