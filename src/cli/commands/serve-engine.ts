import { rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { SavingTally } from '../../analysis/saving.ts';
import { serveEngine } from '../../serve/engine/server.ts';
import { historyFolder, recordRunIn, runPath } from '../../history/engine-runs.ts';
import { noteRunIn } from '../../history/last-run.ts';
import { rememberIn } from '../../history/remember.ts';
import { inMemory } from '../../plugin/store.ts';
import { type EngineFlags, loadEnginePolicy, policyFlagsIn } from '../engine-policy.ts';
import { connectExecution } from '../execution.ts';
import { watchForInterruption } from '../interruption.ts';
import { withRemembered } from '../policy.ts';
import { printWarning as warn } from '../print.ts';
import { RELAYED } from '../relay.ts';
import { engineSummary } from '../text/engine-summary.ts';

export default async function serveAnEngine(flags: EngineFlags): Promise<number> {
  // A terminal signals the engine too, which then has tasks to kill and to report.
  for (const name of ['SIGINT', 'SIGHUP']) process.on(name, () => {});
  const { plugin: interruption, signal } = watchForInterruption(warn, ['SIGTERM']);
  const { policy, remember, records, minMemory } = await loadEnginePolicy(flags);

  const output = new Socket({ fd: RELAYED, readable: false });
  await serveEngine({ input: process.stdin, output, signal, warn }, async (run) => {
    // Whoever launched the engine can tell by this that its plugin was loaded.
    if (process.env.ALLOT_UNSTARTED) rmSync(process.env.ALLOT_UNSTARTED, { force: true });
    const history = remember && historyFolder(remember, run.pipeline, run.profile);
    const path = runPath(records, run.name);
    const file = `${path}.jsonl`;
    const execution = await connectExecution(flags, policy, path);
    const names = policy.plugins.map(({ name }) => name);
    const { pipeline, profile } = run;
    const note = {
      pipeline,
      profile,
      cwd: process.cwd(),
      flags: policyFlagsIn(flags),
      policy: names,
    };
    const bounds = new Map<string, object>();
    const tally = new SavingTally();
    const plugins = [
      ...policy.plugins,
      recordRunIn(file),
      tally.plugin,
      ...(history && !run.stub ? [rememberIn(history), noteRunIn(history, note, bounds)] : []),
      interruption,
    ];
    const { store, ...remembered } = withRemembered(policy, history);
    return {
      options: {
        ...remembered,
        store: run.stub ? inMemory(store) : store,
        plugins,
        name: run.name,
        minMemory,
        execution,
        warn,
        onRequest: (name, { limits, capacity, reducible, notLowered, notChanged }) =>
          bounds.set(name, { limits, capacity, reducible, notLowered, notChanged }),
      },
      policy: names,
      summarize: (totals) => engineSummary(totals, tally.saving(), file, policy.plugins.length > 0),
    };
  });
  return signal.aborted ? 1 : 0;
}
