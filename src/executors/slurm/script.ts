// The batch script of one attempt. A node needs only `sh` and `awk` to run it.
import { resolve } from 'node:path';
import { envPrefixFor, isShellName, quoted } from '../../lib/shell.ts';
import type { Attempt } from '../../model/attempt.ts';
import { THREAD_VARIABLES } from '../threads.ts';
import { CLAIM, prepareProgram, RUN, wrapperShell } from '../workdir.ts';

/** Prints, in kB, what the descendants of `root` hold, or the most that one of them ever held. */
const MEASURE = `BEGIN {
  for (i = 1; i < ARGC; i++) {
    while ((getline < ARGV[i]) > 0)
      if ($1 == "Pid:") pid = $2
      else if ($1 == "PPid:") parent[pid] = $2
      else if ($1 == "VmHWM:") peak[pid] = $2
      else if ($1 == "VmRSS:") now[pid] = $2
    close(ARGV[i])
  }
  for (pid in now) {
    for (up = pid; up != sampler && up != root && up in parent; ) up = parent[up]
    if (up == root && pid != root) { sum += now[pid]; if (peak[pid] > most) most = peak[pid] }
  }
  printf "%d", (sum > most ? sum : most)
}`;

/** Slurm's own measure needs accounting, and misses short jobs. This looks less often as a job ages. */
const SAMPLE = `(
  read -r self _ </proc/self/stat; most=0; looks=0
  while sleep $((looks < 20 ? 0 : looks < 80 ? 1 : 5)).1; do
    held=$(awk -v root=$$ -v sampler=$self '${MEASURE}' /proc/[0-9]*/status)
    if [ "\${held:-0}" -gt $most ]; then most=$held; echo $most >>"$allot_dir/peak"; fi
    looks=$((looks + 1))
  done
) >/dev/null 2>&1 &
allot_sampler=$!`;

/** What only the job can know. */
const PLACE = `export ALLOT_NODES="$SLURM_JOB_NODELIST"
case $ALLOT_NODES in *\\[*) ALLOT_NODES=$(scontrol show hostnames | paste -sd, -) ;; esac`;

export function scriptFor(
  { task, env: own }: Attempt,
  workdir: string,
  env: Readonly<Record<string, string>>,
  isExclusive: boolean,
): string {
  return [
    `#!${wrapperShell(process.env).join(' ')}`,
    // Within braces, a script that was cut short does not run at all.
    '{',
    `allot_dir=${quoted(workdir)}`,
    'allot_who="$SLURM_JOB_ID $SLURM_JOB_NODELIST $CUDA_VISIBLE_DEVICES"',
    CLAIM,
    SAMPLE,
    `trap 'kill $allot_sampler 2>/dev/null' EXIT`,
    PLACE,
    ...Object.entries(env)
      .filter(([name]) => isShellName(name))
      .map(([name, value]) => `export ${name}=${quoted(value)}`),
    // How many cpus a whole node has is known only there.
    ...['ALLOT_CPUS', ...THREAD_VARIABLES]
      .filter((name) => isExclusive && name in env && !(name in own))
      .map((name) => `${name}=$SLURM_CPUS_ON_NODE`),
    `cd ${quoted(resolve(task.cwd ?? ''))} || exit`,
    `set -- ${[...envPrefixFor(env), ...prepareProgram(task.command!, workdir)].map(quoted).join(' ')}`,
    RUN,
    '}\n',
  ].join('\n');
}
