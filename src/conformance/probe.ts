// A program that the cases run beside `allot`, to ask an executor what no command does.
import { mkdirSync, writeFileSync } from 'node:fs';
import { connect } from '../executors/connect.ts';
import type { Feature } from '../executors/define.ts';
import type { Entry } from '../history/journal/entries.ts';
import { createHost } from '../host/host.ts';
import type { Lease } from '../host/lease.ts';
import { type ExecutorSource, loadExecutor } from '../load/executors.ts';
import { loadJobspec } from '../load/jobspec.ts';
import type { Attempt } from '../model/attempt.ts';
import type { Outcome } from '../model/outcome.ts';
import { adoptionOf } from '../workflow/adoption.ts';

/** An attempt of the jobspec's first task, to start as its dead driver would have. */
export interface LateStart {
  readonly runId: string;
  readonly start: Entry<'start'>;
  readonly workdir: string;
}

/** The program's one argument, as JSON. With `late`, it ends once that request has been made. */
export interface Question {
  readonly executor: ExecutorSource;
  readonly late?: LateStart;
}

/** What it prints, as JSON. */
export interface Abilities {
  readonly supports: readonly Feature[];
  readonly hasFleet: boolean;
}

/** How long a `start` that tells nothing is given to make its request. */
const PATIENCE = 5000;

const { executor: source, late } = JSON.parse(process.argv[2]!) as Question;
const executor = await connect(await loadExecutor({ executor: source }), {
  runId: late?.runId,
  simulated: false,
  warn: console.error,
});
if (late) await startLate(late);
else await executor.close();

const abilities: Abilities = {
  supports: executor.supports,
  hasFleet: executor.fleet !== undefined || executor.cluster.hasTree,
};
writeFileSync(1, JSON.stringify(abilities));
process.exit(0);

async function startLate({ start, workdir }: LateStart): Promise<void> {
  const host = await createHost({ cluster: executor.cluster });
  const task = loadJobspec('jobspec.json').tasks[0]!;
  mkdirSync(workdir, { recursive: true });
  await new Promise<void>((resolve, reject) => {
    const execute = (attempt: Attempt, lease: Lease): Promise<Outcome> => {
      setTimeout(resolve, PATIENCE);
      const onSubmitted = (): void => resolve();
      return executor.start(attempt, lease, { workdir, onSubmitted }).finally(resolve);
    };
    host
      .run(task, execute, {
        ...adoptionOf({ start, hostname: '' }, task),
        remote: executor.isRemote,
      })
      .then(({ error }) => reject(error ?? new Error('the attempt was not started.')), reject);
  });
}
