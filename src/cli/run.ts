import { AllotError } from '../model/errors.ts';
import { runWorkflow } from '../workflow/run.ts';
import { watchForInterruption } from './interruption.ts';
import { type JobspecFlags, openJobspec } from './jobspec.ts';
import { loadPolicy } from './policy.ts';
import { printJson, printLines } from './print.ts';
import { createDisplay } from './progress.ts';
import { summarize } from './summary.ts';

interface RunFlags extends JobspecFlags {
  dir?: string;
  failOnIgnore?: boolean;
}

export default async function run(file: string, flags: RunFlags): Promise<number> {
  const { jobspec, missing } = openJobspec(file, flags);
  const policy = await loadPolicy(flags);
  if (missing.length > 0) throw new AllotError('misfit', missing.join('\n'), { file });

  const display = await createDisplay(jobspec.tasks.length);
  const interruption = watchForInterruption(display.warn);

  const result = await runWorkflow(jobspec, {
    ...policy,
    plugins: [...policy.plugins, display.plugin, interruption.plugin],
    dir: flags.dir,
    signal: interruption.signal,
    warn: display.warn,
    onTaskEnd: display.countEnded,
  });

  if (flags.json) {
    printJson(result);
    printLines(summarize(result), process.stderr);
  } else printLines(summarize(result));
  return result.status === 'completed' || (result.status === 'incomplete' && !flags.failOnIgnore)
    ? 0
    : 1;
}
