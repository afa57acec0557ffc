import type { Accelerator, Action, Resources } from 'allot';
import * as amounts from './amounts.ts';
import type { Config } from './config.ts';
import { deeper } from './groovy/limits.ts';
import { ConfigError, Problem, within } from './groovy/problems.ts';
import { type Kind, Quantity } from './groovy/quantity.ts';
import { lineOf, type Node } from './groovy/syntax.ts';
import {
  Closure,
  entryOf,
  hasEntries,
  isTrue,
  mapOf,
  show,
  type Value,
  View,
} from './groovy/values.ts';
import type { Setting } from './setting.ts';
import { inputOf } from './supplied.ts';
import { type Situation, taskView } from './task.ts';
import type { Running } from './timeline.ts';

/** A directive's value. `reason` and `node` say where the config sets it, if it does. */
export interface Chosen<Meaning> {
  readonly value: Meaning;
  readonly reason?: string;
  readonly node?: Node;
  readonly setting?: Setting;
}

/** Nextflow takes these values in a selector for unset, so the plain setting beats them. */
const DEFAULTS: Partial<Record<string, Value>> = { maxRetries: 1, maxErrors: -1 };

/** The directives that a closure sees in another form than the config wrote them in. */
const IN_TASK: Readonly<Record<string, (directives: Directives) => Value | undefined>> = {
  cpus: (directives) => directives.amount('cpus').value ?? 1,
  memory: (directives) => quantityOf('memory', directives.amount('memory').value),
  disk: (directives) => quantityOf('memory', directives.amount('disk').value),
  time: (directives) => quantityOf('duration', directives.amount('time').value),
  accelerator: (directives) => acceleratorView(directives.accelerator().value),
  queue: (directives) => directives.queue().value,
  executor: (directives) => directives.executor(),
  maxRetries: (directives) => directives.maxRetries().value,
  maxErrors: (directives) => directives.maxErrors().value,
  ext: (directives) => new View('task.ext', (key) => directives.ext(key)),
};

/** A value that was evaluated, and that its directive cannot take. */
export class InvalidValue extends ConfigError {}

/** The directives of one situation, each evaluated when it is first asked for. Call it `metered`. */
export class Directives {
  readonly situation: Situation;
  /** Milliseconds for which closures have asked to sleep. */
  slept: number = 0;
  /** The inputs that closures have read as null, each with how to supply it. */
  readonly lacking: Map<string, string> = new Map();
  readonly #config: Config;
  readonly #selected: (directive: string) => readonly Setting[];
  readonly #running: Running;
  /** Undefined while a directive is being evaluated. */
  readonly #evaluated = new Map<string, Chosen<Value> | undefined>();

  constructor(config: Config, situation: Situation) {
    this.#config = config;
    this.situation = situation;
    this.#selected = config.selections.settingsFor(situation.task);
    this.#running = {
      task: taskView(situation, (name) =>
        Object.hasOwn(IN_TASK, name) ? IN_TASK[name]!(this) : this.raw(name)?.value,
      ),
      sleep: (time) => (this.slept += time),
      input: (name) => inputOf(name, situation.task, config.options.inputs),
      lacks: (name, remedy) => this.lacking.set(name, remedy),
    };
  }

  /** Lowered to its limit. What the config leaves unset stays as the attempt has it. */
  amount(name: amounts.Amount): Chosen<number | undefined> {
    const { resources, errors } = this.situation;
    if (errors !== undefined) return { value: resources[name] };
    const set = this.#meaning(name, amounts.AMOUNTS[name]);
    const wanted = set?.value === undefined ? { value: resources[name] } : set;
    if (wanted.value === undefined) return wanted;

    const limit = this.#meaning('resourceLimits', (limits) => {
      if (limits !== null && !hasEntries(limits))
        throw new Problem('this must be a map, as in [cpus: 8].');
      const given = this.#resolved(entryOf(limits, name) ?? null);
      if (name === 'cpus' && typeof given === 'number' && given < 1)
        throw new Problem(`the limit on cpus cannot be ${given}.`);
      return isTrue(given) ? amounts.AMOUNTS[name](given) : undefined;
    });
    if (!(limit?.value && limit.value < wanted.value)) return wanted;
    const node = limit.setting!.sourceOf(name)?.node ?? limit.node!;
    const lowered = `lowered by resourceLimits at ${this.#placeOf(node, limit.setting!)}`;
    return { ...limit, reason: 'reason' in wanted ? `${wanted.reason}, ${lowered}` : lowered };
  }

  accelerator(): Chosen<Accelerator | undefined> {
    const { resources, errors } = this.situation;
    const set = errors === undefined && this.#meaning('accelerator', amounts.acceleratorOf);
    return set || { value: resources.accelerator };
  }

  queue(): Chosen<string | undefined> {
    const { queue, errors } = this.situation;
    return (errors === undefined && this.#meaning('queue', amounts.queueOf)) || { value: queue };
  }

  errorStrategy(): Chosen<Action> {
    return this.#meaning('errorStrategy', amounts.actionOf) ?? { value: 'terminate' };
  }

  maxRetries(): Chosen<number> {
    return this.#meaning('maxRetries', amounts.maxRetriesOf) ?? { value: 1 };
  }

  maxErrors(): Chosen<number> {
    return this.#meaning('maxErrors', amounts.maxErrorsOf) ?? { value: -1 };
  }

  executor(): Value {
    const scope = this.#config.root.child('executor');
    return this.raw('executor')?.value ?? entryOf(scope.read(), 'name') ?? 'local';
  }

  /** Any directive as it evaluates, if the config sets it for this task. */
  raw(name: string): Chosen<Value> | undefined {
    if (this.#evaluated.has(name)) {
      const known = this.#evaluated.get(name);
      if (!known)
        throw new Problem(
          `task.${name} depends on itself. For the last attempt's, read task.previousTrace.`,
        );
      return known;
    }
    for (const setting of this.#settings(name)) {
      const node = setting.source()?.node;
      if (!node) continue;
      this.#evaluated.set(name, undefined);
      try {
        const value = within(node, () => this.#resolved(setting.read() ?? null));
        this.#evaluated.set(name, { value, node, setting, reason: this.#placeOf(node, setting) });
      } catch (error) {
        this.#evaluated.delete(name);
        throw error;
      }
      return this.#evaluated.get(name);
    }
    return undefined;
  }

  /** `ext` is merged key by key. */
  ext(key: string): Value | undefined {
    for (const setting of this.#settings('ext')) {
      const value = entryOf(setting.read(), key);
      if (value !== undefined) return this.#resolved(value);
    }
    return undefined;
  }

  extKeys(): string[] {
    const keys = this.#settings('ext').flatMap((setting) => [
      ...setting.children.keys(),
      ...(mapOf(setting.read())?.keys() ?? []),
    ]);
    return [...new Set(keys.map(show))];
  }

  /** Strongest first. What the task declares beats the plain setting, as a process's own would. */
  #settings(name: string): readonly Setting[] {
    const { task, declared } = this.situation;
    const isDeclared =
      name === 'queue' ? task.queue !== undefined : declared[name as keyof Resources] !== undefined;
    const plain = !isDeclared && this.#config.plain.children.get(name);
    const selected = this.#selected(name);
    if (!plain) return selected;
    const isUnset =
      Object.hasOwn(DEFAULTS, name) &&
      selected.find((one) => one.source())?.read() === DEFAULTS[name];
    return isUnset ? [plain, ...selected] : [...selected, plain];
  }

  #placeOf(node: Node, { parent }: Setting): string {
    return lineOf(node) + (parent === this.#config.plain ? '' : ` (${parent!.name})`);
  }

  #resolved(value: Value): Value {
    return value instanceof Closure
      ? this.#config.timeline.during(this.#running, value.call)
      : value;
  }

  #meaning<Meaning>(name: string, read: (value: Value) => Meaning): Chosen<Meaning> | undefined {
    const chosen = this.raw(name);
    if (!chosen) return undefined;
    try {
      return { ...chosen, value: deeper(() => read(chosen.value)) };
    } catch (error) {
      throw error instanceof Problem ? new InvalidValue(chosen.node!, error) : error;
    }
  }
}

function quantityOf(kind: Kind, amount?: number): Value {
  return amount ? new Quantity(kind, amount) : null;
}

function acceleratorView(accelerator?: Accelerator): Value {
  if (!accelerator) return null;
  const { count: request, limit = null, type = null } = accelerator;
  return View.of('task.accelerator', { request, limit, type });
}
