// That an executor obeys each field that it lists in `supports`.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Feature, FEATURES } from '../executors/define.ts';
import type { TraceRecord } from '../model/record.ts';
import type { ConformanceOptions } from './options.ts';
import type { Abilities } from './probe.ts';
import { type Case, type Driver, SETTLE, type Trial } from './trial.ts';

type Check = (trial: Trial, given: ConformanceOptions & Abilities) => Promise<void>;

/** No registry can have a name that ends in `.invalid`. */
const MISSING_IMAGE = 'allot.invalid/missing:0';

const NO_NODES = 'an outcome must tell where its job ran, in nodes';

export function featureCases(options: ConformanceOptions): Record<string, Case> {
  let known: Abilities | undefined;
  const caseFor =
    (feature: Feature): Case =>
    async (trial) => {
      const abilities = (known ??= await trial.resultOf<Abilities>(trial.probe()));
      if (abilities.supports.includes(feature))
        await CHECKS[feature](trial, { ...options, ...abilities });
    };
  return Object.fromEntries(
    FEATURES.map((one) => [`it obeys ${one}, if that is in its supports`, caseFor(one)]),
  );
}

const CHECKS: Record<Feature, Check> = {
  async image(trial, { missingImage: image = MISSING_IMAGE }) {
    const [record] = await recordsOf(trial, trial.begin([{ image, command: trial.mark('a') }]));
    assert.equal(trial.marks('a'), 0, 'a command must not run in an image that does not exist');
    assert.equal(record?.cause, 'invalid', 'an image that does not exist must end as invalid');
  },

  async requires(trial, { hasFleet }) {
    const node = await findNode(trial);
    // A fleet has allot refuse what no node meets, so the executor would never see this one.
    if (!hasFleet) {
      const nowhere = { name: 'nowhere', requires: [{ field: 'hostname', match: 'allot-none' }] };
      await runBehind(trial, [nowhere], [{ name: 'anywhere' }]);
      assert.equal(trial.marks('nowhere'), 0, 'a job that no node suits must not run');
      if (node === undefined) return;
    }
    assert.ok(node !== undefined, `${NO_NODES}, for requires to be checked`);

    const twice = (name: string, test: string): Named[] =>
      [1, 2].map((n) => ({ name: name + n, requires: [{ field: 'hostname', [test]: node }] }));
    for (const record of await runBehind(trial, twice('off', 'not'), twice('on', 'match'))) {
      if (record.process.startsWith('on'))
        assert.equal(nodeOf(record), node, `a job that requires ${node} must run there`);
      else if (record.status === 'COMPLETED')
        assert.notEqual(
          nodeOf(record),
          node,
          `a job that requires any but ${node} must not run there`,
        );
    }
  },

  async prefers(trial) {
    const node = await findNode(trial);
    assert.ok(node !== undefined, `${NO_NODES}, for prefers to be checked`);
    // One at a time, so that every node has room; and in an order that taking turns would not give.
    const wanted = [false, false, true];
    const tasks = wanted.map((isThere, at) => ({
      name: `t${at}`,
      command: 'true',
      prefers: { field: 'hostname', [isThere ? 'match' : 'not']: node },
      depends_on: at > 0 ? [`t${at - 1}`] : [],
    }));
    const records = await recordsOf(trial, trial.begin(tasks));
    assert.deepEqual(
      records.map((record) => nodeOf(record) === node),
      wanted,
      'a job must run on the node that it prefers. The case needs two that are idle',
    );
  },

  async priority(trial, { priorityOf }) {
    assert.ok(priorityOf, 'give the option priorityOf, for priority to be checked');
    const [low, high] = await askOfHeld(trial, [{ priority: 0 }, { priority: 1000 }], priorityOf);
    assert.ok(
      high! > low!,
      `priorities of 0 and 1000 must differ in its system, and are ${low} and ${high}`,
    );
  },

  async queue(trial, { queue }) {
    assert.ok(queue, 'give the option queue, for queue to be checked');
    const [found] = await askOfHeld(trial, [{ queue: queue.name }], queue.of);
    assert.equal(found, queue.name, 'a job must go to its queue');
  },
};

interface Named {
  readonly name: string;
  readonly requires?: readonly object[];
}

async function recordsOf(trial: Trial, driver: Driver): Promise<TraceRecord[]> {
  const { tasks } = await trial.resultOf(driver);
  trial.forgetRun();
  return tasks.flatMap(({ attempts }) => attempts);
}

function nodeOf({ nodes, hostname }: TraceRecord): string | undefined {
  return nodes[0] ?? hostname;
}

/** Where a job goes that asks for nothing. */
async function findNode(trial: Trial): Promise<string | undefined> {
  const [record] = await recordsOf(trial, trial.begin([{ command: 'true' }]));
  assert.equal(record?.status, 'COMPLETED');
  return nodeOf(record);
}

/** The `doubtful` tasks may wait for ever, so they are cancelled once the `sure` ones behind them have ended. */
async function runBehind(
  trial: Trial,
  doubtful: readonly Named[],
  sure: readonly Named[],
): Promise<TraceRecord[]> {
  const tasks = [...doubtful, ...sure].map((task) => ({ ...task, command: trial.mark(task.name) }));
  const driver = trial.begin(tasks);
  const hasEnded = ({ name }: Named): boolean =>
    trial.entries('record').some(({ record }) => record.process === name);
  await trial.until('the jobs that can run', () => sure.every(hasEnded), driver);
  if (!doubtful.every(hasEnded)) await sleep(SETTLE);
  if (!doubtful.every(hasEnded)) driver.child.kill('SIGINT');
  return recordsOf(trial, driver);
}

/** What the executor's own system says of a job for each of these tasks. */
async function askOfHeld<Answer>(
  trial: Trial,
  tasks: readonly object[],
  ask: (nativeId: string) => Answer | PromiseLike<Answer>,
): Promise<Answer[]> {
  const driver = trial.begin(
    tasks.map((task, at) => ({ ...task, name: `t${at}`, command: trial.held('a') })),
  );
  const areSubmitted = (): boolean => trial.entries('submitted').length === tasks.length;
  await trial.until('a call of onSubmitted for each job', areSubmitted, driver);
  const answers = await Promise.all(
    tasks.map(async (_, at) => {
      const { attempt } = trial.entries('start').find(({ name }) => name === `t${at}`)!;
      return ask(trial.entries('submitted').find(({ id }) => id === attempt.id)!.nativeId);
    }),
  );
  trial.release();
  await trial.resultOf(driver);
  return answers;
}
