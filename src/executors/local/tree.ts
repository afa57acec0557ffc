// Follows and measures the processes of running commands, with one scan of the system for all of them.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Process } from './process-table.ts';
import { HAS_PROC, processes, send } from './processes.ts';

/** Marks a command's processes, so that one is known even after it leaves its session and parent. */
export const MARK = 'ALLOT_ATTEMPT_ID';

const POLL = 50;
/** Where scans are slow they are spaced out, to take about this share of one cpu at most. */
const SCAN_SHARE = 0.2;
/** What a scan found is not trusted after so long, since pids may have been reused. */
const FINDINGS_LAST = 1000;
/** The pauses between kills of what a command left behind. A process that waits on a disk dies late. */
const KILL_PAUSES = [1, 4, 15, 80, 400, 1500];
const STRANGER = -1;

const trees = new Set<ProcessTree>();
let timer: NodeJS.Timeout | undefined;
let lastPollTook = 0;
let lastScan = {
  number: 0,
  time: 0,
  /** For each process of no tree, the scan that first saw it; or `STRANGER` once it cannot be any tree's. */
  unowned: new Map<number, number>(),
};

/** A session leader and all that it starts. */
export class ProcessTree {
  /** Undefined if the command ended before it was first measured. */
  peakRss?: number;
  cpuTime?: number;
  /** Undefined until the command has started. */
  leader?: number;
  members: Process[] = [];
  onMeasure?: () => void;
  readonly mark: string;
  /** No process that this scan saw can belong to the tree. */
  readonly scanBefore = lastScan.number;
  readonly #onGrowth: (held: number) => void;
  readonly #mostMapped = new Map<string, number>();
  #mostHeld = 0;

  /** `onGrowth` is called whenever the tree is seen to hold more memory than before. */
  constructor(mark: string, onGrowth: (held: number) => void) {
    this.mark = mark;
    this.#onGrowth = onGrowth;
    trees.add(this);
    timer ??= setTimeout(poll, POLL);
  }

  get #followers(): Process[] {
    return this.members.filter(({ pid, hasEnded }) => pid !== this.leader && !hasEnded);
  }

  measure(): void {
    if (this.leader === undefined) return;
    const cpuTime = this.members.reduce((sum, member) => sum + member.cpuTime, 0);
    this.cpuTime = Math.max(this.cpuTime ?? 0, cpuTime);

    const followers = this.#followers;
    let [sum, held, spike] = [0, this.#mostHeld, 0];
    for (const { pid, key } of followers) {
      const memory = processes.memoryOf(pid);
      const mapped = Math.max(memory.mapped, this.#mostMapped.get(key) ?? 0);
      this.#mostMapped.set(key, mapped);
      sum += memory.held;
      held = Math.max(held, memory.held);
      // A peak between two looks may have been of mapped files, so it is recorded and never punished.
      spike = Math.max(spike, memory.mostResident - mapped);
    }
    const shares = (): number =>
      followers.reduce((all, { pid }) => all + processes.shareOf(pid), 0);
    if (sum > held) {
      // Shares shift while they are read if a process ends, so a new peak must show twice.
      const first = shares();
      if (first > held) held = Math.max(held, Math.min(first, shares()));
    }
    this.peakRss = Math.max(this.peakRss ?? 0, held, spike) || undefined;
    if (held > this.#mostHeld) this.#onGrowth((this.#mostHeld = held));
    this.onMeasure?.();
  }

  /**
   * Sends SIGTERM to all but the leader, which waits for them. False, with nothing sent, if the leader
   * has not started the command yet: a copy of the leader would lose the signal.
   */
  terminate(): boolean {
    scan(this);
    const own = processes.commandLineOf(this.leader!);
    const followers = this.#followers;
    if (followers.every(({ pid }) => processes.commandLineOf(pid) === own)) return false;
    for (const { pid } of followers) send(pid, 'SIGTERM');
    return true;
  }

  /** False if it is certain that nothing was left to kill. */
  kill(): boolean {
    const isCertain = scan(this);
    const alive = this.members.filter(({ hasEnded }) => !hasEnded);
    for (const { pid } of alive) send(pid, 'SIGKILL');
    if (this.leader !== undefined) send(-this.leader, 'SIGKILL');
    return alive.length > 0 || !isCertain;
  }

  /** Call when the leader has ended. Kills what it left behind, whose capacity is about to be reused. */
  async end(): Promise<void> {
    // For a command too short to have been seen, `ps` would cost more than the command did.
    if (!HAS_PROC && this.members.length === 0 && this.leader) send(-this.leader, 'SIGKILL');
    else
      for (const pause of KILL_PAUSES) {
        if (!this.kill()) break;
        await sleep(pause);
      }
    trees.delete(this);
    if (trees.size === 0) {
      clearTimeout(timer);
      timer = undefined;
    }
  }
}

/** Call before making a tree whose processes run already, since a scan may have passed them over. */
export function forgetStrangers(): void {
  lastScan.unowned.clear();
}

function poll(): void {
  const start = performance.now();
  scan();
  for (const tree of trees) tree.measure();
  const took = performance.now() - start;
  // On a busy machine, one scan may have waited for a core. That must not blind the next second.
  timer = setTimeout(poll, Math.max(POLL, Math.min(took, lastPollTook) / SCAN_SHARE));
  lastPollTook = took;
}

/**
 * A process belongs to a tree by its session, its parent, its mark, or because it did before. With
 * `only`, the known members of other trees are not read again. False if some process could not be placed yet.
 */
function scan(only?: ProcessTree): boolean {
  const isRecent = performance.now() - lastScan.time < FINDINGS_LAST;
  const before = isRecent ? lastScan.unowned : new Map<number, number>();
  const { number, unowned } = (lastScan = {
    number: lastScan.number + 1,
    time: performance.now(),
    unowned: new Map<number, number>(),
  });

  const owners = new Map<string | number | undefined, ProcessTree>();
  const known = new Map<number, Process>();
  // A process may be that of a command whose leader is not known yet, unless it is older.
  let lastSettled = Infinity;
  for (const tree of trees) {
    owners.set(tree.leader ?? tree.mark, tree).set(tree.mark, tree);
    if (tree.leader === undefined) lastSettled = Math.min(lastSettled, tree.scanBefore);
    for (const member of tree.members) {
      owners.set(member.key, tree);
      if (isRecent && only && tree !== only) known.set(member.pid, member);
    }
    tree.members = [];
  }

  const found = new Map<number, Process>();
  for (const pid of processes.list()) {
    if (before.get(pid) === STRANGER) unowned.set(pid, STRANGER);
    else {
      const one = known.get(pid) ?? processes.processOf(pid);
      if (one) found.set(pid, one);
    }
  }

  const ownerOf = (one?: Process): ProcessTree | undefined =>
    one && (owners.get(one.session) ?? owners.get(one.key) ?? ownerOf(found.get(one.parent)));
  let isCertain = true;
  for (const [pid, one] of found) {
    const related = ownerOf(one);
    const mark = related ? undefined : processes.variableOf(pid, MARK);
    const owner = related ?? owners.get(mark?.value);
    const firstSeen = before.get(pid) ?? number;
    if (owner) owner.members.push(one);
    else unowned.set(pid, mark?.isKnown && firstSeen <= lastSettled ? STRANGER : firstSeen);
    if (mark?.isKnown === false && firstSeen > (only?.scanBefore ?? 0)) isCertain = false;
  }
  return isCertain;
}
