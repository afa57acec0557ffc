// Keeps a job off the nodes that its attempt `avoids`, as long as Slurm has others for it.
import { formatHostlist } from '../../model/hostlist.ts';
import { waysToAvoid } from '../../model/placement.ts';
import { call } from './commands.ts';
import { valueIn } from './flags.ts';
import type { Job } from './jobs.ts';

/** How Slurm says that the nodes which a job may have are down or drained. */
const NO_NODES = /^(ReqNodeNotAvail|Nodes.required.for.job.are.DOWN)/;

/** The trials that are under way, by their flags. Many retries ask the same at once. */
const trials = new Map<string, Promise<boolean>>();

export class Avoidance {
  readonly #nodes: readonly string[];
  readonly #flags: readonly string[];
  /** What the job excludes. Undefined of one that an earlier driver submitted. */
  #excluded?: string;

  /** `flags` are the job's, with no regard to `nodes`. */
  constructor(nodes: readonly string[], flags: readonly string[]) {
    this.#nodes = nodes;
    this.#flags = flags;
  }

  async flagsToSubmit(): Promise<readonly string[]> {
    this.#excluded = await this.#mostToExclude();
    return this.#excluded ? this.#excluding(this.#excluded) : this.#flags;
  }

  /** Lets a pending job back on the nodes, if the others have gone since it was submitted. */
  async reconsider({ id, state, reason = '' }: Job): Promise<void> {
    if (state !== 'PENDING' || !NO_NODES.test(reason) || this.#excluded === this.#always) return;
    const excluded = await this.#mostToExclude();
    if (excluded === this.#excluded) return;
    const { code } = await call('scontrol', ['update', `JobId=${id}`, `ExcNodeList=${excluded}`]);
    if (code === 0) this.#excluded = excluded;
  }

  /** What the job excludes in any case. */
  get #always(): string {
    return valueIn(this.#flags, '--exclude=', '-x') ?? '';
  }

  async #mostToExclude(): Promise<string> {
    for (const nodes of waysToAvoid(this.#nodes)) {
      const excluded = [this.#always, formatHostlist(nodes)].filter(Boolean).join();
      if (await couldStart(this.#excluding(excluded))) return excluded;
    }
    return this.#always;
  }

  /** Of two flags of one name, the later counts. */
  #excluding(hostlist: string): string[] {
    return [...this.#flags, `--exclude=${hostlist}`];
  }
}

/** Only Slurm knows which nodes are up, and what the user's own flags rule out. */
function couldStart(flags: readonly string[]): Promise<boolean> {
  const key = flags.join('\0');
  const trial =
    trials.get(key) ??
    call('sbatch', ['--test-only', ...flags], '#!/bin/sh\n').then(({ code }) => {
      trials.delete(key);
      return code === 0;
    });
  trials.set(key, trial);
  return trial;
}
