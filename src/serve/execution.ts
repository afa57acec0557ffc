// Runs a client's attempts on one of allot's executors, each in a folder of its own.
import { join, resolve } from 'node:path';
import type { ConnectedExecutor } from '../executors/connect.ts';
import { makePrivateFolder } from '../executors/private-files.ts';
import type { Lease } from '../host/lease.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import type { Outcome } from '../model/outcome.ts';
import { masked, maskedFields, secretsOf } from '../model/secrets.ts';

export function noExecutor(): AllotError {
  return invalid('this server runs nothing. Start it with --executor.');
}

export class Execution {
  readonly executor: ConnectedExecutor;
  readonly #folder: string;
  #starts = 0;

  /** `folder` is made when the first attempt starts. */
  constructor(executor: ConnectedExecutor, folder: string) {
    this.executor = executor;
    this.#folder = resolve(folder);
  }

  /** Runs an attempt to its end. It is the lease's, perhaps with another command. */
  async run(
    attempt: Attempt,
    lease: Lease,
    onSubmitted = (_nativeId: string): void => {},
  ): Promise<Outcome> {
    if (lease.stopped) return { cause: 'cancelled' };
    const secrets = secretsOf(attempt);
    const hint = masked(attempt.task.name, secrets)
      .replace(/[^\w-]+/g, '-')
      .slice(0, 60);
    const workdir = join(this.#folder, `${String(++this.#starts).padStart(4, '0')}-${hint}`);
    try {
      makePrivateFolder(workdir);
      return maskedFields(
        await this.executor.start(attempt, lease, { workdir, onSubmitted }),
        secrets,
      );
    } catch (error) {
      // As under `host.run`, an executor that throws has failed the attempt.
      return { exitCode: 1, message: masked(messageOf(error), secrets) };
    }
  }
}
