// The steps by which a host closes, with or without a time for its tasks to go on.
import { z } from 'zod';
import { about, duration, parse } from '../model/schema.ts';
import type { RunStatus } from '../plugin/events.ts';
import type { CloseOptions } from './api.ts';
import type { AttemptMachine, HostContext } from './attempt.ts';
import type { OpenCalls } from './calls.ts';
import type { Policy } from './policy.ts';

/** Longer than a local command has between SIGTERM and SIGKILL. */
const GRACE = 5000;

const timesSchema = z.strictObject({ wait: duration.optional(), grace: duration.default(GRACE) });

interface Setting {
  readonly host: HostContext;
  /** That of `host.closing`. */
  readonly closing: AbortController;
  readonly calls: OpenCalls;
  readonly policy: Policy;
  /** The attempts that callers drive, and have yet to report. */
  readonly driven: ReadonlyMap<string, AttemptMachine>;
  readonly reportCancelled: (machine: AttemptMachine) => void;
}

export class Shutdown {
  readonly #setting: Setting;
  readonly #timers: (() => void)[] = [];
  #closed?: Promise<void>;
  #waitsForLeases = false;
  #isOver = false;

  constructor(setting: Setting) {
    this.#setting = setting;
  }

  get hasBegun(): boolean {
    return this.#closed !== undefined;
  }

  /** A later call can bring the end forward. All give the same promise. */
  close({ status, ...times }: CloseOptions = {}): Promise<void> {
    let wait: number | undefined, grace: number;
    try {
      ({ wait, grace } = parse(timesSchema, times, about('options')));
    } catch (error) {
      return Promise.reject(error);
    }
    const { calls, driven } = this.#setting;
    this.#closed ??= calls.afterAll(
      () => this.#finish(status),
      () => this.#waitsForLeases && driven.size > 0,
    );
    if (wait === undefined) this.#cancelWaits();
    else if (!this.#isOver) {
      this.#waitsForLeases = true;
      this.#after(wait, () => {
        this.#stopAttempts();
        this.#after(grace, () => this.#giveUpOnAttempts());
      });
    }
    return this.#closed;
  }

  #after(delay: number, callback: () => void): void {
    this.#timers.push(this.#setting.host.clock.after(delay, callback));
  }

  #cancelWaits(): void {
    const { host, closing } = this.#setting;
    closing.abort();
    host.scheduler.together(() => {
      for (const machine of host.open) if (machine.isPending) machine.cancel();
    });
  }

  #stopAttempts(): void {
    const { sizing, open } = this.#setting.host;
    this.#cancelWaits();
    // Until now, a call of `prepare` could still get its answer.
    for (const machine of sizing) if (machine.isPending) machine.cancel();
    for (const machine of open) {
      machine.lease?.cancel();
      machine.interrupt();
    }
  }

  /** Their executors have not answered the signal. */
  #giveUpOnAttempts(): void {
    const { host, driven, policy, reportCancelled } = this.#setting;
    policy.abandonHooks();
    for (const machine of host.open) {
      if (machine.state !== 'running') continue;
      if (driven.get(machine.attempt.id) === machine) reportCancelled(machine);
      else machine.dropExecutor();
    }
  }

  async #finish(status?: RunStatus): Promise<void> {
    const { host, closing, policy } = this.#setting;
    closing.abort();
    // A plugin that still watched a lease which nobody reported would keep the process alive.
    for (const machine of host.open) machine.letGo();
    await policy.settled();
    // Exporters have all of their usual time to flush.
    this.#isOver = true;
    for (const callOff of this.#timers) callOff();
    await policy.close(status);
  }
}
