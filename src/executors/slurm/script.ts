// The batch script of one attempt, or of an array of them. A node needs only `sh` and `awk` to run it.
import { resolve } from 'node:path';
import { preceded } from '../../formats/jobspec/copies.ts';
import { envPrefixFor, isShellName, quoted } from '../../lib/shell.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { AttemptContext } from '../define.ts';
import { THREAD_VARIABLES } from '../threads.ts';
import { CLAIM, prepareProgram, RUN, wrapperShell } from '../workdir.ts';
import { layoutOf } from './layout.ts';
import { samplerFor } from '../sampler.ts';

/** An attempt's own part of a script. */
export interface ScriptPart {
  readonly workdir: string;
  /** Sets the variables, the folder and, as the arguments, the command. */
  readonly text: string;
}

/** What only the job can know. From 22.05 to 23.02, `srun` does not take the job's cpus for each task. */
const PLACE = `export ALLOT_NODES="$SLURM_JOB_NODELIST" SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"
case $ALLOT_NODES in *\\[*) ALLOT_NODES=$(scontrol show hostnames | paste -sd, -) ;; esac`;

/** An array is allot's own way to submit. A command that read these would take them for its own array's. */
const ARRAY_VARIABLES = [
  'JOB_ID',
  'TASK_ID',
  'TASK_COUNT',
  'TASK_MIN',
  'TASK_MAX',
  'TASK_STEP',
].map((name) => `SLURM_ARRAY_${name}`);

export function partFor(
  { task, shape, env: own }: Attempt,
  { workdir, env }: AttemptContext,
  before?: string,
): ScriptPart {
  const { exclusive } = layoutOf(shape);
  const { command } = before ? preceded(task, before) : task;
  const lines = [
    ...Object.entries(env)
      .filter(([name]) => isShellName(name))
      .map(([name, value]) => `export ${name}=${quoted(value)}`),
    // How many cpus a whole node has is known only there.
    ...['ALLOT_CPUS', ...THREAD_VARIABLES]
      .filter((name) => exclusive && name in env && !(name in own))
      .map((name) => `${name}=$SLURM_CPUS_ON_NODE`),
    `cd ${quoted(resolve(task.cwd ?? ''))} || exit`,
    `set -- ${[...envPrefixFor(env), ...prepareProgram(command!, workdir)].map(quoted).join(' ')}`,
  ];
  return { workdir, text: lines.join('\n') };
}

/** Several parts make the script of an array, whose indices count from 0. */
export function scriptOf(parts: readonly ScriptPart[]): string {
  const select = (textOf: (part: ScriptPart) => string): string[] =>
    parts.length === 1
      ? parts.map(textOf)
      : [
          'case $allot_index in',
          ...parts.map((part, index) => `${index}) ${textOf(part)} ;;`),
          'esac',
        ];
  return [
    `#!${wrapperShell(process.env).join(' ')}`,
    // Within braces, a script that was cut short does not run at all.
    '{',
    'allot_index=$SLURM_ARRAY_TASK_ID',
    `unset ${ARRAY_VARIABLES.join(' ')}`,
    ...select(({ workdir }) => `allot_dir=${quoted(workdir)}`),
    'allot_who="$SLURM_JOB_ID $SLURM_JOB_NODELIST $CUDA_VISIBLE_DEVICES"',
    CLAIM,
    samplerFor('"$allot_dir/peak"'),
    PLACE,
    ...select(({ text }) => text),
    RUN,
    '}\n',
  ].join('\n');
}
