// Finds mistakes in a policy by running it: each task is made to fail in each way, again and again.
import type { Plugin } from '../../plugin/define.ts';
import { selects } from '../../plugin/selectors.ts';
import { SHORTAGES } from '../../plugin/shortages.ts';
import { groupBy } from '../../lib/group-by.ts';
import { AllotError } from '../../model/errors.ts';
import { CAUSES, type Outcome } from '../../model/outcome.ts';
import { formatResources } from '../../model/resources.ts';
import { suggest } from '../../lib/suggest.ts';
import type { Task } from '../../model/task.ts';
import {
  simulate,
  type SimulatedTask,
  type SimulationOptions,
  type SimulationResult,
} from '../../simulation/simulate.ts';
import { abridged, type Finding } from './finding.ts';
import { findUncapped, MOST_ATTEMPTS } from './growth.ts';
import { findOwn } from './own.ts';
import { repeating } from './stability.ts';
import { type Subject, subjectsFor, type Wanted } from './subjects.ts';
import { neverDeferring, withTaps } from '../../plugin/wrap.ts';

type Found = Omit<Finding, 'subject'>;

/** Each has the exit code that usually goes with it, for policies that look only at that. */
const EXITS: Partial<Record<string, number>> = {
  'out-of-memory': 137,
  timeout: 140,
  preempted: 143,
  cancelled: 143,
};
const FAILURES: readonly Outcome[] = CAUSES.map((cause) => ({
  cause,
  exitCode: cause === 'node-failure' ? undefined : (EXITS[cause] ?? 1),
}));

export interface CheckResult {
  /** The titles of the tasks that were tried. */
  readonly probed: readonly string[];
  readonly findings: readonly Finding[];
}

export async function checkPolicy(
  given: SimulationOptions,
  wanted: Wanted,
  warn: (message: string) => void,
): Promise<CheckResult> {
  const plugins = (given.plugins ?? []).map(neverDeferring);
  const options = { ...given, plugins };
  const subjects = subjectsFor(plugins, wanted, warn);
  const own: Finding[] = [];
  const tasks = subjects.map(({ task }) => task);
  for (const plugin of plugins) own.push(...(await findOwn(plugin, tasks, options, warn)));

  const warnings = new Set<string>();
  const findings: Finding[] = [];
  for (const [title, alike] of groupBy(subjects, (subject) => subject.title)) {
    const found = await probe(alike, options, warnings);
    for (const [first] of groupBy(found, ({ kind, field }) => `${kind} ${field}`).values())
      findings.push({ ...first!, subject: title });
  }
  warnings.forEach((message) => warn(message));
  const unmatched = wanted.tasks ? findUnmatched(plugins, wanted.tasks) : [];
  return {
    probed: [...new Set(subjects.map(({ title }) => title))],
    findings: [...own, ...findings, ...unmatched],
  };
}

/** Tries the tasks of one title. Those whose amounts are made up come after the bare one. */
async function probe(
  subjects: readonly Subject[],
  given: SimulationOptions,
  warnings: Set<string>,
): Promise<Found[]> {
  const found: Found[] = [];
  const bare = new Map<Outcome, SimulationResult>();
  for (const { task, invented } of subjects) {
    const options = {
      ...given,
      cluster: invented ? undefined : given.cluster,
      maxAttempts: MOST_ATTEMPTS,
    };
    for (const failure of FAILURES) {
      const before = invented ? bare.get(failure)?.attempts : undefined;
      // A declaration can matter only after a shortage, or where there is a retry.
      const isShortage = SHORTAGES.some(({ cause }) => cause === failure.cause);
      if (before?.length === 1 && !isShortage) continue;
      // Where a policy sizes a task that declares nothing, it may well let a declaration stand.
      const isLeftToTasks = ({ field }: Found): boolean =>
        !before?.[0]?.reasons.some((reason) => reason.field === field);

      const failing = { ...task, outcomes: [failure] };
      const { result, unstable, decides } = await watch(failing, options);
      if (!invented) bare.set(failure, result);
      for (const message of result.warnings) warnings.add(message);
      const { cause } = result.error ?? {};
      if (cause instanceof AllotError && cause.code === 'missing-input') {
        warnings.add(`some tasks are not probed: ${cause.message}`);
        continue;
      }

      const endless = findEndless(result, failure);
      const budget = endless.length > 0 ? 'endless' : decides ? 'limited' : 'unset';
      const retried = {
        task: failing,
        cause: failure.cause!,
        attempts: result.attempts,
        budget,
      } as const;
      const uncapped = found.filter(({ kind }) => kind === 'uncapped').map(({ field }) => field);
      found.push(
        ...findBroken(result),
        ...findMisfit(result),
        ...endless,
        ...findFutile(result, failure).filter(isLeftToTasks),
        ...(await findUncapped(retried, uncapped, options)),
        ...unstable,
      );
    }
  }
  return found;
}

/** Runs a task, and notes whether a plugin changes its answer, and whether any decides on retries. */
async function watch(
  task: SimulatedTask,
  options: SimulationOptions,
): Promise<{ result: SimulationResult; unstable: Found[]; decides: boolean }> {
  let decides = false;
  const changes: { number: number; message: string }[] = [];
  const plugins = options.plugins?.map((plugin) =>
    withTaps(
      repeating(plugin, (number, message) => changes.push({ number, message })),
      ({ onFailure }) => ((decides ||= onFailure !== undefined), {}),
    ),
  );
  const result = await simulate(task, { ...options, plugins });
  const unstable = changes.map(({ number, message }) => ({
    kind: 'unstable',
    message,
    attempts: result.attempts.slice(0, number),
  }));
  return { result, unstable, decides };
}

/** A failure after so many attempts is only the overflow of an uncapped amount. */
function findBroken({ error, attempts }: SimulationResult): Found[] {
  const isBroken =
    error && error.code !== 'misfit' && error.code !== 'rejected' && !ranAway(attempts.length);
  return isBroken
    ? [{ kind: 'plugin-failed', message: error.message, attempts: abridged(attempts) }]
    : [];
}

function ranAway(attempts: number): boolean {
  return attempts > 40;
}

/** Growth that fit stops at the largest node is no mistake, but a first request that it must lower is. */
function findMisfit({ error, attempts }: SimulationResult): Found[] {
  if (error?.code === 'misfit')
    return [{ kind: 'misfit', message: error.message, attempts: abridged(attempts) }];
  const lowered = attempts[0]!.reasons.filter(({ plugin }) => plugin === 'fit');
  if (lowered.length === 0) return [];
  const [asked, got] = (['from', 'to'] as const).map((side) =>
    formatResources(Object.fromEntries(lowered.map((reason) => [reason.field, reason[side]]))),
  );
  const message = `its first request, of ${asked}, fits nowhere on the cluster. It would get only ${got}.`;
  return [{ kind: 'misfit', message, attempts: attempts.slice(0, 1) }];
}

function findEndless({ endless, error, attempts }: SimulationResult, { cause }: Outcome): Found[] {
  if (!endless && !(error?.code === 'plugin-failed' && ranAway(attempts.length))) return [];
  const message = `retries after ${cause} never end. Give them a budget.`;
  return [{ kind: 'endless', message, attempts: abridged(attempts) }];
}

function findFutile({ attempts }: SimulationResult, { cause }: Outcome): Found[] {
  const shortage = SHORTAGES.find((one) => one.cause === cause);
  if (shortage?.name !== 'memory' && shortage?.name !== 'time') return [];
  const { name } = shortage;
  const retry = attempts.findIndex(
    (record, i) => i > 0 && record.start !== undefined && record[name]! <= attempts[i - 1]![name]!,
  );
  if (retry < 0) return [];
  const message = `after ${cause} it is retried with no more ${name}, and would fail again. Grow it, or do not retry.`;
  return [
    {
      kind: 'futile',
      field: name,
      message,
      attempts: abridged(attempts.slice(0, retry)).concat(attempts[retry]!),
    },
  ];
}

function findUnmatched(plugins: readonly Plugin[], tasks: readonly Task[]): Finding[] {
  return plugins.flatMap(({ name, selectors = [] }) =>
    selectors
      .filter((selector) => !tasks.some((task) => selects(selector, task)))
      .map(({ by, pattern }): Finding => {
        const known = new Set(
          tasks.flatMap((task) => (by === 'withName' ? task.name : (task.labels ?? []))),
        );
        const message = `this selector of plugin "${name}" matches no task of the jobspec. ${suggest(pattern, known)}`;
        return { kind: 'unmatched', subject: `${by} "${pattern}"`, message, attempts: [] };
      }),
  );
}
