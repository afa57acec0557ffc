// The host's methods. Each checks its input, and makes transitions of an attempt.
import type { Unit } from '../cluster/allocation.ts';
import { toClusterState } from '../formats/cluster.ts';
import { warnOnce } from '../lib/warn-once.ts';
import { frozen } from '../lib/plain.ts';
import { Roster } from '../lib/roster.ts';
import type { Attempt } from '../model/attempt.ts';
import type { Failure, Outcome } from '../model/outcome.ts';
import { randomId } from '../lib/random-id.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import { about, parse } from '../model/schema.ts';
import { hideInheritedSecrets, masked } from '../model/secrets.ts';
import type { Task, TaskInput } from '../model/task.ts';
import type { Plugin, PluginList, WithPluginList } from '../plugin/define.ts';
import type { Run } from '../plugin/events.ts';
import { Hooks } from '../plugin/hooks.ts';
import { toPlugins } from '../plugin/install.ts';
import { Scheduler } from '../scheduler/scheduler.ts';
import type {
  AcquireOptions,
  Executor,
  Group,
  GroupOptions,
  Host,
  RunOptions,
  TaskResult,
  Verdict,
} from './api.ts';
import {
  AttemptMachine,
  deciding,
  type Ended,
  type HostContext,
  type Overruler,
} from './attempt.ts';
import { Batches } from './batch.ts';
import { OpenCalls } from './calls.ts';
import { contextsFor } from './context.ts';
import {
  checkAttempt,
  checkOptions,
  parseFailures,
  parseOutcome,
  parseTask,
  parseUnits,
} from './input.ts';
import type { HostLease } from './lease.ts';
import { Observers, type RecordListener } from './observers.ts';
import { consoleWarn, type HostOptions, optionsSchema } from './options.ts';
import { Policy } from './policy.ts';
import { declaredAttempt, prepare, type Prepared } from './prepare.ts';
import { NO_FAILURES, renewed, runTask } from './run.ts';
import { Shutdown } from './shutdown.ts';
import { Site, waitingFor } from './site.ts';
import { snapshotOf } from './snapshot.ts';
import { Unfinished } from './unfinished.ts';

/** A host, with what only allot's own drivers use. */
export interface DriverHost extends Host {
  acquire(attempt: Attempt, options?: AcquireOptions): Promise<HostLease>;
  tryAcquire(attempt: Attempt, options?: Pick<AcquireOptions, 'remote'>): HostLease | undefined;
  report(attempt: Attempt, outcome: Outcome, overruler?: Overruler): Promise<Verdict>;
  readonly isTapped: Hooks['isTapped'];
  /** Gives an attempt from `size` an id, so that it can be acquired and reported. */
  readonly issue: (attempt: Attempt) => Attempt;
  /** Gives what `size` would be with only these of the host's plugins, and no cluster to fit. */
  readonly sizerOf: (plugins: readonly Plugin[]) => Host['size'];
  /** A task fitted as it is declared, or why it could never fit. It asks no plugin, and records nothing. */
  readonly asDeclared: (task: Task) => Prepared;
  /** Sizes a task ahead of its time. If it is refused, that is its one attempt, and is recorded. */
  readonly refuseEarly: (task: Task) => Promise<Ended | undefined>;
  /** Adds a listener for each record. It is called before the record's capacity is offered again. */
  readonly onRecord: (listener: RecordListener) => void;
  /**
   * Fails a task whenever all that the host has in hand wait. `whenIdle` must call back once nothing
   * else can submit a task or change the cluster, and return a way to call that off.
   */
  readonly failWhenStuck: (whenIdle: (callback: () => void) => () => void) => void;
}

const ACQUIRE_OPTIONS = ['signal', 'resize', 'held', 'remote'];
const GROUP_OPTIONS = ['signal', 'group', 'held', 'batch'];
const RUN_OPTIONS = [...GROUP_OPTIONS, 'book', 'failures', 'adopt', 'started', 'remote'];

/** The id of an attempt that `size` made. */
const UNISSUED = 'unissued';

/** A lease that was released by hand still tells its record where it ran, but may never be reported. */
const MOST_RELEASED = 10_000;

/** Any host on the same cluster may run tasks in a group. */
const groups = new WeakMap<Group, { site: Site; machine: AttemptMachine }>();

/** Sets the plugins up, in order, and tells them of the start. */
export async function createHost<List = PluginList>(
  options: WithPluginList<HostOptions, List> = {},
): Promise<Host> {
  const { isTapped, issue, sizerOf, asDeclared, refuseEarly, onRecord, failWhenStuck, ...host } =
    await createDriverHost(options as WithPluginList<HostOptions>);
  return { ...host, report: (attempt, outcome) => host.report(attempt, outcome) };
}

/** `executor` is the name that plugins are told, and `id` is that of the run. */
export async function createDriverHost(
  given: WithPluginList<HostOptions>,
  executor?: string,
  id = randomId(),
): Promise<DriverHost> {
  hideInheritedSecrets();
  const options = parse(optionsSchema, given, about('options'));
  const { clock, causes, simulated, resumed, name, processes } = options;
  const cluster = toClusterState(options.cluster);
  const fleet = toClusterState(options.fleet ?? cluster);
  const site = new Site(cluster, fleet, options);

  const tell = options.warn ?? consoleWarn;
  const warn = warnOnce((message) => tell(masked(message)));

  const deadline = { timeout: options.hookTimeout, clock, pending: new Set<() => void>() };
  const hooks = new Hooks(deadline);
  const observers = new Observers(hooks, options.strict, warn);
  const open = new Roster<AttemptMachine>();
  const unfinished = new Unfinished(open);
  const contextFor = contextsFor({
    clock,
    simulated,
    resumed,
    executor,
    cluster,
    history: options.history,
    store: options.store,
    unfinished: unfinished.count,
  });
  const newRun = (): Run => ({
    id,
    ...(name && { name }),
    ...(processes && { processes: masked(processes) }),
    start: clock.now(),
  });
  let run: Run | undefined;
  const scheduler = Scheduler.of(cluster, clock);
  const policy = new Policy({
    hooks,
    observers,
    open,
    scheduler,
    deadline,
    run: () => (run ??= newRun()),
    contextFor: ({ name }, history) =>
      contextFor((message) => warn(`${name}: ${message}`), name, history),
  });
  await policy.set(options.plugins);
  if (options.backfill) scheduler.setBackfill(options.backfill);
  const admitter = { deadline, inBackground: observers.inBackground.bind(observers) };
  const parts = { hooks, observers, admitter, scheduler, clock, simulated, causes, warn };
  return openHost({ ...parts, open, unfinished }, site, run!, policy);
}

type Parts = Omit<HostContext, 'closing' | 'sizing' | 'batches' | 'countWaiting' | 'declare'>;

function openHost(parts: Parts, site: Site, run: Run, policy: Policy): DriverHost {
  const { hooks, observers, scheduler, clock, warn } = parts;
  const closing = new AbortController();
  const calls = new OpenCalls();
  /** Makes ids unique across processes. */
  const prefix = randomId();
  let ids = 0;
  const nextId = (): string => prefix + (ids++).toString(36);
  const declare = (task: Task, failures: readonly Failure[], id = nextId()): Attempt => {
    const taskId = task.id ?? failures[0]?.taskId ?? id;
    return declaredAttempt({ id, taskId, task, failures, submit: clock.now() });
  };
  const context: HostContext = {
    ...parts,
    closing: closing.signal,
    sizing: new Set(),
    batches: new Batches(scheduler),
    countWaiting: (change) => calls.countWaiting(change),
    declare,
  };
  /** The attempts that callers drive, by id, so that `report` finds one even from a copy. */
  const driven = new Map<string, AttemptMachine>();
  const released = new Map<string, AttemptMachine>();
  const shutdown = new Shutdown({
    host: context,
    closing,
    calls,
    policy,
    driven,
    reportCancelled: ({ lease }) =>
      void host
        .report(lease!.attempt, { cause: 'cancelled' })
        .catch((error) => warn(messageOf(error))),
  });

  const checkOpen = (): void => {
    if (shutdown.hasBegun || closing.signal.aborted)
      throw new AllotError('closed', 'the host is closed.');
  };
  const siteOf = ({ group, signal, batch }: GroupOptions): Site => {
    if (batch && !(batch instanceof Promise)) throw invalid('batch must be a promise.');
    if (signal && typeof signal.addEventListener !== 'function')
      throw invalid('signal must be an AbortSignal.');
    if (!group) return site;
    const held = groups.get(group);
    if (held?.machine.state === 'running') return held.site;
    throw invalid('group must come from acquireGroup, and not be released.');
  };
  const waiting = (): AttemptMachine[] =>
    scheduler.waiting
      .map(({ client }) => client as AttemptMachine)
      .filter(({ host }) => host === context);
  const tellWithdrawn = (machine: AttemptMachine): void =>
    observers.progress({ state: 'withdrawn', attempt: (machine.lease ?? machine).attempt });

  const sizeOrRefuse = async (
    task: TaskInput,
    failures: readonly Failure[],
  ): Promise<AttemptMachine> => {
    const machine = new AttemptMachine(context, site, context.declare(parseTask(task), failures));
    const sizing = machine.size();
    if (sizing) await sizing;
    if (machine.error && machine.state !== 'withdrawn') await machine.refuse(machine.error);
    return machine;
  };
  const sizer =
    (at: Site, by: Hooks): Host['size'] =>
    async (task, failures = []) => {
      const declared = declare(parseTask(task), parseFailures(failures), UNISSUED);
      const { attempt, error } = await prepare(declared, at, by);
      if (error) throw error;
      return attempt;
    };
  const idOf = (attempt: Attempt): string => {
    const { id } = checkAttempt(attempt);
    if (id !== UNISSUED) return id;
    throw invalid('this attempt comes from size, which only asks. Use prepare for one that runs.');
  };
  const drive = (attempt: Attempt, { remote }: AcquireOptions = {}): AttemptMachine => {
    checkOpen();
    const id = idOf(attempt);
    if (driven.has(id))
      throw invalid(
        'this attempt already has a lease, or waits for one. Release or report it first.',
      );
    const onRelease = (): void => {
      driven.delete(id);
      released.set(id, machine);
      if (released.size > MOST_RELEASED) released.delete(released.keys().next().value!);
      tellWithdrawn(machine);
      calls.lookAgain();
    };
    const machine = new AttemptMachine(context, site, attempt, { remote, onRelease });
    return machine;
  };
  const leaseOf = ({ lease, error }: AttemptMachine): HostLease => {
    if (error) throw error;
    return lease!;
  };

  /** A run that is resumed on other nodes must still open, so only `acquire` refuses. */
  const whyNotHeld = (held: readonly Unit[], at: Site): string | undefined => {
    const [path, ...more] = at.missing(parseUnits(held));
    const others = more.length > 0 ? ` and ${more.length} more` : '';
    return path && `held has ${path}${others}, which the cluster does not`;
  };
  const warnOfHeld = ({ held }: GroupOptions, at: Site): void => {
    const problem = held && whyNotHeld(held, at);
    if (problem) warn(`${problem}. Only the rest is booked.`);
  };

  const tapStart: Host['hooks']['onStart']['tap'] = (name, fn) => {
    hooks.public.onStart.tap(name, fn);
    observers.startLate(run);
  };

  const host: DriverHost = {
    hooks: Object.freeze({ ...hooks.public, onStart: Object.freeze({ tap: tapStart }) }),

    run<Result>(task: TaskInput, execute: Executor<Result>, options: RunOptions = {}) {
      return calls.track(() => {
        checkOpen();
        checkOptions('run', options, RUN_OPTIONS);
        const { failures, adopt, held } = options;
        if (adopt) warnOfHeld(options, siteOf(options));
        else if (held?.length) throw invalid('held goes with adopt. Give both, or neither.');
        const checked =
          failures || adopt
            ? {
                ...options,
                failures: failures && parseFailures(failures),
                adopt: adopt && checkAttempt(adopt),
              }
            : options;
        return runTask(parseTask(task), execute, siteOf(options), context, checked);
      }) as Promise<TaskResult<Result>>;
    },

    size: sizer(site, hooks),

    prepare: (task, failures = []) =>
      calls.track(async () => {
        checkOpen();
        const { attempt, error } = await sizeOrRefuse(task, parseFailures(failures));
        if (error) throw error;
        return attempt;
      }),

    acquire: (attempt, options = {}) =>
      calls.track(async () => {
        const machine = drive(attempt, options);
        checkOptions('acquire', options, ACQUIRE_OPTIONS);
        const { signal, resize, held } = options;
        siteOf({ signal });
        const problem = held && whyNotHeld(held, site);
        if (problem)
          throw invalid(`${problem}. Add its node first, or report the attempt as a node-failure.`);
        driven.set(attempt.id, machine);
        try {
          const submitter = deciding.current;
          if (held) machine.adopt(held);
          else await machine.wait({ signal, resize, submitter });
          if (!machine.lease && machine.state === 'withdrawn' && machine.wasAnnounced)
            tellWithdrawn(machine);
          return leaseOf(machine);
        } catch (error) {
          if (driven.get(attempt.id) === machine) driven.delete(attempt.id);
          throw error;
        }
      }),

    tryAcquire(attempt, options) {
      const machine = drive(attempt, options);
      try {
        machine.tryStart();
      } catch (error) {
        if (error instanceof AllotError && error.code === 'misfit') return undefined;
        throw error;
      }
      if (machine.state === 'running') driven.set(attempt.id, machine);
      return machine.state === 'sizing' ? undefined : leaseOf(machine);
    },

    explain(attempt) {
      const { deferral, state, ticket } = driven.get(checkAttempt(attempt).id) ?? {};
      if (!deferral) {
        const alone = site.explain(attempt, scheduler);
        if (alone.verdict !== 'fits' || state !== 'waiting') return alone;
        return { verdict: 'busy', reasons: [`It waits for ${waitingFor(ticket!, scheduler)}`] };
      }
      const { waitingFor: by, expectedStart } = deferral;
      return { verdict: 'busy', reasons: [`It is deferred by ${by}`], expectedStart };
    },

    snapshot: () => snapshotOf(context),

    report: (attempt, outcome, overruler) =>
      calls.track(async () => {
        const parsed = parseOutcome(outcome);
        const id = idOf(attempt);
        const known = driven.get(id) ?? released.get(id);
        if (observers.isClosed) {
          known?.lease?.release();
          throw new AllotError('closed', 'the host is closed. Report each attempt before close.');
        }
        const machine = known?.lease ? known : new AttemptMachine(context, site, attempt);
        if (machine === known) [driven, released].forEach((attempts) => attempts.delete(id));
        const { verdict, exportError } = await machine.end(parsed, overruler);
        if (exportError) throw exportError;
        return verdict;
      }),

    acquireGroup: (task, options = {}) =>
      calls.track(async () => {
        checkOpen();
        checkOptions('acquireGroup', options, GROUP_OPTIONS);
        const outer = siteOf(options);
        warnOfHeld(options, outer);
        const { signal, held, batch } = options;
        const declared = declare(frozen({ ...parseTask(task), preemptible: false }), NO_FAILURES);
        const machine = new AttemptMachine(context, outer, declared, { isPlain: true });
        if (batch && !held && !deciding.current) await machine.waitIn(batch, { signal });
        else {
          void machine.size();
          if (machine.error) throw machine.error;
          if (held) machine.adopt(held);
          else await machine.wait({ signal, submitter: deciding.current });
        }
        if (machine.wasAnnounced) tellWithdrawn(machine);

        const { allocation, attempt, release } = leaseOf(machine);
        const { shape, resources } = attempt;
        const group = { allocation, shape, resources, release, [Symbol.dispose]: release };
        const inner = outer.within(machine.lease!.placement);
        machine.whenLost((path) => inner.lose(path));
        groups.set(group, { site: inner, machine });
        return group;
      }),

    setPlugins: (plugins, options = {}) =>
      calls.track(() => {
        checkOpen();
        checkOptions('setPlugins', options, ['history']);
        if (!Array.isArray(plugins)) throw invalid('setPlugins takes a list of plugins.');
        const history = options.history && parse(optionsSchema, options, about('options')).history;
        return policy.set(toPlugins(plugins), history);
      }),

    close: (options) => shutdown.close(options),
    [Symbol.asyncDispose]: () => shutdown.close(),

    isTapped: (hook) => hooks.isTapped(hook),

    issue: (attempt) => renewed(attempt, { id: nextId(), submit: attempt.submit }),

    sizerOf(plugins) {
      const nowhere = toClusterState({});
      const unbounded = new Site(nowhere, nowhere, { strategy: 'first', order: 'arrival' });
      return sizer(unbounded, hooks.sizingBy(plugins));
    },

    asDeclared: (task) =>
      prepare(declare(parseTask(task), NO_FAILURES, UNISSUED), site) as Prepared,

    refuseEarly: async (task) => (await sizeOrRefuse(task, NO_FAILURES)).ended,

    onRecord: (listener) => void observers.recordListeners.push(listener),

    failWhenStuck(whenIdle) {
      let callOff: (() => void) | undefined;
      const giveUp = (): void => {
        if (!scheduler.hastenRound()) waiting()[0]?.giveUp();
      };
      calls.onChange = () => {
        callOff?.();
        callOff = calls.isAllWaiting ? whenIdle(giveUp) : undefined;
      };
    },
  };
  return host;
}
