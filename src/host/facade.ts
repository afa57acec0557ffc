// The host's public methods. Each checks its input, and hands it to the lifecycle or the queue.
import type { ClusterState } from '../cluster/cluster.ts';
import type { Attempt } from '../model/attempt.ts';
import { AllotError, invalid } from '../model/errors.ts';
import { frozen } from '../lib/plain.ts';
import type { Booking } from './booking.ts';
import type { Run } from '../plugin/events.ts';
import type { GroupOptions, Host } from './host.ts';
import { checkAttempt, parseFailures, parseOutcome, parseTask } from './input.ts';
import type { HeldLease } from './lease.ts';
import { Leases } from './leases.ts';
import type { Lifecycle } from './lifecycle.ts';
import { prepare } from './prepare.ts';
import { TaskRun } from './run.ts';
import { HeldGroup, type Site } from './site.ts';
import { andThen } from '../lib/maybe-promise.ts';

export function hostOf(lifecycle: Lifecycle, books: ClusterState, site: Site, run: Run): Host {
  const { hooks, notices, admission, clock } = lifecycle.parts;
  const withdraw = (attempt: Attempt): void =>
    notices.progress(() => ({ state: 'withdrawn', attempt }));
  const leases = new Leases(withdraw);
  const working = new Set<Promise<unknown>>();
  let closing: Promise<void> | undefined;

  const checkOpen = (): void => {
    if (admission.closed) throw new AllotError('closed', 'the host is closed.');
  };
  const siteOf = ({ group, signal }: GroupOptions): Site => {
    if (signal && typeof signal.addEventListener !== 'function')
      throw invalid('signal must be an AbortSignal.');
    if (!group) return site;
    if (group instanceof HeldGroup && !group.released) return group;
    throw invalid('group must come from acquireGroup, and not be released.');
  };
  const bookingsFor = (attempt: Attempt): Booking[] => {
    checkOpen();
    leases.refuseSecond(checkAttempt(attempt));
    return site.booker.bookingsFor(attempt);
  };
  const handOver = (lease: HeldLease): HeldLease => {
    try {
      lifecycle.start(lease);
    } catch (error) {
      lease.release();
      void lifecycle.refuse(lease.attempt, error as AllotError);
      throw error;
    }
    leases.add(lease);
    return lease;
  };
  const tapStart: Host['hooks']['onStart']['tap'] = (name, fn) => {
    hooks.public.onStart.tap(name, fn);
    notices.startLate(run);
  };
  const track = async <T>(work: Promise<T> | T): Promise<T> => {
    if (!(work instanceof Promise)) return work;
    working.add(work);
    try {
      return await work;
    } finally {
      working.delete(work);
    }
  };

  return {
    hooks: Object.freeze({ ...hooks.public, onStart: Object.freeze({ tap: tapStart }) }),

    async run(task, execute, options = {}) {
      checkOpen();
      const { signal, book = true, failures, adopt, held } = options;
      const assignment = {
        task: parseTask(task),
        execute,
        site: siteOf(options),
        signal,
        books: book,
        failures: failures && parseFailures(failures),
        adopt: adopt && checkAttempt(adopt),
        held,
      };
      return track(new TaskRun(lifecycle, assignment).result());
    },

    async prepare(task, failures = []) {
      checkOpen();
      const identity = lifecycle.identify(parseTask(task), parseFailures(failures));
      return track(
        andThen(lifecycle.prepare(identity, site), async ({ attempt, error }) => {
          if (!error) return attempt;
          await lifecycle.refuse(attempt, error);
          throw error;
        }),
      );
    },

    async acquire(attempt, { signal } = {}) {
      const turn = admission.acquire(
        bookingsFor(attempt),
        admission.ticket(siteOf({ signal }).depth, signal),
      );
      return handOver(await leases.awaiting(attempt, turn));
    },

    tryAcquire(attempt) {
      try {
        const lease = admission.tryAcquire(bookingsFor(attempt), admission.ticket(0));
        return lease && handOver(lease);
      } catch (error) {
        if (error instanceof AllotError && error.code === 'misfit') return undefined;
        throw error;
      }
    },

    explain: (attempt) => site.booker.explain(checkAttempt(attempt)),

    async report(attempt, outcome) {
      const parsed = parseOutcome(outcome);
      const lease = leases.remove(checkAttempt(attempt));
      const ended = await track(lifecycle.end(lease?.attempt ?? attempt, parsed, lease, site));
      if (ended.exportError) throw ended.exportError;
      return ended.verdict;
    },

    async acquireGroup(task, options = {}) {
      checkOpen();
      const outer = siteOf(options);
      const identity = lifecycle.identify(
        frozen({ ...parseTask(task), preemptible: false }),
        frozen([]),
      );
      const { attempt, error } = await prepare(identity, outer, (declared) => declared);
      if (error) throw error;
      const ticket = admission.ticket(outer.depth, options.signal);
      const bookings = options.held
        ? outer.booker.alreadyHeld(attempt, options.held)
        : outer.booker.bookingsFor(attempt);
      const turn = admission.acquire(bookings, ticket);
      const lease = turn instanceof Promise ? await turn.finally(() => withdraw(attempt)) : turn;
      return new HeldGroup(lease, outer, books);
    },

    close({ status } = {}) {
      admission.close();
      return (closing ??= Promise.allSettled(working).then(() =>
        notices.close(run, clock.now(), status),
      ));
    },
  };
}
