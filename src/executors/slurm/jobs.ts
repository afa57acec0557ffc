// What Slurm says of jobs. However many attempts ask, each question is one call.
import { setTimeout as sleep } from 'node:timers/promises';
import { KNOWN_EXITS } from '../../model/causes.ts';
import { DAY, HOUR, MINUTE, parseSize, SECOND } from '../../model/units.ts';
import { batched, call, query } from './commands.ts';
import { hasEnded } from './states.ts';

export interface Job {
  /** That of an element of an array is like `12_3`. */
  readonly id: string;
  /** Slurm gives a job's id to others in time, so a job is known by its name, and `_INDEX` if it has one. */
  readonly key: string;
  readonly state: string;
  /** As a shell would report it. */
  readonly exitCode: number;
  readonly start?: number;
  readonly complete?: number;
  readonly nodes?: string;
  readonly reason?: string;
  /** While it is pending, this may be a list. */
  readonly partition?: string;
  readonly accounted?: Accounted;
}

/** What `sacct` says that a job used. */
export interface Accounted {
  readonly cpuTime?: number;
  /** Of the batch script. Under cgroups, a peak includes the page cache. */
  readonly scriptPeak?: number;
  /** Of the largest step that `srun` started. */
  readonly stepPeak?: number;
}

/** The user's jobs at one moment. */
interface Listing {
  /** By key, and by id. */
  readonly jobs: ReadonlyMap<string, Job>;
  /** The names of the arrays. */
  readonly arrays: ReadonlySet<string>;
}

const QUEUE_FIELDS =
  'JobArrayID:|,State:|,StartTime:|,EndTime:|,NodeList:|,exit_code:|,Reason:|,Name:|,Partition:';
const ACCOUNT_FIELDS = 'JobID,State,Start,End,NodeList,ExitCode,MaxRSS,TotalCPU,JobName,Partition';

const SHORTEST_PAUSE = 500;
/** A run is polled less often as it ages, so that a pause is at most this share of its age. */
const PAUSE_SHARE = 0.05;

export class Jobs {
  readonly #longestPause: number;
  readonly #warn: (message: string) => void;
  #since = Date.now();
  #next?: Promise<Listing>;
  #listing: Listing = { jobs: new Map(), arrays: new Set() };
  #last: Promise<unknown> = Promise.resolve();
  #pausing = new AbortController();
  #hasAccounting = true;

  constructor(longestPause: number, warn: (message: string) => void) {
    this.#longestPause = longestPause;
    this.#warn = warn;
  }

  /**
   * The job as the next poll finds it, which may be after an outage; undefined if it is not listed.
   * A site may rename jobs, so give the id too, if it is too fresh to have been reused.
   */
  async poll(key: string, id = key): Promise<Job | undefined> {
    const { jobs } = await this.#nextListing();
    return jobs.get(id) ?? jobs.get(key);
  }

  /** The ids of all the user's jobs that have not ended, as the next poll finds them. */
  async pollLive(): Promise<Set<string>> {
    const { jobs } = await this.#nextListing();
    return new Set([...jobs.values()].filter((job) => !hasEnded(job)).map(({ id }) => id));
  }

  /** Whether the last poll found any element of this array. */
  listsArray(name: string): boolean {
    return this.#listing.arrays.has(name);
  }

  #nextListing(): Promise<Listing> {
    return (this.#last = this.#next ??= this.#last.then(() => this.#pollAll()));
  }

  /** Makes polls frequent again, for when someone is waiting. */
  hurry(): void {
    this.#since = Date.now();
    this.#pausing.abort();
  }

  async #pollAll(): Promise<Listing> {
    const pause = Math.min(
      Math.max((Date.now() - this.#since) * PAUSE_SHARE, SHORTEST_PAUSE),
      this.#longestPause,
    );
    this.#pausing = new AbortController();
    await sleep(pause, undefined, this.#pausing).catch(() => {});
    // Whoever asks from now on may have submitted after this poll began.
    this.#next = undefined;
    const args = [
      '--me',
      '--all',
      '--array',
      '--noheader',
      '--states=all',
      `--Format=${QUEUE_FIELDS}`,
    ];
    const output = await query('squeue', args, ({ stderr }) => {
      this.#warn(`waiting for Slurm, which says: ${stderr}`);
      return true;
    });
    const jobs = readQueue(output);
    const elements = jobs.filter(({ id }) => id.includes('_'));
    return (this.#listing = {
      jobs: new Map(jobs.flatMap((job) => [job.key, job.id].map((key) => [key, job] as const))),
      arrays: new Set(elements.map(({ key }) => key.replace(/_\d+$/, ''))),
    });
  }

  readonly #accounts = batched(async (ids: string[]): Promise<Job[]> => {
    const args = [
      '--noheader',
      '--parsable2',
      `--format=${ACCOUNT_FIELDS}`,
      `--jobs=${ids.join()}`,
    ];
    const output = await query('sacct', args, () => false).catch(({ message }: Error) => {
      if (/disabled|not on the PATH/.test(message)) this.#hasAccounting = false;
      return '';
    });
    return readAccounts(output);
  });

  /** Undefined where the site keeps no accounts, or they cannot be read just now. */
  async account(id: string, key: string): Promise<Job | undefined> {
    if (!this.#hasAccounting) return undefined;
    return (await this.#accounts(id)).find((job) => job.key === key);
  }

  /** It may fail, so ask again while the job lasts. */
  readonly cancel = batched((ids: string[]) => call('scancel', ids));
}

/**
 * In the order of their ids, so that of two with one name, the later is last. A federation lists a job
 * once for each of its clusters, and those that have given it up come first.
 */
export function readQueue(output: string): Job[] {
  const jobs = rowsOf(output).map((cells): Job => {
    const [status = '', reason, name = '', partition] = cells.slice(5);
    return { ...jobOf(cells, name), reason, partition, exitCode: shellCode(status) };
  });
  const rankOf = ({ state }: Job): number => (state === 'REVOKED' ? 0 : 1);
  return jobs.sort((a, b) => parseInt(a.id) - parseInt(b.id) || rankOf(a) - rankOf(b));
}

/** A job's steps follow it, and only they have peaks. */
export function readAccounts(output: string): Job[] {
  const jobs: Job[] = [];
  for (const cells of rowsOf(output)) {
    const [status = '', maxRss, totalCpu = '', name = '', partition] = cells.slice(5);
    const [, step] = cells[0]!.split('.');
    if (step === undefined) {
      const accounted = { cpuTime: millisecondsIn(totalCpu) };
      // Before Slurm 25.11, `sacct` takes 128 off an exit code.
      const code = shellCode(status);
      const exitCode = KNOWN_EXITS.includes(code + 128) ? code + 128 : code;
      jobs.push({ ...jobOf(cells, name), partition, exitCode, accounted });
    } else if (maxRss && step !== 'extern' && jobs.length > 0) {
      const job = jobs.pop()!;
      const field = step === 'batch' ? 'scriptPeak' : 'stepPeak';
      const peak = Math.max(job.accounted![field] ?? 0, parseSize(maxRss));
      jobs.push({ ...job, accounted: { ...job.accounted, [field]: peak } });
    }
  }
  return jobs;
}

function rowsOf(output: string): string[][] {
  return output
    .split('\n')
    .filter((line) => /^\d/.test(line))
    .map((line) => line.trimEnd().split('|'));
}

function jobOf(
  [id = '', state = '', start, end, nodes]: string[],
  name: string,
): Omit<Job, 'exitCode'> {
  const timeOf = (seconds?: string): number | undefined => Number(seconds) * 1000 || undefined;
  const placed = nodes === '' || nodes === 'None assigned' ? undefined : nodes;
  // `sacct` prints "CANCELLED by 1000".
  return {
    id,
    key: name + (/_.*/.exec(id)?.[0] ?? ''),
    state: state.split(' ')[0]!,
    start: timeOf(start),
    complete: timeOf(end),
    nodes: placed,
  };
}

/** Slurm prints `code:signal`, but before 23.02 `squeue` prints a wait status. */
function shellCode(status: string): number {
  const [code = 0, signal = 0] = status.includes(':')
    ? status.split(':').map(Number)
    : [Number(status) >> 8, Number(status) & 0x7f];
  return signal > 0 ? 128 + signal : code;
}

/** `[DD-[HH:]]MM:SS[.mmm]`. */
function millisecondsIn(time: string): number | undefined {
  const parts = time.split(/[-:]/).reverse();
  const total = parts.reduce(
    (sum, part, at) => sum + Number(part) * [SECOND, MINUTE, HOUR, DAY][at]!,
    0,
  );
  return Math.round(total) || undefined;
}
