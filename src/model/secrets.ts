// Keeps secrets out of all that allot says, writes or sends.
import { BoundedCache } from '../lib/cache.ts';
import { isMap } from './schema.ts';

type Environment = Readonly<Record<string, string | undefined>>;

const MASK = '[secure]';
/** A shorter value, such as `true` or `4096`, would be found in text that has nothing to do with it. */
const SHORTEST = 6;

/** `TOKENIZERS_PARALLELISM`, `KEYBOARD` and `PWD` are not secret; `PGPASSWORD` and `MYSQL_PWD` are. */
const SECRET_NAME =
  /(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION|(^|_|API|ACCESS|PRIVATE|SECRET)KEY)S?(?![A-Z])|_(PASS|PWD)(?![A-Z])|_(PAT|AUTH)$/;
const LOCATION_NAME = /_(FILE|PATH|DIR)$/;

/**
 * Secrets that are known by the text before them, which is the first group: a URL's password, and the
 * credentials of an HTTP header. With no `Authorization` before it, a token must have a digit, so
 * that "Bearer authentication failed" stays as it is.
 */
const INLINE =
  /(:\/\/[^\s:/]{0,256}:)([^\s/]{1,1024})(?=@)|(authorization["']?[:=] ?["']?(?:bearer|basic|token)(?: |%20)|bearer (?=[\w.~+/-]{0,64}\d))([\w.~+/-]{6,}=*)/gi;
const MAY_HAVE_INLINE = /:\/\/|bearer |authorization/i;

const secretNames = new BoundedCache<boolean>(10_000);

export function isSecretName(name: string): boolean {
  return secretNames.get(name, () => {
    const words = name.replace(/([a-z])([A-Z])/g, '$1_$2').toUpperCase();
    return SECRET_NAME.test(words) && !LOCATION_NAME.test(words);
  });
}

/** The secrets that these variables hold, in each spelling that output may have them in. */
export function secretsIn(env: Environment = {}): string[] {
  const secrets: string[] = [];
  for (const name in env) {
    const value = env[name] ?? '';
    // Output may hold only some lines of a key.
    if (isSecretName(name)) secrets.push(...value.split('\n').map((line) => line.trim()));
    if (MAY_HAVE_INLINE.test(value))
      for (const [, , password, , token] of value.matchAll(INLINE))
        secrets.push(password ?? token!);
  }
  return secrets.length === 0 ? secrets : secrets.flatMap(spellingsOf);
}

/** A secret as it is, and as `set -x`, `printf %q`, JSON and a URL write it. */
function spellingsOf(secret: string): string[] {
  if (secret.length < SHORTEST) return [];
  if (/^[\w.-]+$/.test(secret)) return [secret];
  const escaped = (pattern: RegExp, escape: (byte: number) => string): string =>
    secret.replace(pattern, (text) => Array.from(new TextEncoder().encode(text), escape).join(''));
  const spellings = [
    secret,
    secret.replaceAll("'", `'\\''`),
    secret.replace(/[^\w@%+=:./~#-]/g, '\\$&'),
    escaped(/[^ -~]+|['\\]/gu, (byte) =>
      byte > 127 ? `\\${byte.toString(8)}` : `\\${String.fromCharCode(byte)}`,
    ),
    JSON.stringify(secret).slice(1, -1),
    escaped(/[^\w.~-]+/gu, (byte) => `%${byte.toString(16).toUpperCase().padStart(2, '0')}`),
  ];
  return [...new Set(spellings)];
}

/** The secrets of this process, which its commands inherit. A browser has none. */
export function inheritedSecrets(): string[] {
  return secretsIn(globalThis.process?.env);
}

/** Gives all that must be masked in what is said of a task, or of an attempt and its task. */
export type SecretFinder = (subject: {
  readonly env?: Environment;
  readonly task?: { readonly env?: Environment };
}) => readonly string[];

/** Make one for a whole run: it reads this process's environment once, which costs more than an attempt. */
export function createSecretFinder(): SecretFinder {
  const inherited = inheritedSecrets();
  return ({ env, task }) => {
    const own = secretsIn(env);
    if (task?.env && task.env !== env) own.push(...secretsIn(task.env));
    return own.length === 0 ? inherited : [...inherited, ...own];
  };
}

/** Plain JSON with the secrets masked in all its text. What holds none is returned as it is. */
export function masked<T>(value: T, secrets: readonly string[]): T {
  if (typeof value === 'string') return maskedText(value, secrets) as T;
  if (Array.isArray(value)) {
    let items: unknown[] | undefined;
    for (let i = 0; i < value.length; i++) {
      const item: unknown = masked(value[i], secrets);
      if (item !== value[i]) (items ??= [...(value as unknown[])])[i] = item;
    }
    return (items ?? value) as T;
  }
  if (!isMap(value)) return value;
  const parts = value as Record<string, unknown>;
  let copy: Record<string, unknown> | undefined;
  for (const key in parts) {
    const part = masked(parts[key], secrets);
    if (part === parts[key]) continue;
    copy ??= { ...parts };
    copy[key] = part;
  }
  return (copy ?? value) as T;
}

function maskedText(given: string, secrets: readonly string[]): string {
  if (given.length < SHORTEST) return given;
  let text = given;
  if (holdsAny(given, secrets)) {
    // One secret may hold another.
    for (const secret of secrets.toSorted((a, b) => b.length - a.length))
      text = text.replaceAll(secret, MASK);
  }
  return MAY_HAVE_INLINE.test(text) ? text.replace(INLINE, `$1$3${MASK}`) : text;
}

function holdsAny(text: string, secrets: readonly string[]): boolean {
  for (const secret of secrets) if (text.includes(secret)) return true;
  return false;
}

/**
 * Replaces with `[secure]` the value of each variable, of `env` or of this process, whose name suggests
 * a token, key, secret or password; and any password in a URL, or token in an `Authorization` header.
 * It takes text or any plain JSON. Records are masked already.
 */
export function maskSecrets<T>(value: T, env?: Environment): T {
  return masked(value, createSecretFinder()({ env }));
}
