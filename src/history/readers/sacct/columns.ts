// The columns of `sacct` that matter here, and how Slurm spells their values.
import { BoundedCache } from '../../../lib/cache.ts';
import { DAY, HOUR, MB, MINUTE, readSize, SECOND } from '../../../model/units.ts';
import { keyOf, type Kind } from '../columns.ts';
import { Fault } from '../../source.ts';

/** A list of trackable resources, such as `cpu=4,mem=8G,node=2`. Each is a sum over all nodes. */
export interface Tres {
  readonly cpus?: number;
  readonly memory?: number;
  readonly nodes?: number;
  readonly gpus?: number;
  readonly gpuType?: string;
  /** Only in a list of usage, as is `gpuMemory`. Slurm's percentages are summed over the GPUs. */
  readonly busyGpus?: number;
  readonly gpuMemory?: number;
}

/** Before Slurm 21.08, `ReqMem` says what it is for. Since then it is for the whole job. */
interface MemoryRequest {
  readonly bytes: number;
  readonly per: 'cpu' | 'node' | 'job';
}

/** How a job or step ended, by the long names of its states. */
export const STATES = [
  'BOOT_FAIL',
  'CANCELLED',
  'COMPLETED',
  'COMPLETING',
  'CONFIGURING',
  'DEADLINE',
  'FAILED',
  'NODE_FAIL',
  'OUT_OF_MEMORY',
  'PENDING',
  'PREEMPTED',
  'REQUEUED',
  'RESIZING',
  'REVOKED',
  'RUNNING',
  'SUSPENDED',
  'TIMEOUT',
] as const;

export type State = (typeof STATES)[number];

/** One row: a job, or one of its steps. Times are milliseconds, and sizes bytes. */
export interface SacctRow {
  id?: string;
  /** Given only where there is no `id`. From Slurm 25.05, a step too may have a time limit. */
  isStep?: boolean | 'perhaps';
  cluster?: string;
  name?: string;
  user?: string;
  account?: string;
  partition?: string;
  state?: State;
  exit?: { readonly code: number; readonly signal: number };
  submit?: number;
  eligible?: number;
  start?: number;
  end?: number;
  elapsed?: number;
  timeLimit?: number;
  allocated?: Tres;
  requested?: Tres;
  gres?: Tres;
  memory?: MemoryRequest;
  cpus?: number;
  nodes?: number;
  tasks?: number;
  /** Elapsed time × cpus, whether or not they were busy. */
  reservedCpuTime?: number;
  totalCpu?: number;
  userCpu?: number;
  systemCpu?: number;
  /** The mean over a step's tasks, as is `meanRss`. */
  meanCpu?: number;
  meanRss?: number;
  /** The peak of a step's largest task. */
  maxRss?: number;
  /** The sum over a step's tasks. */
  usage?: Tres;
}

const NO_VALUE = /^(Unknown|None|UNLIMITED|Partition_Limit|INVALID|\d+\?|N\/?A|NaN|-)$/i;
const JOB_ID = /^\d+(_\d+|_\[[^\]]*\]?|\+\d+)?(\.\S+)?$/;
const CLOCK = /^(?:(\d{1,6})-)?(?:(\d{1,6}):)?(\d\d?):(\d\d(?:[.,]\d+)?)$/;
const DATE = /^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?$/;
const KNOWN_STATES = new Map<string, State>(STATES.map((state) => [state, state]));

function sizeOf(text: string): number | undefined {
  const bytes = readSize(text.replace(/,(?=\d\d?\D)/, '.'));
  return bytes !== undefined && bytes <= Number.MAX_SAFE_INTEGER ? bytes : undefined;
}

/** Slurm prints a count of 2,048 as `2K`. */
function countOf(text: string): number | undefined {
  const [, number, thousands] = /^(\d{1,9}(?:\.\d+)?)(K?)$/.exec(text) ?? [];
  return number === undefined ? undefined : Math.round(Number(number) * (thousands ? 1024 : 1));
}

function tresOf(text: string): Tres | undefined {
  let cpus, memory, nodes, gpus, gpuType, busyGpus, gpuMemory;
  let typedGpus = 0;
  for (const item of text.split(',')) {
    const at = item.indexOf('=');
    if (at < 0) return undefined;
    const [name, value] = [item.slice(0, at), item.slice(at + 1)];
    if (name === 'cpu') cpus = countOf(value);
    else if (name === 'node') nodes = countOf(value);
    else if (name === 'gres/gpu') gpus = countOf(value);
    else if (name === 'gres/gpuutil') busyGpus = countOf(value);
    else if (name === 'gres/gpumem') gpuMemory = sizeOf(value);
    else if (name === 'mem' && (memory = sizeOf(value)) === undefined) return undefined;
    else if (name.startsWith('gres/gpu:')) {
      gpuType = typedGpus > 0 ? undefined : name.slice('gres/gpu:'.length);
      typedGpus += countOf(value) ?? 0;
    }
  }
  gpus ??= typedGpus || undefined;
  busyGpus &&= busyGpus / 100;
  return { cpus, memory, nodes, gpus, gpuType, busyGpus, gpuMemory };
}

function counting(unit: number, wanted: string): Kind<number> {
  return { wanted, read: (text) => (/^\d{1,11}$/.test(text) ? Number(text) * unit : undefined) };
}

/** Most jobs repeat one of a few values, and can share what is made of it. */
function shared<Value>({ wanted, read }: Kind<Value>): Kind<Value> {
  const values = new BoundedCache<Value | undefined>(10_000);
  return { wanted, read: (cell) => values.get(cell, () => read(cell)) };
}

const text: Kind<string> = { wanted: 'text', read: (cell) => cell };
const jobId: Kind<string> = {
  wanted: 'the id of a job or step',
  read: (cell) => (JOB_ID.test(cell) ? cell : undefined),
};
const count: Kind<number> = { wanted: 'a whole number', read: countOf };
const size: Kind<number> = { wanted: 'a size such as 1536K', read: sizeOf };
/** `--noconvert` prints bytes, in whole kilobytes. Any other small number has lost its unit. */
const peak: Kind<number> = {
  wanted: size.wanted,
  read(cell) {
    const bare = Number(cell);
    return bare < MB && bare % 1024 > 0 ? undefined : sizeOf(cell);
  },
};
const tres: Kind<Tres> = { wanted: 'a list such as cpu=4,mem=8G', read: tresOf };
const seconds = counting(SECOND, 'a number of seconds');
const clock: Kind<number> = {
  wanted: 'a time such as 1-02:30:00',
  read(cell) {
    const [, days = 0, hours = 0, minutes, rest] = CLOCK.exec(cell) ?? [];
    if (rest === undefined) return undefined;
    const last = Math.round(Number(rest.replace(',', '.')) * SECOND);
    return Number(days) * DAY + Number(hours) * HOUR + Number(minutes) * MINUTE + last;
  },
};
const date: Kind<number> = {
  wanted: 'a date such as 2025-09-12T14:06:12, which sacct prints unless SLURM_TIME_FORMAT is set',
  read: (cell) => (DATE.test(cell) ? Date.parse(cell) || undefined : seconds.read(cell)),
};
const state: Kind<State> = {
  wanted: "one of Slurm's states",
  read: (cell) => KNOWN_STATES.get(cell.toUpperCase().replace(/ BY \d+$/, '')),
};
const exit: Kind<SacctRow['exit']> = {
  wanted: 'an exit code and a signal, such as 0:9',
  read(cell) {
    const [, code, signal] = /^(\d{1,3}):(\d{1,3})$/.exec(cell) ?? [];
    return code === undefined ? undefined : { code: Number(code), signal: Number(signal) };
  },
};
const memory: Kind<MemoryRequest> = {
  wanted: 'a size with its unit, such as 4G, 4Gn or 500Mc',
  read(cell) {
    const [, amount = '', per] = /^(0|.*[KMGTP])([cn]?)$/.exec(cell) ?? [];
    const bytes = sizeOf(amount);
    return bytes === undefined
      ? undefined
      : { bytes, per: per === 'c' ? 'cpu' : per === 'n' ? 'node' : 'job' };
  },
};
/** Before Slurm 20.11, GPUs may be only in `AllocGRES`, as `gpu:2` or `gpu:a100:2`. */
const gres: Kind<Tres> = {
  wanted: 'a list such as gpu:2',
  read(cell) {
    const [, gpuType, gpus] = /(?:^|,)gpu:(?:([^:,]+):)?(\d{1,6})(?:$|[,(])/.exec(cell) ?? [];
    return { gpus: gpus === undefined ? undefined : Number(gpus), gpuType };
  },
};

type Column = {
  [Field in keyof SacctRow]-?: readonly [field: Field, kind: Kind<SacctRow[Field]>];
}[keyof SacctRow];

/** Of two columns for one field, the earlier is read. */
// prettier-ignore
const COLUMNS: Record<string, Column> = {
  JobID: ['id', jobId], JobIDRaw: ['id', jobId], Cluster: ['cluster', text], JobName: ['name', text],
  User: ['user', text], UID: ['user', text], Account: ['account', text], Partition: ['partition', text],
  State: ['state', shared(state)], ExitCode: ['exit', shared(exit)],
  Submit: ['submit', date], Eligible: ['eligible', date], Start: ['start', date], End: ['end', date],
  ElapsedRaw: ['elapsed', seconds], Elapsed: ['elapsed', clock],
  TimelimitRaw: ['timeLimit', counting(MINUTE, 'a number of minutes')], Timelimit: ['timeLimit', clock],
  AllocTRES: ['allocated', shared(tres)], ReqTRES: ['requested', shared(tres)], AllocGRES: ['gres', gres], ReqMem: ['memory', shared(memory)],
  AllocCPUS: ['cpus', count], NCPUS: ['cpus', count], ReqCPUS: ['cpus', count],
  NNodes: ['nodes', count], AllocNodes: ['nodes', count], ReqNodes: ['nodes', count], NTasks: ['tasks', count],
  CPUTimeRAW: ['reservedCpuTime', seconds], CPUTime: ['reservedCpuTime', clock],
  TotalCPU: ['totalCpu', clock], UserCPU: ['userCpu', clock], SystemCPU: ['systemCpu', clock], AveCPU: ['meanCpu', clock],
  MaxRSS: ['maxRss', peak], AveRSS: ['meanRss', size], TRESUsageInTot: ['usage', tres],
};

/** A step leaves these columns empty, which tells it from a job where no id does. The surest come first. */
const JOB_ONLY = ['user', 'partition', 'timelimit', 'timelimitraw'];

/** `sacct` prints these for steps alone, though a site's own export may put them on the job. */
export function hasFiguresOfStep({ maxRss, meanRss, usage, tasks }: SacctRow): boolean {
  return (maxRss ?? meanRss ?? usage ?? tasks) !== undefined;
}

/** Turns the cells under one header into rows. */
export class Header {
  readonly fields = new Set<keyof SacctRow>();
  readonly #columns: (readonly [index: number, heading: string, ...Column])[] = [];
  readonly #jobOnly: number;
  readonly #goesByLimit: boolean;

  constructor(headings: readonly string[]) {
    const keys = headings.map(keyOf);
    const jobOnly = JOB_ONLY.find((key) => keys.includes(key));
    this.#jobOnly = jobOnly ? keys.indexOf(jobOnly) : -1;
    this.#goesByLimit = jobOnly?.startsWith('timelimit') ?? false;
    for (const [heading, column] of Object.entries(COLUMNS)) {
      const index = keys.indexOf(keyOf(heading));
      if (index < 0 || this.fields.has(column[0])) continue;
      this.fields.add(column[0]);
      this.#columns.push([index, heading, ...column]);
    }
  }

  get tellsSteps(): boolean {
    return this.fields.has('id') || this.#jobOnly >= 0;
  }

  read(cells: readonly string[]): SacctRow | Fault {
    const row: Record<string, unknown> = {};
    for (const [index, heading, field, kind] of this.#columns) {
      const cell = cells[index]!.trim();
      row[field] = cell === '' ? undefined : kind.read(cell);
      if (row[field] === undefined && cell !== '' && !NO_VALUE.test(cell))
        return new Fault(`${heading} is not ${kind.wanted}`, cell);
    }
    if (this.fields.has('id')) return row.id === undefined ? new Fault('it has no JobID') : row;
    row.isStep = cells[this.#jobOnly]!.trim() === '';
    if (this.#goesByLimit && hasFiguresOfStep(row)) row.isStep ||= 'perhaps';
    return row;
  }
}
