// Keeps the values of secret variables out of all that allot says, writes or sends.
import { isMap } from './schema.ts';

type Environment = Readonly<Record<string, string | undefined>>;

const MASK = '[secure]';
/** A shorter value, such as `true` or `4096`, would be found in text that has nothing to do with it. */
const SHORTEST = 6;

/** `TOKENIZERS_PARALLELISM`, `KEYBOARD` and `PWD` are not secret; `PGPASSWORD` and `MYSQL_PWD` are. */
const SECRET_NAME =
  /(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(^|_|API|ACCESS|PRIVATE|SECRET)KEY)S?(?![A-Z])|_(PASS|PWD)(?![A-Z])/;
const LOCATION_NAME = /_(FILE|PATH|DIR)$/;

function isSecret(name: string): boolean {
  const words = name.replace(/([a-z])([A-Z])/g, '$1_$2').toUpperCase();
  return SECRET_NAME.test(words) && !LOCATION_NAME.test(words);
}

/** The secret values, each line on its own, since output may hold only some lines of a key. */
export function secretsIn(env: Environment = {}): string[] {
  const secrets: string[] = [];
  for (const name in env) {
    if (!isSecret(name)) continue;
    const lines = env[name]?.split('\n').map((line) => line.trim()) ?? [];
    secrets.push(...lines.filter((line) => line.length >= SHORTEST));
  }
  return secrets;
}

/** Those of this process, which its commands inherit. A browser has none. */
export function inheritedSecrets(): string[] {
  return secretsIn(globalThis.process?.env);
}

/** A copy of plain JSON with the secrets masked in all its text. */
export function masked<T>(value: T, secrets: readonly string[]): T {
  if (secrets.length === 0) return value;
  if (typeof value === 'string') {
    const found = secrets.filter((secret) => value.includes(secret));
    // One secret may hold another.
    found.sort((a, b) => b.length - a.length);
    return found.reduce((text: string, secret) => text.replaceAll(secret, MASK), value) as T;
  }
  if (Array.isArray(value)) return value.map((item: unknown) => masked(item, secrets)) as T;
  if (!isMap(value)) return value;
  const copy: Record<string, unknown> = {};
  for (const key in value) copy[key] = masked(value[key], secrets);
  return copy as T;
}

/**
 * Replaces with `[secure]` the value of each variable, of `env` or of this process, whose name suggests
 * a token, key, secret or password. It takes text or any plain JSON. Records are masked already.
 */
export function maskSecrets<T>(value: T, env?: Environment): T {
  return masked(value, [...secretsIn(env), ...inheritedSecrets()]);
}
