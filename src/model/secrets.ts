// Keeps secrets out of all that allot says, writes or sends. Whatever takes one in calls `hideSecrets`,
// and each way out masks all that passes: a record, an error, the journal, and the command's printing.
import {
  type Environment,
  isJsonContainer,
  secretsIn,
  secretsInJson,
  SHORTEST,
  withoutInline,
} from './secret-rules.ts';
import { SecretSet } from './secret-set.ts';

export const MASK = '[secure]';

/** allot and other programs act on these fields, so a mask there would change what happens. */
const VERBATIM = new Set([
  ...'id taskId nativeId replaced claims fingerprint executor executorSource plugins version'.split(
    ' ',
  ),
  ...'type status state cause action errorAction signal verdict'.split(' '),
  ...'hostname nodes units shape consumes'.split(' '),
  ...'dir workdir project remember inputs outputs keptIn leftIn claims'.split(' '),
]);
/** Beneath these, users choose the keys. */
const USERS_JSON = new Set(['row', 'annotations', 'executorOptions', 'from', 'to']);

const NONE: readonly string[] = [];

/**
 * The secrets that are masked everywhere in this process: those of its environment, of options, and
 * of the workflows that it runs. A host may serve tasks without end, so theirs are not added.
 */
export const hidden: SecretSet = new SecretSet();

export function hideSecrets(secrets: readonly string[]): void {
  for (const secret of secrets) hidden.add(secret);
}

/** Commands inherit this process's environment. Reading it costs more than an attempt. A browser has none. */
export function hideInheritedSecrets(): void {
  hideSecrets(secretsIn(globalThis.process?.env));
}

/** A task, or an attempt. */
interface Holder {
  readonly env?: Environment;
  readonly annotations?: unknown;
  readonly executorOptions?: unknown;
  readonly data?: unknown;
  readonly task?: Holder;
}

/** A task's `data` may be large, and its attempts are asked of many times. */
const inJsonOf = new WeakMap<object, readonly string[]>();

/** The secrets of a task, or of an attempt and its task. */
export function secretsOf({ env, annotations, executorOptions, data, task }: Holder): string[] {
  const secrets = secretsIn(env);
  for (const json of [annotations, executorOptions, data]) {
    if (!isJsonContainer(json)) continue;
    if (!inJsonOf.has(json)) inJsonOf.set(json, secretsInJson(json));
    secrets.push(...inJsonOf.get(json)!);
  }
  if (task) secrets.push(...secretsOf(task.env === env ? { ...task, env: undefined } : task));
  return secrets;
}

/** Text or plain JSON, with the hidden secrets and `own` masked. What holds none is returned as it is. */
export function masked<T>(value: T, own: readonly string[] = NONE): T {
  return maskedParts(value, own, false);
}

/** The same for a record, an entry or a result of allot's own. Its ids, states and paths stay as they are. */
export function maskedFields<T extends object>(value: T, own: readonly string[] = NONE): T {
  return maskedParts(value, own, true);
}

function maskedParts<T>(value: T, own: readonly string[], isAllots: boolean): T {
  if (typeof value === 'string') return maskedText(value, own) as T;
  if (Array.isArray(value)) {
    let items: unknown[] | undefined;
    for (let i = 0; i < value.length; i++) {
      const item: unknown = maskedParts(value[i], own, isAllots);
      if (item !== value[i]) (items ??= [...(value as unknown[])])[i] = item;
    }
    return (items ?? value) as T;
  }
  if (!isJsonContainer(value)) return value;
  let copy: Record<string, unknown> | undefined;
  for (const key in value) {
    const given = value[key];
    if (typeof given === 'number' || (isAllots && VERBATIM.has(key))) continue;
    const part = maskedParts(given, own, isAllots && !USERS_JSON.has(key));
    if (part !== given) (copy ??= { ...value })[key] = part;
  }
  return (copy ?? value) as T;
}

function maskedText(given: string, own: readonly string[]): string {
  if (given.length < SHORTEST) return given;
  let found = hidden.foundIn(given);
  for (const secret of own) if (given.includes(secret)) (found ??= new Set()).add(secret);
  let text = given;
  // One secret may hold another.
  if (found)
    for (const secret of [...found].sort((a, b) => b.length - a.length))
      text = text.replaceAll(secret, MASK);
  return withoutInline(text, MASK);
}

/**
 * Replaces with `[secure]` the value of each variable, of `env` or of this process, whose name suggests
 * a token, key, secret or password; the text under such a key of `value`; and any password or signature
 * in a URL, or token in an `Authorization` header. It takes text or any plain JSON. Records are masked already.
 */
export function maskSecrets<T>(value: T, env?: Environment): T {
  hideInheritedSecrets();
  return masked(value, [...secretsIn(env), ...secretsInJson(value)]);
}
