import { z } from 'zod';
import { type Selector, selectorsIn } from './selectors.ts';
import type { Cluster } from '../cluster/api.ts';
import type { Attempt } from '../model/attempt.ts';
import type { TraceRecord } from '../model/record.ts';
import { secretsInJson } from '../model/secret-rules.ts';
import { hideSecrets } from '../model/secrets.ts';
import { invalid } from '../model/errors.ts';
import { isMap, word } from '../model/schema.ts';
import type { Task } from '../model/task.ts';
import type { Clock } from '../lib/clock.ts';
import { andThen } from '../lib/maybe-promise.ts';
import { defined } from '../lib/plain.ts';
import { meantBy, suggest } from '../lib/suggest.ts';
import type { Awaitable, FailureEvent, HookName, Taps } from './events.ts';
import { HOOK_NAMES } from './hooks.ts';
import { checkedSchema, readOptions, type StandardSchema } from './options.ts';
import { originOf, withOrigin } from './origin.ts';
import type { Allowed, Answering, Checked, WellSpelt } from './spelling.ts';
import type { Store } from './store.ts';

/** What a plugin's `setup` is told of its host. */
export interface PluginContext {
  /** Tells the user, under the plugin's name. The same words are said only once. */
  readonly warn: (message: string) => void;
  /** A timer that throws gives a warning, and all end once the plugin has been closed. */
  readonly clock: Clock;
  /**
   * The host's cluster. It has no nodes where something else does the placing. Hosts that share a cluster
   * get the same object, unless they are simulated, so it can be the key of state that they share.
   */
  readonly cluster: Pick<Cluster, 'usage' | 'nodes' | 'drain' | 'undrain'>;
  /**
   * Within a priority, the tasks of accounts with a lower rank wait in front. Every account starts at
   * 0, and `undefined` stands for the tasks that have none. It holds for all hosts on the cluster.
   */
  readonly rankAccount: (account: string | undefined, rank: number) => void;
  /**
   * While an account is demoted, its tasks get only what is idle: they wait behind those of all other
   * accounts, whatever their priority, and preempt none of them. It holds for all hosts on the cluster.
   */
  readonly demoteAccount: (account: string | undefined, isDemoted: boolean) => void;
  /** How many tasks of this name wait or run in the host, apart from the one whose `taskId` is `except`. */
  readonly unfinished: (name: string, except?: string) => number;
  /** Records of earlier attempts. */
  readonly history: readonly TraceRecord[];
  /** What must be kept exactly, and shared. Its writes stay in memory when `simulated` or under `backfill`. */
  readonly store: Store;
  /** True when nothing really runs. An exporter must then send and write nothing. */
  readonly simulated: boolean;
  /** True when the host goes on with an earlier run, whose records are in `history`. */
  readonly resumed?: boolean;
  /** True under `allot export`: the records are from the past, and no task waits on `onTrace`. */
  readonly backfill?: boolean;
  /** The name of the executor, where allot itself runs the commands. */
  readonly executor?: string;
}

export const pluginFindingSchema = z.strictObject({
  /** A word of the plugin's choosing, such as `refused-retry`. */
  kind: word,
  /** What has the mistake: a task, an option, or a file and line. */
  subject: word,
  /** What is wrong, and how to fix it. */
  message: word,
});

/** A mistake that a plugin finds in its own options, for `allot check` to report. */
export type PluginFinding = z.input<typeof pluginFindingSchema>;

/** A plugin with its options settled. One can serve many hosts. */
export interface Plugin {
  readonly name: string;
  /** `pre` runs before all other plugins, as defaults should, and `post` after them, as a site's caps should. */
  readonly enforce?: 'pre' | 'post';
  /**
   * A task that fails with less than it declares falls back to that. `stated` amounts count as the task's own declaration.
   * With `guessed`, the task also falls back from a limit that the plugin set where it had none.
   */
  readonly amounts?: 'stated' | 'guessed';
  /** The versions of allot that it works with, as a range of npm's, such as `'^0.3.0'`. */
  readonly allot?: string;
  /** The plugins that must run before it, if they are in the list at all. */
  readonly after?: string | readonly string[];
  /** The labels that it treats specially, and the selectors in its options. `allot check` probes them. */
  readonly labels?: readonly string[];
  readonly selectors?: readonly Selector[];
  /** Run by `allot check`, with the tasks that it probes. A throw is reported as a finding. */
  readonly check?: (
    tasks: readonly Task[],
    context?: Pick<PluginContext, 'warn'>,
  ) => Awaitable<readonly PluginFinding[]>;
  /** For `allot replay`: each set of labels under which it would first give a process these resources. */
  readonly inferLabels?: (
    process: Pick<Task, 'name' | 'resources'>,
  ) => readonly (readonly string[])[];
  /** For `allot advise`: as text, by name, the settings that a pipeline's config may compute from a size or an attempt. */
  readonly settingsAt?: (
    attempt: Pick<Attempt, 'task' | 'resources' | 'number'>,
  ) => Readonly<Record<string, string>>;
  /** Runs once for each host. */
  readonly setup: (context: PluginContext) => Awaitable<Partial<Taps>>;
}

/** A plugin as it may be written by hand: its hooks may stand beside `setup`, or in place of it. */
export type PluginInput = Omit<Plugin, 'setup'> &
  Partial<Taps> & { readonly setup?: (context: PluginContext) => Awaitable<Partial<Taps> | void> };

/** It may nest and hold falsy entries, so a preset is a function that returns one. */
export type PluginList = readonly (PluginInput | PluginList | false | null | undefined | '' | 0)[];

/** Some options, with `plugins` that may be any {@link PluginList}. */
export type WithPluginList<Options, List = PluginList> = Omit<Options, 'plugins'> & {
  plugins?: Checked<List, PluginList>;
};

type WithOptions<Options, Member> = Member extends (...input: infer In) => infer Out
  ? (options: Options, ...input: In) => Out
  : never;

interface Definition<Schema, Options, Hooks>
  extends
    Pick<Plugin, 'name' | 'enforce' | 'amounts' | 'allot' | 'after'>,
    Partial<Omit<Taps, Answering>> {
  readonly options?: Schema;
  /**
   * Whether it stays as it is, with its state, when a new policy has it again with equal options. By
   * default an exporter stays, and a plugin that decides is set up afresh.
   */
  readonly keepOnReload?: boolean;
  /** The labels that it treats specially, for `allot check` to probe. */
  readonly labels?: (options: Options) => readonly string[];
  /** The selectors that it obeys, for `allot check` to probe. By default, those in its options. */
  readonly selectors?: (options: Options) => readonly Selector[];
  /** Adds findings to `allot check`, which gives it the tasks that it probes. */
  readonly check?: WithOptions<Options, Plugin['check']>;
  /** Tells `allot replay` which labels would explain a recorded request. It assumes a lone answer. */
  readonly inferLabels?: WithOptions<Options, Plugin['inferLabels']>;
  /** Shows `allot advise` which settings would change with another size. */
  readonly settingsAt?: WithOptions<Options, Plugin['settingsAt']>;
  /** Runs once for each host, and returns hooks. Those that need no options or state may stand beside it. */
  readonly setup?: (options: Options, context: PluginContext) => Awaitable<Hooks>;
}

/** What `definePlugin` takes. */
export interface PluginDefinition<Schema extends z.ZodType>
  extends Definition<Schema, z.output<Schema>, Partial<Taps>>, Partial<Pick<Taps, Answering>> {
  readonly setup: (options: z.output<Schema>, context: PluginContext) => Awaitable<Partial<Taps>>;
}

/** Takes the options that the plugin's schema describes, and refuses any others. */
export type PluginFactory<Options, Schema = z.ZodType> = {
  readonly options: Schema;
} & ({} extends Options ? (options?: Options) => Plugin : (options: Options) => Plugin);

/** Hooks beside `setup`. What each returns is inferred, so that its spelling can be checked. */
interface Beside<Submit, Acquire, Start, Failure> {
  readonly beforeSubmit?: (attempt: Attempt) => Submit;
  readonly beforeAcquire?: (attempt: Attempt) => Acquire;
  readonly beforeStart?: (attempt: Attempt) => Start;
  readonly onFailure?: (event: FailureEvent) => Failure;
}

const noOptions = z.strictObject({});

/** Makes a plugin's factory, which is typed from the schema of its options: zod's, or any Standard Schema. */
export function definePlugin<
  Schema extends z.ZodType = typeof noOptions,
  Hooks extends Partial<Taps> = Partial<Taps>,
  Submit extends Allowed<'beforeSubmit'> = Allowed<'beforeSubmit'>,
  Acquire extends Allowed<'beforeAcquire'> = Allowed<'beforeAcquire'>,
  Start extends Allowed<'beforeStart'> = Allowed<'beforeStart'>,
  Failure extends Allowed<'onFailure'> = Allowed<'onFailure'>,
>(
  definition: Definition<Schema, z.output<Schema>, Hooks> &
    Beside<Submit, Acquire, Start, Failure> &
    NoInfer<WellSpelt<Hooks | Beside<Submit, Acquire, Start, Failure>>>,
): PluginFactory<z.input<Schema>>;
export function definePlugin<
  Input,
  Output,
  Hooks extends Partial<Taps> = Partial<Taps>,
  Submit extends Allowed<'beforeSubmit'> = Allowed<'beforeSubmit'>,
  Acquire extends Allowed<'beforeAcquire'> = Allowed<'beforeAcquire'>,
  Start extends Allowed<'beforeStart'> = Allowed<'beforeStart'>,
  Failure extends Allowed<'onFailure'> = Allowed<'onFailure'>,
>(
  definition: Definition<StandardSchema<Input, Output>, Output, Hooks> &
    Beside<Submit, Acquire, Start, Failure> &
    NoInfer<WellSpelt<Hooks | Beside<Submit, Acquire, Start, Failure>>>,
): PluginFactory<Input, StandardSchema<Input, Output>>;
export function definePlugin(
  definition: Definition<StandardSchema, unknown, Partial<Taps>>,
): PluginFactory<unknown, StandardSchema> {
  const {
    name,
    labels,
    selectors = selectorsIn,
    check,
    inferLabels,
    settingsAt,
    setup,
  } = definition;
  const schema = checkedSchema(definition.options ?? noOptions, name);
  const factory = (input?: unknown): Plugin => {
    hideSecrets(secretsInJson(input));
    const { options, warnings } = readOptions(schema, input ?? {}, name);
    const own: Omit<PluginInput, 'name'> = {
      labels: labels?.(options),
      selectors: selectors(options),
      check: check && ((tasks, context) => check(options, tasks, context)),
      inferLabels: inferLabels && ((process) => inferLabels(options, process)),
      settingsAt: settingsAt && ((attempt) => settingsAt(options, attempt)),
      setup: setup && ((context) => setup(options, context)),
    };
    const origin = { source: definition, options, keepOnReload: definition.keepOnReload };
    const whole = { ...(definition as Pick<Plugin, 'name'>), ...own };
    return normalize(withOrigin(whole, origin), warnings);
  };
  return Object.assign(factory, { options: schema });
}

/** What is named like this and is no hook is most likely a misspelt one. */
const LIKE_A_HOOK = /^(on|before|after)[A-Z]/;

const normalized = new WeakSet<object>();

/**
 * The same plugin as a plain object, whose `setup` gives all its hooks as a plain object: those that
 * it returns itself, and for the rest, those that stand beside it. `warnings` are said then.
 */
export function normalize(given: PluginInput, warnings: readonly string[] = []): Plugin {
  if (normalized.has(given)) return given as Plugin;
  const { name, enforce, amounts, allot, after, labels, selectors } = given;
  const plugin: Plugin = defined({
    name,
    enforce,
    amounts,
    allot,
    after,
    labels,
    selectors,
    check: given.check?.bind(given),
    inferLabels: given.inferLabels?.bind(given),
    settingsAt: given.settingsAt?.bind(given),
    setup(context: PluginContext): Awaitable<Partial<Taps>> {
      if (![undefined, 'pre', 'post'].includes(enforce))
        throw invalid(`enforce must be "pre" or "post", not "${enforce}".`);
      for (const warning of warnings) context.warn(warning);
      checkStrayHooks(given, context);
      const beside = hooksOf(given);
      const result = given.setup ? given.setup(context) : {};
      const isLater = typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
      return andThen(isLater ? Promise.resolve(result) : (result as Partial<Taps>), (taps) => {
        if (!isMap(taps))
          return taps === undefined && Object.keys(beside).length > 0 ? beside : taps!;
        if (Object.getPrototypeOf(taps) === Object.prototype)
          return { ...beside, ...taps, ...hooksOf(taps) };
        checkStrayHooks(taps, context);
        return { ...beside, ...hooksOf(taps) };
      });
    },
  });
  normalized.add(plugin);
  return withOrigin(plugin, originOf(given));
}

function hooksOf(holder: Partial<Taps>): Partial<Taps> {
  const found = HOOK_NAMES.filter((hook) => typeof holder[hook] === 'function');
  return Object.fromEntries(found.map((hook) => [hook, holder[hook]!.bind(holder)]));
}

/** Refuses a misspelt hook. A name that is like none of them may be a method of the plugin's own. */
function checkStrayHooks(holder: object, context: PluginContext): void {
  const keys = new Set<string>();
  for (let at = holder; at && at !== Object.prototype; at = Object.getPrototypeOf(at))
    for (const key of Object.getOwnPropertyNames(at)) keys.add(key);
  for (const key of keys) {
    if (!LIKE_A_HOOK.test(key) || HOOK_NAMES.includes(key as HookName)) continue;
    const problem = `${key} is no hook, so allot never calls it. ${suggest(key, HOOK_NAMES)}`;
    if (meantBy(key, HOOK_NAMES)) throw invalid(problem);
    context.warn(problem);
  }
}
