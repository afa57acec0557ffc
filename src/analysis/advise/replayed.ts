// Advice that has been replayed on its own trace, with what it saves and what its user should know.
import type { RecordedTask, Trace } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import { peakOf, runtimeOf } from '../../model/measurements.ts';
import { formatDuration, formatSize, GB, HOUR, MINUTE } from '../../model/units.ts';
import type { Plugin } from '../../plugin/define.ts';
import type { Labels } from '../replay/labels.ts';
import type { PolicyReplay } from '../replay/api.ts';
import { replay } from '../replay/replay.ts';
import { type Advice, advise, hasAmounts, requestsOf, withdrawn } from './advise.ts';
import { largest, largestOf } from './findings.ts';
import { hazardsIn, heldBack } from './hazards.ts';
import { type Pipeline, pipelineOf, withRequests } from './pipeline.ts';
import { hazardsOfProfile, type WorkflowProfile } from './workflow-profile.ts';

export interface AdviceOptions {
  /** The `nextflow` plugin, with the pipeline's own config. */
  readonly pipeline?: Plugin;
  readonly labels?: Labels;
  readonly workflowProfile?: WorkflowProfile;
}

export interface ReplayedAdvice {
  readonly processes: readonly Advice[];
  /** The same tasks under the advice. */
  readonly expected: PolicyReplay;
  /** Reasons not to use the advice as it is. */
  readonly warnings: readonly string[];
  /** What the replay left out or assumed. */
  readonly notes: readonly string[];
}

/** No task of a test run is larger than this. */
const TEST_RUN = { runtime: 15 * MINUTE, peak: 8 * GB };
/** The caps of nf-core's `test` profile, in its present edition and its former one. */
const TEST_PROFILES = [
  { cpus: 4, memory: 15 * GB, time: HOUR },
  { cpus: 2, memory: 6 * GB, time: 6 * HOUR },
];

/** A process that would lose a task under its advice gets none. Throws if no task can be replayed. */
export async function replayedAdvice(
  trace: Trace,
  { pipeline: plugin, labels, workflowProfile }: AdviceOptions = {},
): Promise<ReplayedAdvice> {
  const pipeline = plugin && (await pipelineOf(plugin, trace.tasks, labels));
  const tasks = pipeline ? withRequests(trace.tasks, pipeline) : trace.tasks;
  let processes = advise(tasks, pipeline, { running: trace.running }).map((advice) => {
    const { settingsAt = [], requests = [] } = pipeline?.get(advice.process) ?? {};
    const own = { ...requests[0], ...advice.before };
    const hazards = settingsAt.map((one) => hazardsIn(one, own, advice));
    if (workflowProfile) hazards.push(hazardsOfProfile(workflowProfile, advice.process));
    return hazards.reduce(heldBack, advice);
  });
  for (;;) {
    const policy = { name: 'advice', plugins: [pluginOf(processes)] };
    const { policies, notes } = await replay({ ...trace, tasks }, { policies: [policy] });
    const expected = policies[0]!;
    const losing = new Set(expected.processes.flatMap((one) => (one.lostTasks ? one.process : [])));
    const isUnsafe = (advice: Advice): boolean => hasAmounts(advice) && losing.has(advice.process);
    if (!processes.some(isUnsafe))
      return {
        processes,
        expected,
        warnings: warningsOn({ ...trace, tasks }, processes, pipeline),
        notes,
      };
    processes = processes.map((advice) =>
      isUnsafe(advice) ? withdrawn(advice, 'a task of the trace would be lost under it') : advice,
    );
  }
}

/** Does what the Nextflow config would. A process with no advice is taken to double what ran out. */
function pluginOf(all: readonly Advice[]): Plugin {
  const byProcess = new Map(
    all.map((advice) => [advice.process, { ...advice, requests: requestsOf(advice) }]),
  );
  return {
    name: 'advice',
    // No host stands behind a config, to fall back from it.
    amounts: 'stated',
    setup: () => ({
      beforeSubmit({ task, number, failures }) {
        const { requests } = byProcess.get(task.name)!;
        if (requests.length > 0) return { resources: requests[number - 1] ?? requests.at(-1) };
        const { cause, resources = {} } = failures.at(-1) ?? {};
        const field = cause === 'timeout' ? 'time' : 'memory';
        return cause && { resources: { ...resources, [field]: 2 * resources[field]! } };
      },
      onFailure({ attempt: { task, number } }) {
        const { requests, retries } = byProcess.get(task.name)!;
        return requests.length === 0 || number <= retries.most ? { action: 'retry' } : undefined;
      },
    }),
  };
}

function warningsOn(
  { tasks, source }: Trace,
  processes: readonly Advice[],
  pipeline?: Pipeline,
): string[] {
  const advised = processes.filter(hasAmounts);
  const blind = advised.filter(({ process, before, memory }) => {
    return memory && !before.memory && !pipeline?.get(process)?.requests[0]?.memory;
  }).length;
  const unlabelled = advised.filter(({ process }) => pipeline?.get(process)?.hasLabels === false);
  const forNextflow = pipeline
    ? 'Record the requests in the trace.'
    : "Give the pipeline's config with --nextflow-config.";
  return [
    testRunWarning(tasks),
    blind > 0 &&
      `The old memory request of ${counted(blind, 'process')} is unknown, so a retry may not get it back. ${source.toAdviseFully ?? forNextflow}`,
    unlabelled.length > 0 &&
      `The labels of ${counted(unlabelled.length, 'process')} are unknown, so an errorStrategy that a label sets is replaced. Give them with --labels.`,
  ].filter((warning) => typeof warning === 'string');
}

export function testRunWarning(tasks: readonly RecordedTask[]): string | undefined {
  const records = tasks.flat();
  const [runtime = 0, peak = 0] = [largest(records, runtimeOf), largest(records, peakOf)];
  const { cpus, memory, time } = largestOf(records);
  const isCapped = TEST_PROFILES.some(
    (caps) => caps.cpus === cpus && caps.memory === memory && caps.time === time,
  );
  const isSmall = runtime < TEST_RUN.runtime && peak < TEST_RUN.peak;
  if (!isSmall && !isCapped) return undefined;
  const why = isSmall
    ? `no task ran over ${formatDuration(runtime)} or used over ${formatSize(peak)}`
    : "its requests have the caps of nf-core's test profile";
  return `This looks like a test run, too small to size a real one: ${why}.`;
}
