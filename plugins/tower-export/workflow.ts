// A run as the server's workflow.
import { homedir } from 'node:os';
import { basename } from 'node:path';
import type { Run, Summary, TraceRecord } from 'allot';
import type { Counts } from './progress.ts';
import { dateOf } from './tasks.ts';

export class Workflow {
  readonly identity: { sessionId: string; runName: string; projectName: string };
  readonly #start: number;
  readonly #durations = { succeedDuration: 0, failedDuration: 0, cachedDuration: 0 };
  /** The first failure that was neither retried nor ignored. */
  #fatal?: TraceRecord;

  constructor({ id, name = 'allot', start }: Run) {
    const runName = `${name}-${id.slice(0, 6)}`;
    this.identity = { sessionId: crypto.randomUUID(), runName, projectName: name };
    this.#start = start;
  }

  /** The server requires each of these. Arguments are left out, since one may hold a token. */
  get begun(): object {
    const script = process.argv[1] ?? process.execPath;
    const folder = process.cwd();
    return {
      ...this.identity,
      start: dateOf(this.#start),
      resume: false,
      commandLine: basename(script),
      scriptName: basename(script),
      scriptFile: script,
      projectDir: folder,
      launchDir: folder,
      workDir: folder,
      homeDir: homedir(),
      userName: process.env.USER || 'allot',
      profile: 'standard',
      configFiles: [],
      params: {},
      manifest: { name: this.identity.projectName.slice(0, 150) },
      nextflow: {},
    };
  }

  note(record: TraceRecord): void {
    const { status, errorAction, realtime = 0, cpus = 1 } = record;
    this.#durations[status === 'COMPLETED' ? 'succeedDuration' : 'failedDuration'] += Math.round(
      realtime * cpus,
    );
    if (errorAction === 'FINISH' || errorAction === 'TERMINATE') this.#fatal ??= record;
  }

  /** A host that was closed with no status has failed if a task has. */
  ended({ complete, status }: Summary, counts: Counts): object {
    const success = status ? status === 'completed' : !this.#fatal;
    const fatal = success ? undefined : this.#fatal;
    const why = fatal ? `${fatal.name} failed: ${fatal.cause}` : `the run ended as ${status}`;
    const hours = (this.#durations.succeedDuration + this.#durations.failedDuration) / 3_600_000;
    return {
      ...this.begun,
      complete: dateOf(complete),
      duration: Math.round(complete - this.#start),
      success,
      exitStatus: success ? 0 : (fatal?.exit ?? (status === 'incomplete' ? 3 : 1)),
      errorMessage: success ? undefined : why,
      errorReport: fatal?.message,
      stats: {
        ...this.#durations,
        computeTimeFmt: hours.toFixed(1),
        succeedCount: counts.succeeded,
        failedCount: counts.failed,
        ignoredCount: counts.ignored,
        cachedCount: 0,
      },
    };
  }
}
