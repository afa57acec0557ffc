// What counts as a secret: by the name that it stands under, or by the text before it.
import { BoundedCache } from '../lib/cache.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** A shorter value, such as `true` or `4096`, would be found in text that has nothing to do with it. */
export const SHORTEST = 6;

/** `TOKENIZERS_PARALLELISM`, `KEYBOARD` and `PWD` are not secret; `PGPASSWORD` and `MYSQL_PWD` are. */
const SECRET_NAME =
  /(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION|(^|_|API|ACCESS|PRIVATE|SECRET)KEY)S?(?![A-Z])|_(PASS|PWD)(?![A-Z])|_(PAT|AUTH)$/;
const LOCATION_NAME = /_(FILE|PATH|DIR)$/;
/** In JSON, keys such as `cacheKey` and `secretName` name a thing, and unlock none. */
const LOOKUP_KEY =
  /^((cache|group|idempotency|object|partition|primary|routing|sort|topology)[_-]?)?keys?$|(name|env|ref|pullSecrets)$/i;
/** The keys beneath these are the names of tasks, such as `FETCH_TOKEN`. */
const SELECTORS = ['withName', 'withLabel'];

/**
 * Secrets that are known by the text before them, which is the first group: a URL's password, and the
 * credentials of an HTTP header. With no `Authorization` before it, a token must have a digit, so
 * that "Bearer authentication failed" stays as it is.
 */
const INLINE =
  /(:\/\/[^\s:/]{0,256}:)([^\s/]{1,1024})(?=@)|(authorization["']?[:=] ?["']?(?:bearer|basic|token)(?: |%20)|bearer (?=[\w.~+/-]{0,64}\d))([\w.~+/-]{6,}=*)/gi;
const MAY_HAVE_INLINE = /:\/\/|bearer |authorization/i;
/** A URL's password, after the URL was taken for a path and lost a slash. */
const IN_PATH = /(\b(?:https?|s?ftp):\/[^\s:/]{1,256}:)[^\s/]{1,1024}(?=@)/g;
/** The signature of a signed URL, or a token in a query. A `$variable` there is not the secret itself. */
const IN_QUERY =
  /((?:[?&]|&amp;|\\u0026)(?:sig|[\w-]{0,32}(?:signature|token|secret|password|credential)|(?:api[_-]?)?key)=)([\w.~%+/=-]{6,})/gi;

const secretNames = new BoundedCache<boolean>(10_000);

export function isSecretName(name: string): boolean {
  return secretNames.get(name, () => {
    const words = name.replace(/([a-z])([A-Z])/g, '$1_$2').toUpperCase();
    return SECRET_NAME.test(words) && !LOCATION_NAME.test(words);
  });
}

const secretKeys = new BoundedCache<boolean>(10_000);

function isSecretKey(key: string): boolean {
  return secretKeys.get(
    key,
    () =>
      /^(auth|pass)$/.test(key) || (isSecretName(key.replace(/\W/g, '_')) && !LOOKUP_KEY.test(key)),
  );
}

/** Stored runs know their tasks by ids in which these are replaced, so the rule must never change. */
export function secretsInIds(env: Environment = {}): string[] {
  const secrets: string[] = [];
  for (const name in env) addSecrets(env[name] ?? '', isSecretName(name), secrets);
  return secrets.length === 0 ? secrets : secrets.flatMap(spellingsOf);
}

/** The secrets that these variables hold, in each spelling that output may have them in. */
export function secretsIn(env: Environment = {}): string[] {
  const secrets = secretsInIds(env);
  for (const name in env) secrets.push(...inQueryOf(env[name] ?? ''));
  return secrets;
}

/** The same of options or other JSON, where all text beneath a secret key is secret. */
export function secretsInJson(json: unknown): string[] {
  const secrets: string[] = [];
  const seen = new Set<object>();
  const visit = (value: unknown, isSecret: boolean, parent = ''): void => {
    if (typeof value === 'string') {
      addSecrets(value, isSecret, secrets);
      secrets.push(...inQueryOf(value));
    } else if (isJsonContainer(value) && !seen.has(value)) {
      // A plugin's options come from code, so they may hold themselves.
      seen.add(value);
      for (const key in value) {
        const isOwn = !SELECTORS.includes(parent) && isSecretKey(key);
        // A volume of Kubernetes has `secret: { secretName }`.
        visit(value[key], isOwn || (isSecret && key !== 'secretName'), key);
      }
      seen.delete(value);
    }
  };
  visit(json, false);
  return secrets.flatMap(spellingsOf);
}

export function isJsonContainer(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Array.isArray(value);
}

/** Replaces the secrets that are known by the text before them. */
export function withoutInline(text: string, mask: string): string {
  let rest = MAY_HAVE_INLINE.test(text) ? text.replace(INLINE, `$1$3${mask}`) : text;
  if (rest.includes('@')) rest = rest.replace(IN_PATH, `$1${mask}`);
  return rest.includes('=') ? rest.replace(IN_QUERY, `$1${mask}`) : rest;
}

function addSecrets(value: string, isSecret: boolean, secrets: string[]): void {
  // Output may hold only some lines of a key.
  if (isSecret) secrets.push(...value.split('\n').map((line) => line.trim()));
  if (MAY_HAVE_INLINE.test(value))
    for (const [, , password, , token] of value.matchAll(INLINE)) secrets.push(password ?? token!);
}

function inQueryOf(value: string): string[] {
  return value.includes('=') ? Array.from(value.matchAll(IN_QUERY), (found) => found[2]!) : [];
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
