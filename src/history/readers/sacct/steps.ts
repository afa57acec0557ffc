// What the steps of a job measured. Slurm's row for the job itself has no memory.
import type { SacctRow } from './columns.ts';

/** A step that `srun` began. Several can run at once. */
interface Span {
  readonly start: number;
  readonly end: number;
  /** Its memory on all its nodes. */
  readonly bytes: number;
}

export class Steps {
  count = 0;
  mostTasks = 1;
  cpuTime?: number;
  hadOomKill = false;
  hadSigkill = false;
  /** Whether a step of `srun` may have had several tasks, of which only the largest is known. */
  mayUnderstate = false;
  /** The most that one step had on one node. */
  #peak = 0;
  #spans?: Span[];

  add(step: SacctRow): void {
    const { state, exit, start, end, maxRss = 0, meanRss = 0, meanCpu, tasks = 1 } = step;
    const nodes = step.allocated?.nodes || step.nodes || 1;
    const total = step.usage?.memory || (step.tasks && meanRss * tasks);
    // `MaxRSS` is that of one task, and the busiest node may have had only the largest ones.
    const onNode = step.tasks ? maxRss * Math.ceil(tasks / nodes) : maxRss;
    const mean = total ? total / nodes : meanRss;
    const peak = Math.max(maxRss, mean, Math.min(onNode, total || Infinity));
    this.#peak = Math.max(this.#peak, peak);

    if (/\.\d/.test(step.id!) && peak > 0) {
      this.mayUnderstate ||= !step.tasks && !total;
      if (start && end && end > start)
        (this.#spans ??= []).push({ start, end, bytes: total || peak * nodes });
    }
    const cpuTime = cpuTimeOf(step) ?? (meanCpu === undefined ? undefined : meanCpu * tasks);
    if (cpuTime !== undefined) this.cpuTime = (this.cpuTime ?? 0) + cpuTime;
    this.hadOomKill ||= state === 'OUT_OF_MEMORY';
    this.hadSigkill ||= exit?.signal === 9;
    this.mostTasks = Math.max(this.mostTasks, tasks);
    this.count++;
  }

  /**
   * The most memory that the job had on one of its nodes; 0 if none was measured. Steps that overlap
   * are added up, though not past the request, since their peaks need not have come together.
   */
  peakOn(nodes: number, request = Infinity): number {
    if (!this.#spans || this.#spans.length < 2) return this.#peak;
    const changes = this.#spans
      .flatMap(({ start, end, bytes }) => [[start, bytes] as const, [end, -bytes] as const])
      .sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    let [now, most] = [0, 0];
    for (const [, bytes] of changes) most = Math.max(most, (now += bytes));
    return Math.max(this.#peak, Math.min(most / nodes, request));
  }
}

export function cpuTimeOf({ totalCpu, userCpu, systemCpu = 0 }: SacctRow): number | undefined {
  return totalCpu ?? (userCpu === undefined ? undefined : userCpu + systemCpu);
}
