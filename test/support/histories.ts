// Small histories of each kind, as their programs write them.
import { GB } from 'allot';
import { readTrace } from '../../src/history/readers/read.ts';

/** A history read from text, with the warnings that it gave. */
export async function historyOf(text) {
  const warnings = [];
  const trace = await readTrace([text], { file: 'h', warn: (message) => warnings.push(message) });
  return { ...trace, warnings };
}

/** An attempt as Seqera's API gives it. */
export const seqeraTask = (number, fields = {}) => ({
  id: 1000 + number,
  taskId: number,
  hash: `ab/${String(number).padStart(6, '0')}`,
  dateCreated: '2025-09-18T13:00:00Z',
  process: 'WF:ALIGN',
  tag: `s${number}`,
  name: `WF:ALIGN (s${number})`,
  status: 'COMPLETED',
  attempt: 1,
  submit: '2025-09-18T13:00:00Z',
  start: '2025-09-18T13:05:00Z',
  complete: '2025-09-18T14:05:00Z',
  realtime: 3_600_000,
  exit: 0,
  exitStatus: 0,
  errorAction: null,
  errorMessage: null,
  cpus: 4,
  memory: 8 * GB,
  time: 14_400_000,
  disk: null,
  pcpu: 200,
  rss: GB,
  peakRss: 2 * GB,
  module: [],
  script: 'echo "]}"\n',
  priceModel: 'spot',
  cost: 0.5,
  ...fields,
});

export const seqeraPage = (tasks, more = {}) =>
  JSON.stringify({ tasks: tasks.map((task) => ({ task })), ...more });

/** An attempt as Nextflow's report lists it, in which every value is text. */
export const reportTask = (number, fields = {}) => ({
  task_id: `${number}`,
  hash: `cd/${String(number).padStart(6, '0')}`,
  native_id: '77',
  process: 'SORT',
  tag: '-',
  name: `SORT (${number})`,
  status: 'COMPLETED',
  exit: '0',
  submit: '1700000000250',
  start: '1700000001000',
  complete: '1700003601000',
  duration: '3600750',
  realtime: '3600000',
  '%cpu': '99.5',
  rss: '5',
  peak_rss: `${1.5 * GB}`,
  attempt: '1',
  script: "\n  awk '{ print \"]}\" }' C:\\'x' </script>\n",
  cpus: '2',
  memory: `${6 * GB}`,
  disk: '-',
  time: '-',
  error_action: '-',
  ...fields,
});

/** Nextflow escapes text for JavaScript, so a quote and a slash each get a backslash. */
export const reportPage = (tasks) => `<!DOCTYPE html>
<html lang="en"><head><title>[run] Nextflow Workflow Report</title></head><body>
<script>if (window.data.trace == null) hide();</script>
<script type="text/javascript">
  window.data = { "trace":${JSON.stringify(tasks).replace(/['/]/g, '\\$&')}, "summary":[] };
</script></body></html>
`;

/** Two users' jobs, from a Slurm of 21.08 or later. */
export const SACCT = `JobID|JobName|User|Account|State|ExitCode|Submit|Start|End|Elapsed|Timelimit|ReqMem|NTasks|AllocTRES|TotalCPU|MaxRSS
10|align_1|ann|bio|COMPLETED|0:0|2025-01-06T09:00:00|2025-01-06T10:00:00|2025-01-06T12:00:00|02:00:00|1-00:00:00|16G||billing=8,cpu=8,mem=16G,node=1|04:00:00|
10.batch|batch||bio|COMPLETED|0:0|2025-01-06T10:00:00|2025-01-06T10:00:00|2025-01-06T12:00:00|02:00:00|||1|cpu=8,mem=16G,node=1|04:00:00|4194304K
10.extern|extern||bio|COMPLETED|0:0|2025-01-06T10:00:00|2025-01-06T10:00:00|2025-01-06T12:00:00|02:00:00|||1|cpu=8,mem=16G,node=1|00:00.001|0
11|align_22|bob|bio|COMPLETED|0:0|2025-01-07T09:00:00|2025-01-07T10:00:00|2025-01-07T11:00:00|01:00:00|1-00:00:00|16G||billing=8,cpu=8,mem=16G,node=1|02:00:00|
11.batch|batch||bio|COMPLETED|0:0|2025-01-07T10:00:00|2025-01-07T10:00:00|2025-01-07T11:00:00|01:00:00|||1|cpu=8,mem=16G,node=1|02:00:00|2G
12|mpi|bob|phys|COMPLETED|0:0|2025-01-08T09:00:00|2025-01-08T10:00:00|2025-01-08T11:00:00|01:00:00|04:00:00|128G||cpu=16,mem=128G,node=4|08:00:00|
12.batch|batch||phys|COMPLETED|0:0|2025-01-08T10:00:00|2025-01-08T10:00:00|2025-01-08T11:00:00|01:00:00|||1|cpu=4,mem=32G,node=1|00:00.020|9000K
12.0|solver||phys|COMPLETED|0:0|2025-01-08T10:00:00|2025-01-08T10:00:00|2025-01-08T11:00:00|01:00:00|||16|cpu=16,mem=128G,node=4|08:00:00|1G
`;
