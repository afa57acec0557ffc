// Follows and measures the processes of running commands, with one scan of /proc for all of them.
import {
  HAS_PROC,
  listPids,
  type Process,
  processOf,
  proportionalOf,
  residentOf,
  variableOf,
} from './proc.ts';

/** Marks a command's processes, so that one is known even after it leaves its session and parent. */
export const MARK = 'ALLOT_ATTEMPT_ID';

const POLL = 50;
/** Where scans are slow they are spaced out, to take about this share of one cpu at most. */
const SCAN_SHARE = 0.2;

const trees = new Set<ProcessTree>();
let timer: NodeJS.Timeout | undefined;
/** Processes that belong to no tree are not read again, unless their pids may have been reused since. */
let strangers = { pids: new Set<number>(), seen: 0 };
const STRANGERS_LAST = 1000;

/** A session leader and all that it starts. */
export class ProcessTree {
  /** Undefined if the command ended before it was first measured. */
  peakRss?: number;
  cpuTime?: number;
  /** Undefined until the command has started. */
  leader?: number;
  readonly mark: string;
  members: Process[] = [];
  readonly #onMeasure: (peakRss: number) => void;

  constructor(mark: string, onMeasure: (peakRss: number) => void) {
    this.mark = mark;
    this.#onMeasure = onMeasure;
    if (!HAS_PROC) return;
    trees.add(this);
    timer ??= setTimeout(poll, POLL);
  }

  measure(): void {
    if (this.leader === undefined) return;
    const cpuTime = this.members.reduce((sum, member) => sum + member.cpuTime, 0);
    this.cpuTime = Math.max(this.cpuTime ?? 0, cpuTime);

    const pids = this.members.map(({ pid }) => pid).filter((pid) => pid !== this.leader);
    const resident = pids.map(residentOf);
    let peak = resident.reduce((most, one) => Math.max(most, one.peak), this.peakRss ?? 0);
    const shared = (): number => pids.reduce((sum, pid) => sum + proportionalOf(pid), 0);
    if (resident.reduce((sum, one) => sum + one.now, 0) > peak) {
      // Shares shift while they are read if a process ends, so a new peak must show twice.
      const first = shared();
      if (first > peak) peak = Math.max(peak, Math.min(first, shared()));
    }
    if (peak > 0) this.#onMeasure((this.peakRss = peak));
  }

  /** Signals every process once. Only SIGKILL reaches the leader, which else waits for the rest. */
  signal(signal: NodeJS.Signals): void {
    if (this.leader === undefined) return;
    if (!trees.has(this)) return send(-this.leader, signal);
    scan();
    for (const { pid } of this.members) if (pid !== this.leader) send(pid, signal);
    if (signal === 'SIGKILL') send(-this.leader, signal);
  }

  /** Call when the leader has ended. Kills what it left behind, whose capacity is about to be reused. */
  end(): void {
    // For a command too short to have been seen, a scan would cost more than the command did.
    if (this.members.length === 0) trees.delete(this);
    this.signal('SIGKILL');
    trees.delete(this);
    if (trees.size > 0) return;
    clearTimeout(timer);
    timer = undefined;
  }
}

function poll(): void {
  const start = performance.now();
  scan();
  for (const tree of trees) tree.measure();
  timer = setTimeout(poll, Math.max(POLL, (performance.now() - start) / SCAN_SHARE));
}

/** A process belongs to a tree by its session, its mark, its parent, or because it did before. */
function scan(): void {
  const known = performance.now() - strangers.seen < STRANGERS_LAST ? strangers.pids : new Set();
  strangers = { pids: new Set(), seen: performance.now() };
  const processes = new Map<number, Process | undefined>();
  for (const pid of listPids()) {
    if (known.has(pid)) strangers.pids.add(pid);
    else processes.set(pid, processOf(pid));
  }

  const owners = new Map<string | number | undefined, ProcessTree>();
  for (const tree of trees) {
    for (const key of [
      tree.leader ?? tree.mark,
      tree.mark,
      ...tree.members.map((member) => member.key),
    ])
      owners.set(key, tree);
    tree.members = [];
  }

  const ownerOf = (one?: Process): ProcessTree | undefined =>
    one && (owners.get(one.session) ?? owners.get(one.key) ?? ownerOf(processes.get(one.parent)));
  // What is just being started may not look like any tree's yet.
  const allStarted = [...trees].every(({ leader }) => leader !== undefined);
  for (const [pid, one] of processes) {
    const owner = ownerOf(one) ?? owners.get(variableOf(pid, MARK));
    if (one && owner) owner.members.push(one);
    else if (allStarted) strangers.pids.add(pid);
  }
}

export function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended already.
  }
}
