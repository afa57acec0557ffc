// Made-up output of sacct, from a few facts about each job.
const HEADER =
  'JobID|JobName|User|Account|State|ExitCode|Submit|Start|ElapsedRaw|TimelimitRaw|NTasks|AllocTRES|TotalCPU|MaxRSS|TRESUsageInTot';

// prettier-ignore
const USUAL = {
  name: 'run.sh', user: 'ann', account: 'lab', state: 'COMPLETED', exit: '0:0',
  hours: 2, limit: 48, cpus: 16, busy: 1, gb: 128, peak: 2,
};

/** Times are hours and sizes GB. `load` is the sum of its GPUs' percentages. Each job starts after the one before. */
export function sacctOf(jobs) {
  const rows = jobs.flatMap((given, at) => {
    const job = { id: 100 + at, ...USUAL, ...given };
    const { id, state, exit, hours, gpus, load, peak } = job;
    const run = `${state}|${exit}|${1.7e9 + at}|${1.7e9 + at}|${Math.round(hours * 3600)}`;
    const tres = `cpu=${job.cpus},${gpus ? `gres/gpu=${gpus},` : ''}mem=${job.gb}G,node=1`;
    const cpuTime = job.cpuTime ?? `${Math.round(job.busy * hours)}:00:00`;
    const usage = load === undefined ? '' : `gres/gpumem=6G,gres/gpuutil=${load}`;
    const row = `${id}|${job.name}|${job.user}|${job.account}|${run}|${job.limit * 60}||${tres}|${cpuTime}||`;
    const step = `${id}.batch|batch||${job.account}|${run}||1|${tres}|${cpuTime}|${peak}G|${usage}`;
    return state === 'RUNNING' ? [row] : [row, step];
  });
  return `${[HEADER, ...rows].join('\n')}\n`;
}
