import {
  type Attempt,
  type DecisionInput,
  definePlugin,
  type FailureEvent,
  formatResources,
  formatSize,
  GB,
  maskSecrets,
  MB,
  peakOf,
  runtimeOf,
  select,
  selectable,
  size,
  type TraceRecord,
} from 'allot';
import { z } from 'zod';
import { type CpuMode, cpusFor, runsLike, timeFor } from './learn/cpus-and-time.ts';
import { declaredMemoryIn, ownChange } from './learn/experience.ts';
import type { Stakes } from './learn/ladder.ts';
import { type Case, memoryFor, ranOutAt } from './learn/memory.ts';
import { latestOf, toysIn } from './learn/past.ts';
import { Process } from './learn/process.ts';
import { PUBLIC_TOOLS } from './learn/public-tools.ts';
import { byTool, siteToolsSchema } from './learn/site-tools.ts';
import { merged, type Tool, toolOf, toolTableOf } from './learn/tools.ts';

export { type ToolTable, toolTableOf } from './learn/tools.ts';

const DEFAULTS = {
  caution: 1,
  min: 64 * MB,
  max: 1024 * GB,
  cpus: 'unread' as CpuMode,
  time: false,
  publicTools: true,
};
/** Of an hour. Only their ratios count. */
const PRICES = { cpu: 0.04, gb: 0.005, gpu: 1 };
/** What a failure costs at a `caution` of 1, in average tasks. */
const PENALTY = 1.5;
const MOST_PROCESSES = 10_000;
const MOST_UNFINISHED = 255;

const optionsSchema = selectable({
  caution: z.number().min(0),
  min: size,
  max: size,
  cpus: z.literal(['unread', 'serial', true, false]),
  time: z.boolean(),
  publicTools: z.boolean(),
  prices: z
    .strictObject({ cpu: z.number().min(0), gb: z.number().gt(0), gpu: z.number().min(0) })
    .partial(),
}).extend({ tools: siteToolsSchema.optional() });

type Settings = typeof DEFAULTS & Pick<z.output<typeof optionsSchema>, 'prices'>;

/** Sizes tasks from what their tools and earlier tasks of the same name used, and retries what runs out. */
export default definePlugin({
  name: 'learn',
  amounts: 'guessed',
  keepOnReload: true,
  options: optionsSchema,
  setup({ tools, ...options }, { history, unfinished }) {
    const processes = new Map<string, Process>();
    const completed = { tasks: 0, memoryTime: 0 };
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
      const { cpu = PRICES.cpu, gb = PRICES.gb, gpu = PRICES.gpu } = settings.prices ?? PRICES;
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
      const process = known ?? new Process();
      // Near the limit, the first key is the process that has been idle longest.
      processes.delete(name);
      processes.set(name, process);
      if (processes.size > MOST_PROCESSES) processes.delete(processes.keys().next().value!);
      return process;
    };

    const add = (record: TraceRecord, isOld: boolean): void => {
      const { process: name, labels, status, cpus, accelerator } = record;
      const settings = shared ?? settingsOf(name, labels);
      const stakes = stakesOf(settings, 0, declaredMemoryIn(record), cpus, accelerator);
      processOf(name).experienceFor(record, isOld).add(record, stakes);
      const peak = status === 'COMPLETED' && peakOf(record);
      if (!peak) return;
      completed.tasks++;
      completed.memoryTime += peak * Math.max(1, runtimeOf(record));
    };

    const past = latestOf(history);
    const isToy = toysIn(past);
    for (const record of past) {
      if (isToy(record)) processOf(record.process).addToy(record);
      else add(record, true);
    }
    for (const process of processes.values()) process.beginRun();

    const [siteTools, pastTools] = [
      byTool(tools),
      byTool(toolTableOf([past.filter((record) => !isToy(record))])),
    ];
    /** A process whose own history is in doubt gets no help from the same history under its tool's name. */
    const toolFor = (name: string, isDoubted: boolean, settings: Settings): Tool | undefined => {
      const key = toolOf(name);
      const listed = siteTools.get(key) ?? (settings.publicTools ? PUBLIC_TOOLS[key] : undefined);
      return isDoubted ? listed : merged(listed, pastTools.get(key));
    };

    const caseOf = (attempt: Attempt, settings: Settings): Case => {
      const { name, variant } = attempt.task;
      // Records have names with their secrets masked.
      const process = processes.get(name) ?? processes.get(maskSecrets(name, attempt.env));
      const experience = process?.experienceOf(variant);
      const tool = toolFor(name, process !== undefined, settings);
      return { attempt, process, experience, tool };
    };

    return {
      onTrace: (record) => add(record, false),

      beforeSubmit(attempt) {
        const { task, taskId, resources: declared } = attempt;
        const settings = shared ?? settingsOf(task.name, task.labels);
        const given = caseOf(attempt, settings);
        const cpus = cpusFor(given, settings.cpus);
        const cpuCount = cpus?.amount ?? declared.cpus ?? 1;
        const time = settings.time ? timeFor(given, cpuCount) : undefined;
        const stakes = stakesOf(
          settings,
          unfinished(task.name, taskId),
          declared.memory,
          cpuCount,
          declared.accelerator?.count,
        );
        const memory = memoryFor({ ...given, stakes }, settings);
        const runs = attempt.expectedTime === undefined ? runsLike(given) : undefined;
        if (!memory && !cpus && !time && !runs) return undefined;

        const reason: Record<string, string> = { expectedTime: 'nine in ten have ended by then' };
        if (memory) reason.memory = memory.reason;
        if (cpus) reason.cpus = cpus.reason;
        if (time) reason.time = time.reason;
        const limit = time?.amount ?? declared.time ?? Infinity;
        // The host keeps a reason only for a change.
        const isKept = memory && (memory.amount ?? declared.memory) === declared.memory;
        return {
          resources: { memory: memory?.amount, cpus: cpus?.amount, time: time?.amount },
          expectedTime: runs && Math.min(runs.expectedTime(), limit),
          annotations: isKept ? { learn: `memory is kept: ${memory.reason}` } : undefined,
          reason,
        };
      },

      onFailure(event) {
        const { attempt, failure } = event;
        if (failure.cause === 'out-of-memory') return afterOutOfMemory(event);
        const { time } = shared ?? settingsOf(attempt.task.name, attempt.task.labels);
        const isOwn = time || ownChange(attempt, 'cpus');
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
