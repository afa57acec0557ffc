// A plain benchmark file names no rule and no request, but the log of the run that wrote it does.
import { createReadStream, existsSync, readdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { requestIn } from './readers/benchmark.ts';
import type { TraceRow } from './readers/columns.ts';
import { groupBy } from '../lib/group-by.ts';
import { defined } from '../lib/plain.ts';
import { messageOf } from '../model/errors.ts';

export type LoggedJob = TraceRow & { process: string };

const LOGS = '.snakemake/log';

/** By the absolute path of its benchmark file, the job that wrote each last. */
export async function loggedJobs(
  files: readonly string[],
  warn: (message: string) => void,
): Promise<Map<string, LoggedJob>> {
  const jobs = new Map<string, LoggedJob>();
  for (const [workdir, own] of groupBy(files, workdirOf)) {
    if (!workdir) continue;
    try {
      // A log's name is its date.
      for (const log of readdirSync(join(workdir, LOGS)).sort().reverse()) {
        for (const [file, job] of await jobsIn(join(workdir, LOGS, log), workdir))
          if (!jobs.has(file)) jobs.set(file, job);
        if (own.every((file) => jobs.has(file))) break;
      }
    } catch (error) {
      warn(`passed over Snakemake's logs: ${messageOf(error)}`);
    }
  }
  return jobs;
}

function workdirOf(path: string): string {
  const folder = dirname(path);
  if (existsSync(join(folder, LOGS))) return folder;
  return folder === path ? '' : workdirOf(folder);
}

/** A job is a line such as `rule align:`, and a line for each field, the last being its resources. */
async function jobsIn(log: string, workdir: string): Promise<Map<string, LoggedJob>> {
  const jobs = new Map<string, LoggedJob>();
  let fields: Record<string, string> = {};
  for await (const line of createInterface({ input: createReadStream(log) })) {
    const [, rule] = /^\s*(?:local)?(?:rule|checkpoint) (\w+):$/.exec(line) ?? [];
    const [, name, value] = /^\s+(benchmark|wildcards|threads|resources): (.*)$/.exec(line) ?? [];
    if (rule) fields = { rule };
    else if (name) fields[name] = value!;
    if (name !== 'resources') continue;
    const { rule: process, benchmark, wildcards: tag, threads = '1' } = fields;
    if (process && benchmark)
      jobs.set(
        resolve(workdir, benchmark),
        defined({ process, tag, cpus: Number(threads) || undefined, ...requestIn(value!) }),
      );
    fields = {};
  }
  return jobs;
}
