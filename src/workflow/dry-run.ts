// Drives a workflow with attempts that all succeed at once, to say what a real run would start.
import { resolve } from 'node:path';
import type { Reason } from '../model/attempt.ts';
import type { Jobspec } from '../model/jobspec.ts';
import { defined } from '../lib/plain.ts';
import type { Resources } from '../model/resources.ts';
import type { Row } from '../model/row.ts';
import { hideSecrets, masked, secretsOf } from '../model/secrets.ts';
import { titleOf } from '../model/task.ts';
import { neverDeferring } from '../plugin/wrap.ts';
import { type Attempts, Driver } from './driver.ts';
import { workdirFor } from './folder.ts';
import { hasJournal } from '../history/journal/read.ts';
import { JournalState } from '../history/journal/state.ts';
import { chooseFolder, setUp, type WorkflowOptions } from './setup.ts';
import type { Step } from './steps.ts';

export interface PlannedTask {
  readonly id: string;
  readonly name: string;
  readonly tag?: string;
  readonly row?: Row;
  /** `keep`: it has completed. `adopt`: an attempt may still be running. */
  readonly action: 'keep' | 'adopt' | 'run' | 'refuse' | 'skip';
  readonly why?: string;
  /** Of the attempt that would start. */
  readonly attempt?: number;
  readonly resources?: Resources;
  readonly queue?: string;
  readonly reasons?: readonly Reason[];
  /** What its executor would submit. */
  readonly submission?: string;
}

type Intent = Omit<PlannedTask, 'id' | 'name' | 'tag' | 'row'>;

/** It writes nothing, and takes no lock. */
export async function dryRun(jobspec: Jobspec, options: WorkflowOptions): Promise<PlannedTask[]> {
  const dir = chooseFolder(options);
  const past = hasJournal(dir) ? await JournalState.read(dir) : new JournalState();
  const plugins = options.plugins?.map(neverDeferring);
  const setup = await setUp(jobspec, past, { ...options, plugins, dir, simulated: true });
  const { host, plan, backends, stages, steps } = setup;

  const intents = new Map<Step, Intent>();
  const attempts: Attempts = {
    adopt: async () => ({}),
    async start(step, attempt) {
      const { task, number, resources, queue, reasons } = attempt;
      hideSecrets(secretsOf(attempt));
      const title = masked(titleOf(task));
      const workdir = resolve(dir, workdirFor(past.lastWorkdir + intents.size + 1, title));
      const submission = step.stage.local ? undefined : backends.main.describe(attempt, workdir);
      const why =
        plan.reasons.get(step) ??
        (number > 1 ? `it goes on after attempt ${number - 1}` : 'it was interrupted');
      intents.set(step, {
        action: 'run',
        why,
        attempt: number,
        resources,
        queue,
        reasons,
        submission,
      });
      return {};
    },
  };
  const driver = new Driver({ ...setup, attempts, keepGoing: true });
  await driver.run(stages);
  await host.close();
  await backends.main.close();

  return steps.map((step) => {
    const {
      id,
      name,
      tag,
      row,
      status,
      cached,
      error,
      reason,
      attempts: records,
    } = driver.ends.get(step)!;
    const intent: Intent =
      status === 'completed'
        ? (intents.get(step) ??
          (cached ? { action: 'keep' } : { action: 'adopt', why: 'it may still be running' }))
        : {
            action: status === 'failed' || error ? 'refuse' : 'skip',
            why: error?.message ?? reason ?? records.at(-1)?.message,
          };
    return defined({ id, name, tag, row, ...intent });
  });
}
