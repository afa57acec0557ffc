// Calls `sbatch`: one call at a time, no faster than allowed, and not while the site's limit is reached.
import { setTimeout as sleep } from 'node:timers/promises';
import { onAbort } from '../../lib/abort.ts';
import type { Outcome } from '../../model/outcome.ts';
import { preventStart } from '../workdir.ts';
import { type Answer, call, isUnreachable } from './commands.ts';
import { startIn } from './ending.ts';
import type { Jobs } from './jobs.ts';
import { jobOf, mayBeInArray, type Member, nameJob } from './naming.ts';
import type { SlurmSettings } from './options.ts';
import { type ScriptPart, scriptOf } from './script.ts';
import { hasEnded } from './states.ts';

/** Marks an `sbatch` process, which may outlive the driver that started it, with its job's name. */
export const SUBMITTING = 'ALLOT_SUBMITTING';

export interface Submission extends Member, ScriptPart {
  /** Attempts with the same flags may share an array. */
  readonly flags: readonly string[];
  /** The site's limits on submitted jobs are the same for all attempts with the same `scope`. */
  readonly scope: string;
  readonly signal: AbortSignal;
  readonly onQueued: (reason: string) => void;
}

/** The job's id, if that is known; or why there is no job. */
type Receipt = string | undefined | Outcome;

interface Waiting extends Submission {
  readonly request: string;
  readonly settle: (receipt: Receipt | Promise<Receipt>) => void;
}

/** The submissions of one scope. One that is held up by a limit holds up no other. */
interface Lane {
  waiting: Waiting[];
  /** The most to send at once. */
  room: number;
  /** The limit that it waits for, if it does. */
  limit?: string;
}

const TRANSIENT =
  /timed out|temporar|try again|retry|Zero Bytes|connection|message (receive|send)|Unexpected message|authentication|are busy|not available (now|\((down|inactive))/i;
const SUBMIT_LIMIT = /\w*(Max|Grp)Submit\w*/;
/** Only the user's own jobs count toward these. */
const OWN_LIMIT = /AssocMaxSubmit|PerUser/;
/** After so many refusals with no job in the queue, such a limit is taken to be 0. */
const IDLE_REFUSALS = 3;
/** The jobs of others, which count toward a group's limit, are not polled. */
const LONGEST_HOLD = 60_000;

/** An array is sent once no attempt has come for `quiet`, or after `longest`. */
const GATHERING = { quiet: 200, longest: 5000 };
/** Slurm's default limit on a script is 4 MB. */
const LONGEST_SCRIPT = 1_000_000;

const CANCELLED: Outcome = { cause: 'cancelled' };

export class Submitter {
  readonly #jobs: Jobs;
  readonly #warn: (message: string) => void;
  readonly #interval: number;
  readonly #lanes = new Map<string, Lane>();
  /** The jobs whose end would make room under a limit, if they have not ended already. */
  readonly #counted = new Set<string>();
  #arraySize: number;
  #turn: Promise<unknown> = Promise.resolve();
  #lastCall = -Infinity;
  #calls = 0;

  constructor(settings: SlurmSettings, jobs: Jobs, warn: (message: string) => void) {
    this.#jobs = jobs;
    this.#warn = warn;
    this.#interval = settings.submitInterval ?? 0;
    this.#arraySize = settings.arraySize;
  }

  submit(submission: Submission): Promise<Receipt> {
    const { scope, signal, flags, id } = submission;
    if (signal.aborted) return Promise.resolve(CANCELLED);
    const known = this.#lanes.get(scope);
    const lane: Lane = known ?? { waiting: [], room: Infinity };
    const request = mayBeInArray(submission) ? flags.join('\0') : id;
    const receipt = new Promise<Receipt>((settle) =>
      lane.waiting.push({ ...submission, request, settle }),
    );
    if (lane.limit) submission.onQueued(lane.limit);
    if (!known) void this.#drain(scope, lane);
    return receipt.finally(onAbort(signal, () => this.#dropCancelled(lane)));
  }

  #dropCancelled(lane: Lane): void {
    for (const { signal, settle } of lane.waiting) if (signal.aborted) settle(CANCELLED);
    lane.waiting = lane.waiting.filter(({ signal }) => !signal.aborted);
    if (lane.limit && lane.waiting.length === 0) this.#jobs.hurry();
  }

  async #drain(scope: string, lane: Lane): Promise<void> {
    this.#lanes.set(scope, lane);
    let idleRefusals = 0;
    while (lane.waiting.length > 0) {
      await this.#gather(lane);
      const sending = this.#turn.then(() => this.#send(lane));
      this.#turn = sending;
      const sent = await sending;
      if (!sent) continue;

      const { batch, answer } = sent;
      const [, id] =
        (answer.code === 0 && /^(?:Submitted batch job )?(\d+)/m.exec(answer.stdout)) || [];
      const [limit] = SUBMIT_LIMIT.exec(answer.stderr) ?? [];
      const isTooLarge = batch.length > 1 && answer.stderr.includes('Invalid job array');
      if (id) {
        batch.forEach(({ settle }, index) => {
          const own = batch.length > 1 ? `${id}_${index}` : id;
          this.#counted.add(own);
          settle(own);
        });
        [lane.room, idleRefusals] = [2 * lane.room, 0];
      } else if (isTooLarge || (limit && idleRefusals < IDLE_REFUSALS)) {
        lane.waiting.unshift(...batch);
        this.#dropCancelled(lane);
        if (isTooLarge) this.#arraySize = Math.ceil(batch.length / 2);
        else if (batch.length > 1) lane.room = Math.ceil(batch.length / 2);
        else idleRefusals = (await this.#hold(lane, limit!)) ? 0 : idleRefusals + 1;
      } else for (const one of batch) one.settle(this.#afterFailure(one, answer));
    }
    this.#lanes.delete(scope);
  }

  async #gather(lane: Lane): Promise<void> {
    const end = Date.now() + GATHERING.longest;
    let seen = 0;
    while (seen < lane.waiting.length && Date.now() < end) {
      seen = lane.waiting.length;
      if (seen >= Math.min(this.#arraySize, lane.room)) return;
      await sleep(GATHERING.quiet);
    }
  }

  /** Undefined if nothing was left to send. It never rejects. */
  async #send(lane: Lane): Promise<{ batch: Waiting[]; answer: Answer } | undefined> {
    for (
      let left;
      lane.waiting.length > 0 && (left = this.#lastCall + this.#interval - Date.now()) > 0;
    )
      await sleep(Math.min(left, GATHERING.quiet));
    const batch = this.#takeBatch(lane);
    const [leader] = batch;
    if (!leader) return undefined;
    try {
      const args = [...leader.flags, ...nameJob(batch, ++this.#calls)];
      const { name } = jobOf(leader);
      const mark = batch.length > 1 ? name : leader.id;
      this.#lastCall = Date.now();
      return { batch, answer: await call('sbatch', args, scriptOf(batch), { [SUBMITTING]: mark }) };
    } catch (error) {
      for (const { settle } of batch) settle(Promise.reject(error as Error));
      return undefined;
    }
  }

  /** The first that waits, and those with its request. */
  #takeBatch(lane: Lane): Waiting[] {
    const most = Math.min(this.#arraySize, lane.room);
    const batch = new Set(lane.waiting.slice(0, 1));
    let length = 0;
    for (const one of lane.waiting) {
      if (one.request !== lane.waiting[0]!.request) continue;
      length += one.text.length;
      if (batch.size === most || length > LONGEST_SCRIPT) break;
      batch.add(one);
    }
    lane.waiting = lane.waiting.filter((one) => !batch.has(one));
    return [...batch];
  }

  /** Waits for a job to end. False if the limit is on the user's own jobs, and there is none. */
  async #hold(lane: Lane, limit: string): Promise<boolean> {
    this.#warn('the site limits how many jobs may be submitted, so the rest wait for jobs to end.');
    lane.limit = limit;
    for (const { onQueued } of lane.waiting) onQueued(limit);
    const end = Date.now() + LONGEST_HOLD;
    const before = new Set(this.#counted);
    let [isIdle, ended] = [false, 0];
    while (!isIdle && ended === 0 && lane.waiting.length > 0 && Date.now() < end) {
      const live = await this.#jobs.pollLive();
      ended = [...before].filter((id) => !live.has(id)).length;
      isIdle = live.size === 0 && OWN_LIMIT.test(limit);
      for (const id of before) if (!live.has(id)) this.#counted.delete(id);
      for (const id of live) before.add(id);
    }
    [lane.limit, lane.room] = [undefined, Math.max(1, ended)];
    return !isIdle || ended > 0;
  }

  /** Slurm may have taken the job, though its answer was lost. It also lists some that it refused. */
  async #afterFailure(submission: Submission, answer: Answer): Promise<Receipt> {
    const { workdir } = submission;
    const job = await this.#jobs.poll(jobOf(submission).key);
    if (job && !hasEnded(job)) return job.id;
    if (isUnreachable(answer) && !startIn(workdir)) return this.submit(submission);
    if (!preventStart(workdir)) return startIn(workdir)?.id;
    const { code, stderr: message } = answer;
    const mayPass = TRANSIENT.test(message) || SUBMIT_LIMIT.test(message);
    return { cause: mayPass ? 'submit-error' : 'error', exitCode: code || undefined, message };
  }
}
