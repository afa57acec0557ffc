// Follows one Job to its end. It stops the Job when it is asked to, or when its command is not going to start.
import { onAbort } from '../../lib/abort.ts';
import type { Attempt } from '../../model/attempt.ts';
import type { Outcome } from '../../model/outcome.ts';
import { formatDuration, MINUTE } from '../../model/units.ts';
import type { AttemptContext, ExecutorContext } from '../define.ts';
import { outcomeOf, unstarted } from './ending.ts';
import type { JobView } from './job-view.ts';
import { LogCopy } from './logs.ts';
import type { Namespace } from './namespace.ts';
import { endOfJob, hasEnded, startOf } from './objects.ts';
import type { Settings } from './options.ts';
import { saveOutcome } from './saved.ts';
import { type Wait, waitOf } from './waits.ts';

export interface Followed
  extends
    Pick<AttemptContext, 'workdir' | 'onQueued' | 'onStarted'>,
    Pick<ExecutorContext, 'warn'> {
  readonly attempt: Attempt;
  readonly namespace: Namespace;
  /** It has seen the Job. */
  readonly view: JobView;
  readonly signal: AbortSignal;
  readonly settings: Settings;
}

export class Follower {
  readonly #followed: Followed;
  readonly #since = Date.now();
  #log?: LogCopy;
  #wait?: Wait;
  #stuckSince?: number;
  #deletedSince?: number;
  #hasLookedForPod = false;
  #isHeldUp = false;
  #givenUp?: Outcome;

  constructor(followed: Followed) {
    this.#followed = followed;
  }

  async outcome(): Promise<Outcome> {
    const { attempt, namespace, view, signal, warn } = this.#followed;
    const stopListening = onAbort(signal, () => view.touch());
    try {
      await this.#awaitEnd();
      // Only the Job tells its suspension from a deletion by hand, and its watch may lag.
      const isDeleted = outcomeOf(view, attempt.submit).cause === 'cancelled';
      if (isDeleted && !signal.aborted && !this.#givenUp) await namespace.refresh(attempt.id, view);
      const outcome = outcomeOf(view, attempt.submit);
      if (outcome.cause === 'node-failure') this.#log?.drop();
      const problem = await this.#log?.finish();
      if (problem) warn(`a task's log may lack its end: ${problem}`);
      if (startOf(view.pod)) return outcome;
      // A pod's deadline also runs while its image cannot be pulled, and more time would not help.
      const wait = outcome.cause === 'timeout' && this.#wait?.kind === 'stuck' && this.#wait;
      return { ...outcome, ...(wait ? unstarted(wait.cause, wait.reason) : this.#givenUp) };
    } finally {
      stopListening();
      this.#log?.drop();
    }
  }

  async #awaitEnd(): Promise<void> {
    const { attempt, namespace, view, signal, workdir, onStarted } = this.#followed;
    for (let isStopping = false; ;) {
      if (view.isStale) await namespace.refresh(attempt.id, view);
      const { pod } = view;
      if (pod && startOf(pod)) {
        onStarted([pod.spec!.nodeName!]);
        this.#log ??= new LogCopy(namespace, pod.metadata!.name!, workdir, hasEnded(pod));
      }
      const untilEnd = this.#untilEnd();
      if (untilEnd <= 0) return;

      const patience = this.#log || isStopping ? Infinity : this.#patience();
      if (patience <= 0) {
        this.#givenUp = this.#giveUp();
        await saveOutcome(this.#givenUp, attempt, workdir);
      }
      if (!isStopping && (signal.aborted || this.#givenUp)) {
        isStopping = true;
        await namespace.remove('jobs', attempt.id, 'Foreground');
      }
      await view.change(Math.min(untilEnd, isStopping ? Infinity : patience));
    }
  }

  /** The milliseconds after which it is over, if nothing more is heard. */
  #untilEnd(): number {
    const { view, settings } = this.#followed;
    const { job, pod, isJobGone, isPodGone } = view;
    if (pod && hasEnded(pod)) return 0;
    if (pod && !isPodGone) {
      // Only its kubelet ends a pod. On a node that is lost, it would be Terminating for ever.
      const { deletionTimestamp, deletionGracePeriodSeconds: grace = 0 } = pod.metadata!;
      if (!deletionTimestamp) return Infinity;
      this.#deletedSince ??= Date.now();
      return (
        this.#deletedSince + 1000 * grace + Math.min(MINUTE, settings.stuckTimeout) - Date.now()
      );
    }
    if (!isJobGone && !endOfJob(job) && !(pod && job!.spec!.suspend)) return Infinity;
    if (pod || this.#hasLookedForPod) return 0;
    // The watch of pods may lag behind that of Jobs.
    this.#hasLookedForPod = true;
    view.setStale(true);
    return Infinity;
  }

  /** Says why it waits, and gives the milliseconds for which it may yet. */
  #patience(): number {
    const { view, namespace, settings, onQueued } = this.#followed;
    const { kind, reason, isRoutine } = (this.#wait = waitOf(view));
    // A log of the progress gives only the first reason, which must not be a routine one.
    this.#isHeldUp ||= !isRoutine;
    if (this.#isHeldUp) onQueued(reason);
    this.#stuckSince = kind === 'stuck' ? (this.#stuckSince ?? Date.now()) : undefined;
    if (kind === 'busy') return settings.queueTimeout - namespace.idleSince(this.#since);
    return kind === 'stuck' ? this.#stuckSince! + settings.stuckTimeout - Date.now() : 0;
  }

  #giveUp(): Outcome {
    const { kind, cause, reason } = this.#wait!;
    if (kind === 'hopeless') return unstarted(cause, `it cannot start: ${reason}`);
    const option = kind === 'stuck' ? 'stuckTimeout' : 'queueTimeout';
    const limit = formatDuration(this.#followed.settings[option]);
    return unstarted(cause, `it did not start within the ${option} of ${limit}: ${reason}`);
  }
}
