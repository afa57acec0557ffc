import { AllotError } from '../../model/errors.ts';
import { runWithPlugins } from '../../workflow/run.ts';
import { watchForInterruption } from '../interruption.ts';
import { type JobspecFlags, openJobspec } from '../jobspec.ts';
import { executorOf, loadLivePolicy } from '../policy.ts';
import { printJson, printLines } from '../print.ts';
import { createDisplay } from '../text/progress.ts';
import { summarize } from '../text/summary.ts';

interface RunFlags extends JobspecFlags {
  dir?: string;
  resume?: boolean;
  rerun?: string[];
  executor?: string;
  keepGoing?: boolean;
  dryRun?: boolean;
  failOnIgnore?: boolean;
}

/** The exit status of a run in which a failure was ignored. */
const INCOMPLETE = 3;

export default async function run(file: string, flags: RunFlags): Promise<number> {
  const { dir, resume, rerun, keepGoing } = flags;
  const { jobspec, missing } = openJobspec(file, flags);
  const policy = await loadLivePolicy(flags);
  const executor = executorOf(flags.executor, policy);
  const options = { ...policy, dir, resume, rerun, executor, keepGoing, configFile: flags.config };
  if (missing.length > 0) throw new AllotError('misfit', missing.join('\n'), { file });
  if (flags.dryRun)
    return (await import('../text/dry-run.ts')).printDryRun(jobspec, options, flags.json);

  const display = await createDisplay(jobspec.tasks.length);
  // SIGHUP is left to end this process, so that tasks outlive a closed terminal.
  const interruption = watchForInterruption(display.warn, ['SIGINT', 'SIGTERM']);
  const result = await runWithPlugins(
    jobspec,
    { ...options, signal: interruption.signal, warn: display.warn, onTaskEnd: display.countEnded },
    [display.plugin, interruption.plugin],
  );

  if (flags.json) printJson(result);
  printLines(summarize(result), flags.json ? process.stderr : process.stdout);
  if (result.status === 'incomplete') return flags.failOnIgnore === false ? 0 : INCOMPLETE;
  return result.status === 'completed' ? 0 : 1;
}
