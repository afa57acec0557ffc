// How the time and memory to read the output of sacct grow with its rows, and what the users' pages add.
import { appendFileSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { GB } from 'allot';
import { atMost, figure, inFreshProcess, printTable, scratchFolder } from '../measure.js';

const HEADER =
  'JobID|JobName|User|Account|Partition|State|ExitCode|Submit|Start|End|Elapsed|Timelimit|NNodes|NTasks|ReqMem|AllocTRES|TotalCPU|MaxRSS|TRESUsageInTot';
const JOBS_AT_ONCE = 1000;
const USERS = 1000;
/** `ALLOT_BENCH_ROWS` makes a trial of the benchmark quick. */
const ROWS = Number(process.env.ALLOT_BENCH_ROWS ?? 1_000_000);

/** A job has memory on its own row only where there are no steps, so that the replay has some. */
function rowsOf(job, steps) {
  const date = (seconds) => new Date(1.7e12 + 1000 * (job + seconds)).toISOString().slice(0, 19);
  const ending = `${job % 20 ? 'COMPLETED|0:0' : 'FAILED|1:0'}|${date(0)}|${date(60)}|${date(3660)}|01:00:00`;
  const [cpus, gb, peak] = [1 + (job % 16), 4 + (job % 61), 100_000 + ((job * 7919) % 3e6)];
  const tres = `cpu=${cpus},mem=${gb}G,node=1`;
  const usage = `${peak}K|cpu=00:40:00,energy=0,fs/disk=${job},mem=${peak}K,pages=0,vmem=0`;
  const [id, account] = [1e6 + job, `a${job % 40}`];
  // Each user has a dozen names or so, and shares them with others.
  const name = `${(10 + (job % 13)).toString(26)}_${job}`;
  return [
    `${id}|${name}|u${job % USERS}|${account}|main|${ending}|1-00:00:00|1||${gb}G|${tres}|40:00.123|${steps.length > 0 ? '|' : usage}`,
    ...steps.map(
      (step) => `${id}.${step}|${step}||${account}||${ending}||1|1||${tres}|13:20.041|${usage}`,
    ),
  ];
}

function measured(file, rows, steps) {
  appendFileSync(file, `${HEADER}\n`);
  const jobs = rows / (1 + steps.length);
  for (let first = 0; first < jobs; first += JOBS_AT_ONCE) {
    const lines = Array.from({ length: JOBS_AT_ONCE }, (_, i) => rowsOf(first + i, steps));
    appendFileSync(file, `${lines.flat().join('\n')}\n`);
  }
  const result = inFreshProcess(new URL('replay.js', import.meta.url), file);
  if (result.jobs !== jobs) throw new Error(`${result.jobs} of ${jobs} jobs were read.`);
  const pages = rows === ROWS ? pagesOf(file) : {};
  rmSync(file);
  return { ...result, ...pages };
}

function pagesOf(file) {
  const [script, folder] = [new URL('pages.js', import.meta.url), `${file}.pages`];
  const [read, paged] = [inFreshProcess(script, file), inFreshProcess(script, file, folder)];
  const count = readdirSync(folder).length;
  rmSync(folder, { recursive: true });
  if (count !== USERS) throw new Error(`${count} of ${USERS} pages were written.`);
  return { read, paged };
}

export default function histories() {
  const file = join(scratchFolder(), 'sacct.txt');
  const kinds = { 'three steps a job': ['batch', 'extern', '0'], 'a job a row': [] };
  const rows = Object.entries(kinds).flatMap(([kind, steps]) => {
    const [few, many] = [ROWS / 10, ROWS].map((count) => measured(file, count, steps));
    return [
      ['Time', many.seconds, few.seconds, 's', 12],
      ['Cpu time', many.cpuSeconds, few.cpuSeconds, 's', 12],
      ['Peak memory', many.bytes / GB, 2, 'GB', 1],
      ['Time with 1,000 pages', many.paged.seconds, many.read.seconds, 's', 3],
      ['Cpu time with 1,000 pages', many.paged.cpuSeconds, many.read.cpuSeconds, 's', 3],
    ].map(([title, large, against, unit, target]) => [
      `${title}, ${kind}`,
      `${figure(large)} ${unit}`,
      `${figure(against)} ${unit}`,
      ...atMost(large / against, target),
    ]);
  });
  printTable(
    'A million rows of sacct, against 100,000 and against 2 GB; with pages, against reading alone',
    ['Measure', 'Large', 'Against', 'Ratio', 'Target'],
    rows,
  );
}
