import {
  type DecisionInput,
  definePlugin,
  type FailureEvent,
  formatResources,
  formatSize,
  GB,
  maskSecrets,
  MB,
  peakOf,
  type Reason,
  runtimeOf,
  select,
  selectable,
  size,
  type TraceRecord,
} from 'allot';
import { z } from 'zod';
import { cpusFor, timeFor } from './learn/cpus-and-time.ts';
import type { Stakes } from './learn/ladder.ts';
import { memoryFor, ranOutAt } from './learn/memory.ts';
import { MOST_SAMPLES, Peaks } from './learn/peaks.ts';
import { Runs } from './learn/runs.ts';

const DEFAULTS = { caution: 1, min: 64 * MB, max: 1024 * GB, cpus: false, time: false };
/** Of an hour. Only their ratios count. */
const PRICES = { cpu: 0.04, gb: 0.005, gpu: 1 };
/** Where cpus are not sized and have no price from the user, the aim is to save memory, and they count for little. */
const UNSIZED_CPU_PRICE = PRICES.cpu / 20;
/** What a failure costs at a `caution` of 1, in average tasks. */
const PENALTY = 1.5;
const MOST_PROCESSES = 10_000;
const MOST_UNFINISHED = 255;

const optionsSchema = selectable({
  caution: z.number().min(0),
  min: size,
  max: size,
  cpus: z.boolean(),
  time: z.boolean(),
  prices: z
    .strictObject({ cpu: z.number().min(0), gb: z.number().gt(0), gpu: z.number().min(0) })
    .partial(),
});

type Settings = typeof DEFAULTS & Pick<z.output<typeof optionsSchema>, 'prices'>;

/** What is remembered of the tasks of one name. */
interface Process {
  readonly peaks: Peaks;
  readonly runs: Runs;
}

/** Sizes tasks from what earlier ones of the same name used, and retries what runs out. */
export default definePlugin({
  name: 'learn',
  amounts: 'guessed',
  keepOnReload: true,
  options: optionsSchema,
  setup(options, { history, unfinished }) {
    const processes = new Map<string, Process>();
    const completed = { tasks: 0, memoryTime: 0 };
    const unseen: Process = { peaks: new Peaks(false), runs: new Runs() };
    let isPast = true;
    const shared = options.withName || options.withLabel ? undefined : settingsOf('');

    function settingsOf(name: string, labels?: readonly string[]): Settings {
      return { ...DEFAULTS, ...select(options, { name, labels: labels?.slice() }) };
    }

    /**
     * Besides what it wastes, a failure is priced in what an average task of any process uses. So tasks
     * that cost next to nothing get room to spare, and only where memory is worth it are failures risked.
     */
    const stakesOf = (
      settings: Settings,
      peers: number,
      declared?: number,
      cpus = 1,
      gpus = 0,
    ): Stakes => {
      const { gb = PRICES.gb, gpu = PRICES.gpu } = settings.prices ?? PRICES;
      const cpu = settings.prices?.cpu ?? (settings.cpus ? PRICES.cpu : UNSIZED_CPU_PRICE);
      return {
        declared,
        unfinished: Math.min(peers, MOST_UNFINISHED),
        others: (GB * (cpu * cpus + gpu * gpus)) / gb,
        penalty: (PENALTY * settings.caution * completed.memoryTime) / (completed.tasks || 1),
      };
    };

    const processOf = (name: string): Process => {
      const known = processes.get(name);
      if (known && processes.size <= MOST_PROCESSES / 2) return known;
      const process = known ?? { peaks: new Peaks(isPast), runs: new Runs() };
      // Near the limit, the first key is the process that has been idle longest.
      processes.delete(name);
      processes.set(name, process);
      if (processes.size > MOST_PROCESSES) processes.delete(processes.keys().next().value!);
      return process;
    };

    const onTrace = (record: TraceRecord): void => {
      const { process: name, labels, status, cause, cpus, accelerator, peakRss } = record;
      const { peaks, runs } = processOf(name);
      const runtime = Math.max(1, runtimeOf(record));
      const tooLittle = cause === 'out-of-memory' && (record.memory ?? peakRss);
      if (tooLittle) return peaks.addFailure(record, tooLittle, runtime);
      if (status !== 'COMPLETED' && cause !== 'timeout') return;
      runs.add(record, ownChange(record, 'cpus') !== undefined);

      const peak = status === 'COMPLETED' && peakOf(record);
      if (!peak) return;
      const change = ownChange(record, 'memory');
      const declared = typeof change?.from === 'number' ? change.from : record.memory;
      const stakes = stakesOf(
        shared ?? settingsOf(name, labels),
        unfinished(name),
        declared,
        cpus,
        accelerator,
      );
      peaks.addPeak(record, peak, runtime, stakes, change !== undefined);
      completed.tasks++;
      completed.memoryTime += peak * runtime;
    };
    latestOf(history).forEach(onTrace);
    isPast = false;
    for (const { peaks, runs } of processes.values()) {
      peaks.beginRun();
      runs.forecast();
    }

    return {
      onTrace,

      beforeSubmit(attempt) {
        const { task, taskId, env, resources: declared } = attempt;
        const settings = shared ?? settingsOf(task.name, task.labels);
        // Records have names with their secrets masked.
        const { peaks, runs } =
          processes.get(task.name) ?? processes.get(maskSecrets(task.name, env)) ?? unseen;
        const cpus = settings.cpus ? cpusFor(attempt, runs) : undefined;
        const cpuCount = cpus?.amount ?? declared.cpus ?? 1;
        const time = settings.time ? timeFor(attempt, cpuCount, runs) : undefined;
        const stakes = stakesOf(
          settings,
          unfinished(task.name, taskId),
          declared.memory,
          cpuCount,
          declared.accelerator?.count,
        );
        const memory = memoryFor(attempt, peaks, stakes, settings);
        const isForecast = runs.count > 0 && attempt.expectedTime === undefined;
        if (!memory && !cpus && !time && !isForecast) return undefined;

        const reason: Record<string, string> = { expectedTime: 'nine in ten have ended by then' };
        if (memory) reason.memory = memory.reason;
        if (cpus) reason.cpus = cpus.reason;
        if (time) reason.time = time.reason;
        const limit = time?.amount ?? declared.time ?? Infinity;
        return {
          resources: { memory: memory?.amount, cpus: cpus?.amount, time: time?.amount },
          expectedTime: isForecast ? Math.min(runs.expectedTime(), limit) : undefined,
          reason,
        };
      },

      onFailure(event) {
        const { attempt, failure } = event;
        if (failure.cause === 'out-of-memory') return afterOutOfMemory(event);
        const { cpus, time } = shared ?? settingsOf(attempt.task.name, attempt.task.labels);
        const isOwn = time || (cpus && ownChange(attempt, 'cpus'));
        return failure.cause === 'timeout' && isOwn ? afterTimeout(event) : undefined;
      },
    };
  },
});

async function afterOutOfMemory({
  failure,
  decision,
  next,
}: FailureEvent): Promise<DecisionInput | undefined> {
  const memory = (await next())?.resources.memory ?? 0;
  const had = ranOutAt(failure);
  if (memory > had) return { action: 'retry', reason: `a retry gets ${formatSize(memory)}` };
  if (decision.action === 'retry') return undefined;
  const reason = had
    ? `a retry would get no more memory than ${formatSize(had)}`
    : 'a retry would get no more memory, since the task declares none';
  return { action: decision.action, reason };
}

async function afterTimeout({ failure, next }: FailureEvent): Promise<DecisionInput | undefined> {
  const { cpus = 0, time } = (await next())?.resources ?? {};
  const had = failure.resources;
  if (cpus <= (had.cpus ?? 1) && (time ?? 0) <= (had.time ?? Infinity)) return undefined;
  return { action: 'retry', reason: `a retry gets ${formatResources({ cpus, time })}` };
}

function ownChange({ reasons }: Pick<TraceRecord, 'reasons'>, field: string): Reason | undefined {
  return reasons?.find((reason) => reason.plugin === 'learn' && reason.field === field);
}

/** The end of each process's history: enough to fill its samples, and to score input size on them. */
function latestOf(history: readonly TraceRecord[]): TraceRecord[] {
  const counts = new Map<string, number>();
  const isRecent = ({ process, status }: TraceRecord): boolean => {
    const later = counts.get(process) ?? 0;
    if (status === 'COMPLETED') counts.set(process, later + 1);
    return later < 2 * MOST_SAMPLES;
  };
  return history.toReversed().filter(isRecent).reverse();
}
