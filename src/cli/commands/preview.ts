import type { NextTask } from '../../analysis/next-run.ts';
import { HISTORY } from '../../history/engine-runs.ts';
import { foldersIn } from '../../history/places.ts';
import { keyed } from '../../lib/keyed.ts';
import { RESOURCE_FIELDS } from '../../model/dimensions.ts';
import { invalid } from '../../model/errors.ts';
import { defined } from '../../lib/plain.ts';
import type { ParsedOutcome } from '../../model/outcome.ts';
import type { TraceRecord } from '../../model/record.ts';
import { type Resources, resourcesSchema } from '../../model/resources.ts';
import { parse, timeLimit } from '../../model/schema.ts';
import { taskSchema } from '../../model/task.ts';
import { scriptedSchema } from '../../simulation/script.ts';
import { simulate, type SimulationResult } from '../../simulation/simulate.ts';
import { explained } from '../text/attempts.ts';
import { loadFlags, type PolicyFlags, withRemembered } from '../policy.ts';
import { printJson, printLines, printWarning } from '../print.ts';

interface PreviewFlags extends PolicyFlags, Partial<Record<keyof Resources | 'inputSize', string>> {
  label?: string[];
  name?: string;
  fail?: string;
}

export default async function preview(flags: PreviewFlags): Promise<number> {
  const { label: labels, fail } = flags;
  const resources = parse(
    resourcesSchema.extend({ time: timeLimit.optional() }),
    keyed(RESOURCE_FIELDS, (field) => numeric(flags[field])),
    (problem, [key]) => invalid(`--${String(key)}: ${problem}`),
  );
  const inputSize = parse(taskSchema.shape.inputSize, flags.inputSize, (problem) =>
    invalid(`--input-size: ${problem}`),
  );
  const outcomes = fail
    ?.split(',')
    .map((text) =>
      parse(scriptedSchema, numeric(text.trim()), (problem) =>
        invalid(`--fail: "${text}" ${problem}`),
      ),
    );

  const given = defined({ labels, resources: defined(resources), inputSize });
  const { attempts, endless } = await attemptsAt(given, outcomes, flags);
  if (endless) printWarning(`it is still being retried after ${attempts.length} attempts.`);
  if (flags.json) printJson(attempts);
  else printLines(attempts.flatMap((record, index) => explained(record, attempts[index + 1])));
  return 0;
}

/** What `given` leaves out is taken from the last remembered task of that name. */
async function attemptsAt(
  given: Omit<NextTask, 'name'>,
  outcomes: ParsedOutcome[] | undefined,
  flags: PreviewFlags,
): Promise<{ attempts: readonly TraceRecord[]; endless: boolean }> {
  const { remember, ...policy } = await loadFlags(flags);
  const simulated = async (task: NextTask, dir = remember): Promise<SimulationResult> => {
    const result = await simulate(defined({ ...task, outcomes }), withRemembered(policy, dir));
    result.warnings.forEach(printWarning);
    return result;
  };
  const { name = 'task' } = flags;
  const root = remember ?? (flags.name === undefined ? false : HISTORY);
  const folders = root ? foldersIn(root) : [];
  if (folders.length === 0) return simulated({ name, ...given });

  const { lastTaskNamed, nextRunIn } = await import('../next-run.ts');
  const { folder, task: last } = lastTaskNamed(name, folders);
  const task = { name, ...last, ...given, resources: { ...last?.resources, ...given.resources } };
  const unknown = flags.name === undefined ? '' : `, which has no process named "${name}"`;
  const like = last ? `, for a task like the last of ${last.name}` : unknown;
  printLines([`With the history in ${folder.dir}${like}.`], process.stderr);
  if (!folder.isOfEngine) return simulated(task, folder.dir);
  const { attemptsInEngine } = await import('../../analysis/next-run.ts');
  return attemptsInEngine(task, outcomes ?? [], await nextRunIn(folder, flags));
}

function numeric(text?: string): number | string | undefined {
  return text && Number.isFinite(Number(text)) ? Number(text) : text;
}
