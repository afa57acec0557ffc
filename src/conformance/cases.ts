// What every executor must do. Each case drives the real command line, and kills it where it says so.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { quoted } from '../lib/shell.ts';
import type { TraceRecord } from '../model/record.ts';
import type { PlannedTask } from '../workflow/dry-run.ts';
import type { RunOverview } from '../workflow/status.ts';
import { featureCases } from './features.ts';
import type { ConformanceOptions } from './options.ts';
import { type Case, type Driver, SETTLE, Trial } from './trial.ts';

/** Text that a shell, a scheduler or Kubernetes might expand, split or trim. The variable `word` is set. */
// prettier-ignore
const ODD = [
  `a b'"\\ é`, '$word ${word} `echo`', '$(word)', '$$', '$$(word) $', '%j %% *', 'a,b=c', ' two\nlines\n', '',
];

/** Holds 256 MB, with no program but `awk`. */
const HOG = `awk 'BEGIN { s = "x"; while (length(s) < 2 ^ 28) s = s s; system("sleep 30") }'`;

/**
 * The tests that an executor must pass, for any test runner: `test(name, run)`. `run` rejects if the
 * executor fails the case. Run them one at a time.
 */
export function conformanceCases(
  options: ConformanceOptions,
): { name: string; run: () => Promise<void> }[] {
  const cases = {
    ...RUNNING,
    ...featureCases(options),
    ...causesFor(options),
    ...STOPPING,
    ...CRASHING,
  };
  return Object.entries(cases).map(([name, check]) => ({
    name,
    async run() {
      const trial = new Trial(options);
      await check(trial).finally(() => trial.close());
    },
  }));
}

const RUNNING: Record<string, Case> = {
  async 'a script and a program succeed, and get their variables and arguments as they are'(trial) {
    const printed = (name: string): string[] => trial.read(name).split('\0').slice(0, -1);
    const into = (name: string): string => `>> ${quoted(trial.path(name))}`;
    const env = {
      word: 'expanded',
      ...Object.fromEntries(ODD.map((text, at) => [`v${at}`, text])),
    };
    const variables = ODD.map((_, at) => `"$v${at}"`).join(' ');
    const script = `printf '%s\\0' ${ODD.map(quoted).join(' ')} ${into('script')}`;
    const program = `printf '%s\\0' "$@" ${into('arguments')}; printf '%s\\0' ${variables} "$ALLOT_ATTEMPT" ${into('variables')}`;
    const driver = trial.begin([
      { name: 'script', command: script, env },
      { name: 'program', command: ['sh', '-c', program, 'sh', ...ODD], env, depends_on: 'script' },
    ]);
    assert.deepEqual(await attemptsOf(trial, driver, 'status', 'exit'), {
      script: [['COMPLETED', 0]],
      program: [['COMPLETED', 0]],
    });
    const expected = { arguments: ODD, script: ODD, variables: [...ODD, '1'] };
    for (const [name, texts] of Object.entries(expected))
      assert.deepEqual(
        printed(name),
        texts,
        `the ${name} must arrive as ${JSON.stringify(texts)}, not ${JSON.stringify(printed(name))}`,
      );
  },

  async 'a dry run starts nothing'(trial) {
    const driver = trial.begin([{ command: trial.mark('a') }], '--dry-run');
    const { tasks } = await trial.resultOf<{ tasks: PlannedTask[] }>(driver);
    assert.deepEqual([tasks.map(({ action }) => action), trial.marks('a')], [['run'], 0]);
  },

  async 'a job that runs is shown as started'(trial) {
    const driver = await beginHeld(trial);
    const isShown = async (): Promise<boolean> => {
      const { running } = await trial.resultOf<RunOverview>(trial.allot('status', 'run', '--json'));
      return running[0]?.state === 'started';
    };
    await trial.until('a call of onStarted', isShown, driver);
    trial.release();
    assert.equal((await trial.resultOf(driver)).status, 'completed');
  },
};

function causesFor({ provoke = {}, refuseSubmissions }: ConformanceOptions): Record<string, Case> {
  const cases: Record<string, Case> = {
    async 'a failure has its exit status and last words, which tell error, out-of-disk and out-of-gpu-memory'(
      trial,
    ) {
      const failing = (name: string, words: string): object => ({
        name,
        command: `echo '${words}' >&2; exit 3`,
      });
      const driver = trial.begin([
        failing('plain', 'oops'),
        failing('disk', 'No space left on device'),
        failing('gpu', 'CUDA out of memory'),
      ]);
      assert.deepEqual(await attemptsOf(trial, driver, 'cause', 'exit'), {
        plain: [['error', 3]],
        disk: [['out-of-disk', 3]],
        gpu: [['out-of-gpu-memory', 3]],
      });
    },

    async 'a job that outgrows its memory ends as out-of-memory'(trial) {
      await assertCause(
        trial,
        trial.begin([{ name: 'a', command: HOG, resources: { memory: '64 MB' } }]),
        'out-of-memory',
      );
    },

    async 'a job that meets its time limit ends as timeout'(trial) {
      const resources = { time: provoke.timeout ? '10m' : '1s' };
      const driver = trial.begin([{ name: 'a', command: trial.held('a'), resources }]);
      if (provoke.timeout) await provoke.timeout(await nativeIdOf(trial, driver));
      await assertCause(trial, driver, 'timeout');
    },
  };
  for (const [cause, end] of Object.entries(provoke)) {
    if (cause === 'timeout') continue;
    cases[`a job that its system ends so has the cause ${cause}`] = async (trial) => {
      const driver = await beginHeld(trial);
      await end(await nativeIdOf(trial, driver));
      await assertCause(trial, driver, cause);
    };
  }
  if (refuseSubmissions)
    cases['a job that is refused for the time being ends as submit-error'] = async (trial) => {
      let isChecked = false;
      await refuseSubmissions(async () => {
        await assertCause(trial, trial.begin([{ name: 'a', command: 'true' }]), 'submit-error');
        isChecked = true;
      });
      assert.ok(isChecked, 'refuseSubmissions must await its argument');
    };
  return cases;
}

const STOPPING: Record<string, Case> = {
  async 'cancelling a run stops its job'(trial) {
    const driver = await beginHeld(trial);
    driver.child.kill('SIGINT');
    assert.deepEqual(await attemptsOf(trial, driver, 'status'), { a: [['ABORTED']] });
    await assertStopped(trial);
  },

  async 'cancelling a run whose driver has died stops its job'(trial) {
    await trial.crash(await beginHeld(trial));
    const { child, ended } = trial.allot('cancel', 'run', ...trial.executorFlag);
    await trial.until('allot cancel to end', () => child.exitCode !== null);
    assert.equal(child.exitCode, 0, (await ended).stderr);
    await assertStopped(trial);
  },
};

const CRASHING: Record<string, Case> = {
  async 'a job that outlives its driver is adopted'(trial) {
    await trial.crash(await beginHeld(trial));
    await assertAdopted(trial);
  },

  async 'a job whose driver died before it heard of its id is adopted'(trial) {
    await trial.crash(await beginHeld(trial));
    trial.rewriteJournal((entries) => entries.filter(({ type }) => type !== 'submitted'));
    await assertAdopted(trial);
  },

  async 'a job that ended while no driver lived keeps its exit status'(trial) {
    await trial.crash(await beginHeld(trial, '; exit 3'));
    trial.release();
    await trial.until('the job to end', () => trial.marks('a-end'));
    await sleep(SETTLE);
    assert.deepEqual(await attemptsOf(trial, trial.begin(), 'status', 'exit'), {
      a: [['FAILED', 3]],
    });
    assert.equal(trial.marks('a'), 1, 'the command must not run twice');
  },

  async 'an attempt whose driver died before it was submitted runs once, though its request comes late, and spends no retry'(
    trial,
  ) {
    const task = { name: 'a', command: trial.mark('a') };
    await trial.resultOf(trial.begin([task]));
    const [[run], [start]] = [trial.entries('run'), trial.entries('start')];
    const attempt = { ...start!.attempt, id: `${start!.attempt.id}x` };
    const lost = { ...start!, attempt, workdir: 'attempts/0002-a' };
    trial.rewriteJournal(() => [run!, lost]);

    // The last job is submitted after the late request, so a job of that one's has had its turn too.
    const pause = { name: 'pause', local: true, command: trial.held('pause'), depends_on: 'a' };
    const last = { command: 'true', depends_on: 'pause' };
    const driver = trial.begin([task, pause, last], '--resume');
    await trial.until('the end of the new attempt', () => trial.marks('pause'), driver);
    assert.equal(trial.marks('a'), 2, 'the command must run once more');
    const workdir = trial.path(`run/${lost.workdir}`);
    await trial.resultOf(trial.probe({ runId: run!.id, start: lost, workdir }));
    trial.release();
    const { a } = await attemptsOf(trial, driver, 'status', 'attempt');
    await sleep(SETTLE);
    assert.deepEqual(a!.at(-1), ['COMPLETED', 1]);
    assert.equal(trial.marks('a'), 2, "the dead driver's late request must start nothing");
  },

  async 'nothing runs twice when a driver dies in the middle of submitting'(trial) {
    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    const driver = trial.begin(names.map((name) => ({ name, command: trial.mark(name) })));
    await trial.until('the first attempt', () => trial.entries('start').length, driver);
    await trial.crash(driver);
    assert.equal((await trial.resultOf(trial.begin())).status, 'completed');
    assert.deepEqual(
      names.map((name) => trial.marks(name)),
      names.map(() => 1),
      'each command must run once',
    );
  },
};

/** Starts a run of one task, `a`, and waits until its command runs. */
async function beginHeld(trial: Trial, more = ''): Promise<Driver> {
  const driver = trial.begin([{ name: 'a', command: trial.held('a') + more }]);
  await trial.until('the start of the command', () => trial.marks('a'), driver);
  return driver;
}

async function nativeIdOf(trial: Trial, driver: Driver): Promise<string> {
  await trial.until('the start of the command', () => trial.marks('a'), driver);
  await trial.until('a call of onSubmitted', () => trial.entries('submitted').length, driver);
  return trial.entries('submitted')[0]!.nativeId;
}

/** For each task, these fields of each of its attempts. */
async function attemptsOf(
  trial: Trial,
  driver: Driver,
  ...fields: (keyof TraceRecord)[]
): Promise<Record<string, unknown[][]>> {
  const { tasks } = await trial.resultOf(driver);
  const cellsOf = (record: TraceRecord): unknown[] => fields.map((field) => record[field]);
  return Object.fromEntries(tasks.map(({ name, attempts }) => [name, attempts.map(cellsOf)]));
}

async function assertCause(trial: Trial, driver: Driver, cause: string): Promise<void> {
  assert.deepEqual(await attemptsOf(trial, driver, 'status', 'cause'), { a: [['FAILED', cause]] });
}

async function assertStopped(trial: Trial): Promise<void> {
  trial.release();
  await sleep(SETTLE);
  assert.equal(trial.marks('a-end'), 0, 'the command must not go on after it was cancelled');
}

async function assertAdopted(trial: Trial): Promise<void> {
  const driver = trial.begin();
  await trial.until('the resume', () => trial.entries('run').length > 1, driver);
  await sleep(SETTLE);
  trial.release();
  const attempts = await attemptsOf(trial, driver, 'status');
  assert.equal(trial.marks('a'), 1, 'the command must not run twice');
  assert.deepEqual(attempts, { a: [['COMPLETED']] });
}
