// What a pipeline's own config does for each process, found by trying it.
import { NO_EXIT } from '../../history/readers/columns.ts';
import type { RecordedTask } from '../../history/trace.ts';
import { groupBy } from '../../lib/group-by.ts';
import { defined } from '../../lib/plain.ts';
import { contextsFor } from '../../host/context.ts';
import { createHost } from '../../host/host.ts';
import type { Action, Attempt } from '../../model/attempt.ts';
import { KNOWN_EXITS } from '../../model/causes.ts';
import { busyCpusOf, peakOf, runtimeOf } from '../../model/measurements.ts';
import type { Plugin } from '../../plugin/define.ts';
import { selects } from '../../plugin/selectors.ts';
import { VirtualClock } from '../../simulation/clock.ts';
import { simulate, type SimulatedTask } from '../../simulation/simulate.ts';
import { cluesIn, withInferred } from '../replay/inference.ts';
import type { Labels } from '../replay/labels.ts';
import { AMOUNTS, type Amounts, largest, largestOf } from './findings.ts';

/** A process's other settings, by name, at a size and on an attempt. */
export type SettingsAt = (resources: Amounts, number: number) => Readonly<Record<string, string>>;

/** What the config says of one process. */
export interface Configured {
  /** For each attempt of a task that keeps failing. Where labels are unknown, the most under any. */
  readonly requests: readonly Amounts[];
  /** Those of the amounts that no unknown label could change. */
  readonly certain: readonly (keyof Amounts)[];
  readonly hasLabels: boolean;
  readonly retries: number;
  readonly retriedExits: readonly number[];
  readonly retriesAll: boolean;
  /** The exits that are ignored, once no retry is left. */
  readonly ignoredExits: readonly number[];
  readonly ignoresAll: boolean;
  /** The patterns of its `withName` blocks that match the process. */
  readonly selectors: readonly string[];
  /** One for each set of labels that it may have. */
  readonly settingsAt: readonly SettingsAt[];
}

export type Pipeline = ReadonlyMap<string, Configured>;

const MOST_RETRIES = 10;
const OUT_OF_MEMORY = 137;
const EXITS = [...Array.from({ length: 255 }, (_, i) => i + 1), NO_EXIT];
const GOOGLE_BATCH_EXITS = [50_000, 50_004, ...KNOWN_EXITS.filter((exit) => exit > 255)];

/** `plugin` is the `nextflow` plugin with the pipeline's config. */
export async function pipelineOf(
  plugin: Plugin,
  tasks: readonly RecordedTask[],
  given?: Labels,
): Promise<Pipeline> {
  const labels = withInferred(given, cluesIn(tasks, [plugin]));
  const { selectors = [] } = plugin;
  const named = selectors
    .filter(({ by }) => by === 'withLabel')
    .flatMap(({ pattern }) => pattern.match(/\w+/g) ?? []);
  const anyLabel = [[], ...Array.from(new Set(named), (label) => [label])];

  const host = await createHost({ plugins: [plugin], simulated: true, warn() {} });
  const pipeline = new Map<string, Configured>();
  for (const [name, own] of groupBy(tasks, ([first]) => first!.process)) {
    const recorded = own[0]![0]!.labels;
    const known = labels.get(name) ?? (recorded.length > 0 ? recorded : undefined);
    const strategy = await strategyOf(plugin, await host.size({ name, labels: known ?? [] }));
    const { retriedExits } = strategy;
    const exit = retriedExits.includes(OUT_OF_MEMORY) ? OUT_OF_MEMORY : retriedExits[0];
    const ladders: Amounts[][] = [];
    for (const one of known ? [known] : anyLabel)
      ladders.push(
        await requestsOf(plugin, { name, labels: one, outcomes: [exit ?? OUT_OF_MEMORY] }),
      );
    const length = Math.max(...ladders.map((ladder) => ladder.length));
    const [first] = ladders[0]!;
    pipeline.set(name, {
      requests: Array.from({ length }, (_, i) => largestOf(ladders.flatMap((one) => one[i] ?? []))),
      certain: AMOUNTS.filter((field) => ladders.every(([one]) => one?.[field] === first?.[field])),
      hasLabels: known !== undefined || named.length === 0,
      ...strategy,
      settingsAt: (known ? [known] : anyLabel).map(
        (one) => (resources, number) =>
          plugin.settingsAt?.({ task: { name, labels: [...one] }, resources, number }) ?? {},
      ),
      selectors: selectors
        .filter((one) => one.by === 'withName' && selects(one, { name }))
        .map(({ pattern }) => pattern),
    });
  }
  await host.close();
  return pipeline;
}

/**
 * The tasks with the requests that the trace lacks, where the config is sure of them. A process that
 * used more than its config gives has amounts of its own, in its script, and is left as it is.
 */
export function withRequests(tasks: readonly RecordedTask[], pipeline: Pipeline): RecordedTask[] {
  const known = new Map<string, (attempt: number) => Amounts>();
  for (const [name, own] of groupBy(tasks, ([first]) => first!.process)) {
    const { requests, certain } = pipeline.get(name)!;
    const at = (attempt: number): Amounts => requests[attempt - 1] ?? requests.at(-1) ?? {};
    const completed = own.flat().filter(({ status }) => status === 'COMPLETED');
    const share = (field: keyof Amounts, useOf: typeof peakOf): number =>
      largest(completed, (one) => (useOf(one) ?? 0) / (at(one.attempt)[field] ?? Infinity)) ?? 0;
    // A thread or two above the request is common, and nothing enforces it.
    const fits = {
      cpus: share('cpus', busyCpusOf) <= 2,
      memory: share('memory', peakOf) <= 1,
      time: share('time', runtimeOf) <= 1,
    };
    const fields = certain.filter((field) => fits[field]);
    known.set(name, (attempt) =>
      defined(Object.fromEntries(fields.map((field) => [field, at(attempt)[field]]))),
    );
  }
  return tasks.map((task) =>
    task.map((record) => ({ ...known.get(record.process)!(record.attempt), ...defined(record) })),
  );
}

async function requestsOf(plugin: Plugin, task: SimulatedTask): Promise<Amounts[]> {
  const { attempts, error } = await simulate(task, {
    plugins: [plugin],
    maxAttempts: MOST_RETRIES,
  });
  if (error?.code === 'plugin-failed') throw error;
  return attempts.map(({ cpus, memory, time, reasons }) => ({
    // The host gives one cpu to a task for which the config says nothing.
    cpus: reasons.length > 0 ? cpus : undefined,
    memory,
    time,
  }));
}

/** Asks the plugin itself about each exit, since a host for each would take far longer. */
async function strategyOf(
  plugin: Plugin,
  first: Attempt,
): Promise<Omit<Configured, 'requests' | 'certain' | 'hasLabels' | 'selectors' | 'settingsAt'>> {
  const context = contextsFor({ clock: new VirtualClock(), history: [], simulated: true })(
    () => {},
  );
  const actionOn = async (exitCode: number, number: number): Promise<Action | undefined> => {
    const attempt: Attempt = { ...first, number };
    const { taskId, resources } = attempt;
    // Each question gets a new plugin, whose count of errors is 0.
    const decision = await (
      await plugin.setup(context)
    ).onFailure?.({
      attempt,
      failure: { exitCode, cause: 'error', taskId, resources },
      decision: { action: 'finish' },
      next: () => Promise.resolve(attempt),
      refusal: () => Promise.resolve(undefined),
    });
    return decision ? decision.action : undefined;
  };

  const [retriedExits, ignoredExits]: [number[], number[]] = [[], []];
  const exits = [...EXITS, ...GOOGLE_BATCH_EXITS];
  let retries = 0;
  for (const exit of exits) {
    let made = 0;
    let action = await actionOn(exit, 1);
    while (action === 'retry' && ++made < MOST_RETRIES) action = await actionOn(exit, made + 1);
    if (made > 0) retriedExits.push(exit);
    if (action === 'ignore') ignoredExits.push(exit);
    retries = Math.max(retries, made);
  }
  return {
    retries,
    retriedExits,
    retriesAll: retriedExits.length === exits.length,
    ignoredExits,
    ignoresAll: ignoredExits.length === exits.length,
  };
}
