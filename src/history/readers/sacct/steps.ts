// What the steps of a job measured. Slurm's row for the job itself has no memory.
import type { SacctRow } from './columns.ts';

/** A step that `srun` began. Several can run at once. */
interface Span {
  readonly start: number;
  readonly end: number;
  /** Its memory on all its nodes. */
  readonly bytes: number;
  readonly busyGpus: number;
  readonly gpuMemory: number;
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
  /** The most that one step had on all its nodes. */
  #gpus?: Pick<Span, 'busyGpus' | 'gpuMemory'>;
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

    const { busyGpus = 0, gpuMemory = 0 } = step.usage ?? {};
    // The `extern` step runs nothing of the job's, so its 0 is no measurement.
    if (step.usage?.busyGpus !== undefined && (busyGpus > 0 || !step.id!.endsWith('.extern')))
      this.#gpus = {
        busyGpus: Math.max(busyGpus, this.#gpus?.busyGpus ?? 0),
        gpuMemory: Math.max(gpuMemory, this.#gpus?.gpuMemory ?? 0),
      };

    if (/\.\d/.test(step.id!) && peak > 0) {
      this.mayUnderstate ||= !step.tasks && !total;
      if (start && end && end > start)
        (this.#spans ??= []).push({
          start,
          end,
          bytes: total || peak * nodes,
          busyGpus,
          gpuMemory,
        });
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
    return Math.max(this.#peak, Math.min(this.#mostAtOnce('bytes') / nodes, request));
  }

  /** The most that the job had on all its nodes; undefined if its GPUs were not measured. */
  peakOfGpus(field: 'busyGpus' | 'gpuMemory'): number | undefined {
    return this.#gpus && Math.max(this.#gpus[field], this.#mostAtOnce(field));
  }

  /** Of the steps of `srun`; 0 unless there are several. */
  #mostAtOnce(field: Exclude<keyof Span, 'start' | 'end'>): number {
    if (!this.#spans || this.#spans.length < 2) return 0;
    const changes = this.#spans
      .flatMap(({ start, end, [field]: amount }) => [
        [start, amount] as const,
        [end, -amount] as const,
      ])
      .sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    let [now, most] = [0, 0];
    for (const [, amount] of changes) most = Math.max(most, (now += amount));
    return most;
  }
}

export function cpuTimeOf({ totalCpu, userCpu, systemCpu = 0 }: SacctRow): number | undefined {
  return totalCpu ?? (userCpu === undefined ? undefined : userCpu + systemCpu);
}
