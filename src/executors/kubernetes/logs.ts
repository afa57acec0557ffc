// Copies a container's log while it runs, since the log goes with the pod.
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../model/errors.ts';
import { pauses, Refusal } from './api.ts';
import { LogFile } from './log-file.ts';
import type { Namespace } from './namespace.ts';
import { CONTAINER } from './objects.ts';

/** Once the container has ended, so many reads may fail, and each may be silent for so long. */
const LAST = { tries: 3, silence: 20_000 };

export class LogCopy {
  readonly #namespace: Namespace;
  readonly #path: string;
  readonly #file: LogFile;
  readonly #ended = new AbortController();
  readonly #dropped = new AbortController();
  readonly #problem: Promise<string | undefined>;
  #limitSilence?: () => void;

  /** With `hasEnded`, one read is enough. */
  constructor(namespace: Namespace, pod: string, workdir: string, hasEnded: boolean) {
    this.#namespace = namespace;
    this.#path = `${namespace.pathOf('pods', pod)}/log?container=${CONTAINER}&timestamps=true&follow=true`;
    this.#file = new LogFile(workdir);
    if (hasEnded) this.#ended.abort();
    this.#problem = this.#copy();
  }

  /** Reads what is left, and gives the reason if it could not. */
  finish(): Promise<string | undefined> {
    this.#ended.abort();
    this.#limitSilence?.();
    return this.#problem;
  }

  /** For a node that will not answer. */
  drop(): void {
    this.#ended.abort();
    this.#dropped.abort();
  }

  /** A stream also ends when a server restarts or tires of it. So only one that began after the container's end is the last. */
  async #copy(): Promise<string | undefined> {
    const { signal } = this.#ended;
    for (let failures = 0, waits = pauses(); !this.#dropped.signal.aborted;) {
      const isLast = signal.aborted;
      try {
        await this.#read();
        if (isLast) break;
        await sleep(2000, undefined, { signal }).catch(() => {});
      } catch (error) {
        if (error instanceof Refusal && error.code === 404) break;
        if (isLast && ++failures === LAST.tries) return messageOf(error);
        await sleep(waits.next().value, undefined, isLast ? {} : { signal }).catch(() => {});
      }
    }
    return undefined;
  }

  async #read(): Promise<void> {
    const { since } = this.#file;
    const path = since ? `${this.#path}&sinceTime=${since}` : this.#path;
    const response = await this.#namespace.api.stream(path, this.#dropped.signal);
    this.#limitSilence = () => {
      if (!response.complete)
        response.setTimeout(LAST.silence, () =>
          response.destroy(new Error('its node did not answer')),
        );
    };
    if (this.#ended.signal.aborted) this.#limitSilence();
    try {
      await this.#file.append(response.setEncoding('latin1'));
    } finally {
      this.#limitSilence = undefined;
      response.destroy();
    }
  }
}
