// What Slurm says of jobs. However many attempts ask, each question is one call.
import { setTimeout as sleep } from 'node:timers/promises';
import { DAY, HOUR, MINUTE, parseSize, SECOND } from '../../model/units.ts';
import { batched, call, query } from './commands.ts';

export interface Job {
  readonly id: string;
  /** Slurm gives a job's id to others in time, so a job is known by its name. */
  readonly name: string;
  readonly state: string;
  /** As a shell would report it. */
  readonly exitCode: number;
  readonly start?: number;
  readonly complete?: number;
  readonly nodes?: string;
  readonly reason?: string;
  readonly peakRss?: number;
  readonly cpuTime?: number;
}

const QUEUE_FIELDS = 'JobID:|,State:|,StartTime:|,EndTime:|,NodeList:|,exit_code:|,Reason:|,Name:';
const ACCOUNT_FIELDS = 'JobID,State,Start,End,NodeList,ExitCode,MaxRSS,TotalCPU,JobName';

const SHORTEST_PAUSE = 500;
/** A run is polled less often as it ages, so that a pause is at most this share of its age. */
const PAUSE_SHARE = 0.05;

export class Jobs {
  readonly #longestPause: number;
  readonly #warn: (message: string) => void;
  #since = Date.now();
  #next?: Promise<ReadonlyMap<string, Job>>;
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
  async poll(name: string, id = name): Promise<Job | undefined> {
    this.#last = this.#next ??= this.#last.then(() => this.#pollAll());
    const jobs = await this.#next;
    return jobs.get(name) ?? jobs.get(id);
  }

  /** Makes polls frequent again, for when someone is waiting. */
  hurry(): void {
    this.#since = Date.now();
    this.#pausing.abort();
  }

  async #pollAll(): Promise<Map<string, Job>> {
    const pause = Math.min(
      Math.max((Date.now() - this.#since) * PAUSE_SHARE, SHORTEST_PAUSE),
      this.#longestPause,
    );
    this.#pausing = new AbortController();
    await sleep(pause, undefined, this.#pausing).catch(() => {});
    // Whoever asks from now on may have submitted after this poll began.
    this.#next = undefined;
    const args = ['--me', '--all', '--noheader', '--states=all', `--Format=${QUEUE_FIELDS}`];
    const output = await query('squeue', args, ({ stderr }) => {
      this.#warn(`waiting for Slurm, which says: ${stderr}`);
      return true;
    });
    return new Map(
      readQueue(output).flatMap((job) => [job.name, job.id].map((key) => [key, job] as const)),
    );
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
  async account(id: string, name: string): Promise<Job | undefined> {
    if (!this.#hasAccounting) return undefined;
    return (await this.#accounts(id)).find((job) => job.name === name);
  }

  /** It may fail, so ask again while the job lasts. */
  readonly cancel = batched((ids: string[]) => call('scancel', ids));
}

/** In the order of their ids, so that of two with one name, the later is last. */
export function readQueue(output: string): Job[] {
  const jobs = rowsOf(output).map((cells): Job => {
    const [status = '', reason, name = ''] = cells.slice(5);
    return {
      ...jobOf(cells),
      name,
      reason,
      exitCode: shellCode(status),
    };
  });
  return jobs.sort((a, b) => parseInt(a.id) - parseInt(b.id));
}

/** A job's steps follow it, and only they have peaks. */
export function readAccounts(output: string): Job[] {
  const jobs: Job[] = [];
  for (const cells of rowsOf(output)) {
    const [status = '', maxRss, totalCpu = '', name = ''] = cells.slice(5);

    if (!cells[0]!.includes('.'))
      jobs.push({
        ...jobOf(cells),
        name,
        exitCode: shellCode(status),
        cpuTime: millisecondsIn(totalCpu),
      });
    else if (maxRss && jobs.length > 0) {
      const job = jobs.pop()!;
      jobs.push({ ...job, peakRss: Math.max(job.peakRss ?? 0, parseSize(maxRss)) });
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

function jobOf([id = '', state = '', start, end, nodes]: string[]): Omit<Job, 'name' | 'exitCode'> {
  const timeOf = (seconds?: string): number | undefined => Number(seconds) * 1000 || undefined;
  const placed = nodes === '' || nodes === 'None assigned' ? undefined : nodes;
  // `sacct` prints "CANCELLED by 1000".
  return {
    id,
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
