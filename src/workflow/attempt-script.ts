// The script in each attempt's folder that runs its command again by hand.
import { resolve } from 'node:path';
import { envPrefixFor, isShellName, quoted } from '../lib/shell.ts';
import type { Attempt } from '../model/attempt.ts';
import { isSecretName } from '../model/secret-rules.ts';
import { masked } from '../model/secrets.ts';

export const SCRIPT = 'run.sh';

const BEFORE_COMMAND = '\nset -e -o pipefail # The command follows.\n';

/**
 * `env` is all that allot set for the attempt. A variable that holds a secret is asked of whoever runs
 * the script. So that nothing runs with the mask for a value, a secret elsewhere stops the script.
 */
export function scriptOf({ task }: Attempt, env: Readonly<Record<string, string>>): string {
  const { command = '', cwd = '' } = task;
  const isSecret = ([name, value]: [string, string]): boolean =>
    isSecretName(name) || masked(value) !== value;
  const variables = Object.entries(env);
  const prefix = envPrefixFor(Object.fromEntries(variables.filter((one) => !isSecret(one))));
  // The script starts itself again, with the variables that a shell cannot set.
  const restart = `[ "$1" = again ] || exec ${prefix.map(quoted).join(' ')} bash "$0" again`;
  const setVariable = ([name, value]: [string, string]): string =>
    isSecret([name, value])
      ? `: "\${${name}?is secret, so it is not in this script. Export it first.}"`
      : `export ${name}=${quoted(value)}`;
  const given = { folder: resolve(cwd), command };
  const safe = masked(given);
  const guard = `echo 'Put the secret in the place of [secure] below, and remove this line.' >&2; exit 1`;
  const head = [
    '#!/usr/bin/env bash',
    '# Runs this attempt again by hand. No limit is enforced, and no output is moved aside first.',
    ...(safe === given ? [] : [guard]),
    ...(prefix.length > 0 ? [restart] : []),
    `cd ${quoted(safe.folder)} || exit`,
    ...variables.filter(([name]) => isShellName(name)).map(setVariable),
  ];
  const body = typeof safe.command === 'string' ? safe.command : safe.command.map(quoted).join(' ');
  return `${head.join('\n')}${BEFORE_COMMAND}${body}\n`;
}

export function commandIn(script: string): string {
  return script.slice(script.indexOf(BEFORE_COMMAND) + BEFORE_COMMAND.length).trimEnd();
}
