// Creates Jobs in one namespace, each at most once. Those that a quota has no room for wait in line, and only the first asks.
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Job } from '@kubernetes/client-node';
import { onAbort } from '../../lib/abort.ts';
import type { Outcome } from '../../model/outcome.ts';
import { LONGEST_REQUEST, pauses, Refusal } from './api.ts';
import { unstarted } from './ending.ts';
import type { JobView } from './job-view.ts';
import type { Manifests } from './manifests.ts';
import type { Namespace } from './namespace.ts';
import { isBar } from './objects.ts';
import { quotaWait } from './waits.ts';

export interface Submission extends Manifests {
  readonly id: string;
  readonly view: JobView;
  readonly workdir: string;
  readonly signal: AbortSignal;
  readonly onQueued: (reason: string) => void;
}

/** In an attempt's folder while it is in line, when no request for its Job is on its way. */
const IN_LINE = 'in-line';

export function refusedBy({ code, message, isForLackOfRights }: Refusal): Outcome {
  const hint = isForLackOfRights ? ' The guide to Kubernetes has the role that allot needs.' : '';
  const mayPass = code === 401 || code >= 500 || message.includes('quota');
  return unstarted(
    mayPass ? 'submit-error' : 'invalid',
    `Kubernetes refused it: ${message}.${hint}`,
  );
}

export class Submitter {
  readonly #namespace: Namespace;
  readonly #queueTimeout: number;
  readonly #line = new Set<JobView>();
  #lastReason = '';

  constructor(namespace: Namespace, queueTimeout: number) {
    this.#namespace = namespace;
    this.#queueTimeout = queueTimeout;
  }

  /** Gives an outcome if there is no Job, and will be none. Otherwise the view has seen the Job. */
  async submit(submission: Submission): Promise<Outcome | undefined> {
    const { view, workdir, signal, onQueued } = submission;
    const [marker, since, waits] = [join(workdir, IN_LINE), Date.now(), pauses(5000)];
    const first = (): JobView | undefined => this.#line.values().next().value;
    const stopListening = onAbort(signal, () => view.touch());
    try {
      while (!signal.aborted) {
        const isTurn = (first() ?? view) === view;
        if (isTurn) {
          rmSync(marker, { force: true });
          const refusal = await this.#create(submission);
          if (!refusal) return undefined;
          const wait = quotaWait(refusal.message);
          const isFull =
            wait?.kind === 'busy' || refusal.message.includes('status unknown for quota');
          if (!isFull || this.#namespace.idleSince(since) >= this.#queueTimeout)
            return refusedBy(refusal);
          this.#lastReason = wait?.reason ?? refusal.message;
        }
        this.#line.add(view);
        writeFileSync(marker, '');
        onQueued(this.#lastReason);
        await view.change(first() === view ? waits.next().value : Infinity);
      }
      return unstarted('cancelled', 'it was stopped before it had a Job.');
    } finally {
      stopListening();
      if (this.#line.delete(view)) first()?.touch();
    }
  }

  /**
   * Finds the Job that a dead driver may have asked for. If there is none, there never will be: `bar` takes its name.
   * Where that is refused, as under a full quota, the time passes in which a request could still arrive.
   */
  async findOrBar(id: string, bar: V1Job, workdir: string): Promise<V1Job | undefined> {
    const deadline = existsSync(join(workdir, IN_LINE)) ? 0 : Date.now() + LONGEST_REQUEST;
    for (const waits = pauses(5000); ;) {
      const isLate = Date.now() > deadline;
      const job = await this.#namespace.findJob(id);
      if (job || isLate) return isBar(job) ? undefined : job;
      const answer = await this.#post('jobs', bar);
      if (!(answer instanceof Refusal)) return undefined;
      if (answer.code !== 409) await sleep(waits.next().value);
    }
  }

  /** The Secret comes first, so that the pod never lacks it. */
  async #create({ id, job, secret, view }: Submission): Promise<Refusal | undefined> {
    const stored = secret && (await this.#post('secrets', secret));
    const lacksSecret = stored instanceof Refusal && stored.code !== 409;
    const answer = lacksSecret ? stored : await this.#post('jobs', job);
    const refusal = answer instanceof Refusal ? answer : undefined;
    // A request whose answer was lost is sent again. Under a full quota, the second gets 403 and not 409.
    const made = refusal
      ? refusal.code !== 401 && (await this.#namespace.findJob(id))
      : (answer as V1Job);
    if (made) view.seeJob(made);
    else if (secret && !lacksSecret) await this.#namespace.remove('secrets', id);
    return made ? undefined : refusal;
  }

  /** Without `Strict`, the server drops a misspelt field of a user's pod. */
  #post<Item extends object>(kind: 'jobs' | 'secrets', body: Item): Promise<Item | Refusal> {
    const path = `${this.#namespace.pathOf(kind)}?fieldValidation=Strict`;
    return this.#namespace.api
      .call<Item>(path, { method: 'POST', body })
      .catch((error: unknown) => {
        if (error instanceof Refusal) return error;
        throw error;
      });
  }
}
