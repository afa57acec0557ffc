import { keyed } from '../../lib/keyed.ts';
import { RESOURCE_FIELDS } from '../../model/dimensions.ts';
import { invalid } from '../../model/errors.ts';
import { defined } from '../../lib/plain.ts';
import { type Resources, resourcesSchema } from '../../model/resources.ts';
import { parse, timeLimit } from '../../model/schema.ts';
import { taskSchema } from '../../model/task.ts';
import { scriptedSchema } from '../../simulation/script.ts';
import { simulate } from '../../simulation/simulate.ts';
import { explained } from '../text/attempts.ts';
import { loadPolicy, type PolicyFlags } from '../policy.ts';
import { printJson, printLines, printWarning } from '../print.ts';

interface PreviewFlags extends PolicyFlags, Partial<Record<keyof Resources | 'inputSize', string>> {
  label?: string[];
  name?: string;
  fail?: string;
}

export default async function preview(flags: PreviewFlags): Promise<number> {
  const { label: labels, name = 'task', fail } = flags;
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

  const task = defined({ name, labels, resources, inputSize, outcomes });
  const { attempts, endless, warnings } = await simulate(task, await loadPolicy(flags));
  warnings.forEach(printWarning);
  if (endless) printWarning(`it is still being retried after ${attempts.length} attempts.`);
  if (flags.json) printJson(attempts);
  else printLines(attempts.flatMap((record, index) => explained(record, attempts[index + 1])));
  return 0;
}

function numeric(text?: string): number | string | undefined {
  return text && Number.isFinite(Number(text)) ? Number(text) : text;
}
