import { z } from 'zod';
import { type Selector, selectorsIn } from './selectors.ts';
import { AllotError, invalid } from '../model/errors.ts';
import type { TraceRecord } from '../model/record.ts';
import { about, isMap, parse, word } from '../model/schema.ts';
import { suggest } from '../lib/suggest.ts';
import type { Task } from '../model/task.ts';
import type { Clock } from '../lib/clock.ts';
import { type Awaitable, type HookName, type Taps } from './events.ts';
import { type Deadline, guard } from './guard.ts';
import { HOOK_NAMES, type Hooks } from './hooks.ts';

/** What a plugin's `setup` is told of its host. */
export interface PluginContext {
  /** Tells the user, under the plugin's name. The same words are said only once. */
  readonly warn: (message: string) => void;
  readonly clock: Clock;
  /** Records of earlier attempts. */
  readonly history: readonly TraceRecord[];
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
  /** `post` runs after all other plugins, as a site's caps should. */
  readonly enforce?: 'post';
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
  /** Runs once for each host. */
  readonly setup: (context: PluginContext) => Awaitable<Partial<Taps>>;
}

type WithOptions<Schema extends z.ZodType, Member> = Member extends (
  ...input: infer In
) => infer Out
  ? (options: z.output<Schema>, ...input: In) => Out
  : never;

/** What `definePlugin` takes. */
export interface PluginDefinition<Schema extends z.ZodType> extends Pick<
  Plugin,
  'name' | 'enforce'
> {
  readonly options?: Schema;
  /** The labels that it treats specially, for `allot check` to probe. */
  readonly labels?: (options: z.output<Schema>) => readonly string[];
  /** The selectors that it obeys, for `allot check` to probe. By default, those in its options. */
  readonly selectors?: (options: z.output<Schema>) => readonly Selector[];
  /** Adds findings to `allot check`, which gives it the tasks that it probes. */
  readonly check?: WithOptions<Schema, Plugin['check']>;
  /** Tells `allot replay` which labels would explain a recorded request. It assumes a lone answer. */
  readonly inferLabels?: WithOptions<Schema, Plugin['inferLabels']>;
  readonly setup: (options: z.output<Schema>, context: PluginContext) => Awaitable<Partial<Taps>>;
}

/** Takes the options that the plugin's schema describes, and refuses any others. */
export type PluginFactory<Options> = { readonly options: z.ZodType } & ({} extends Options
  ? (options?: Options) => Plugin
  : (options: Options) => Plugin);

const noOptions = z.strictObject({});

/** Makes a plugin's factory, which is typed from the schema of its options. */
export function definePlugin<Schema extends z.ZodType = typeof noOptions>(
  definition: PluginDefinition<Schema>,
): PluginFactory<z.input<Schema>> {
  const { name, enforce, selectors = selectorsIn, check, inferLabels, setup } = definition;
  const given: z.ZodType = definition.options ?? noOptions;
  if (!(given instanceof z.core.$ZodType)) {
    throw invalid('options must be a schema of zod 4, as in z.object({ … }).', { plugin: name });
  }
  // A misspelt option must not vanish, as it would from a plain z.object.
  const schema = given instanceof z.ZodObject && !given.def.catchall ? given.strict() : given;
  const factory = (input?: unknown): Plugin => {
    const options = parse(
      schema,
      input ?? {},
      about('options', { plugin: name }),
    ) as z.output<Schema>;
    const labels = definition.labels?.(options);
    return {
      name,
      enforce,
      labels,
      selectors: selectors(options),
      check: check && ((tasks, context) => check(options, tasks, context)),
      inferLabels: inferLabels && ((process) => inferLabels(options, process)),
      setup: (context) => setup(options, context),
    };
  };
  return Object.assign(factory, { options: schema });
}

export function isPlugin(value: unknown): value is Plugin {
  return isMap(value) && typeof value.name === 'string' && typeof value.setup === 'function';
}

export async function install(
  plugin: Plugin,
  hooks: Hooks,
  context: PluginContext,
  deadline: Deadline,
): Promise<void> {
  const place = { plugin: plugin.name, hook: 'setup' };
  const taps = await guard((input) => plugin.setup(input), context, place, deadline);
  const fail = (problem: string): Error => new AllotError('plugin-failed', problem, place);
  if (!isMap(taps)) throw fail('must return its hooks, as in { beforeSubmit(attempt) { … } }.');

  for (const [key, fn] of Object.entries(taps)) {
    const hook = key as HookName;
    if (!HOOK_NAMES.includes(hook))
      throw fail(`there is no hook "${key}". ${suggest(key, HOOK_NAMES)}`);
    if (typeof fn === 'function') hooks.tap(hook, plugin.name, fn.bind(taps), plugin.enforce);
    else if (fn !== undefined) throw fail(`${key} must be a function.`);
  }
}
