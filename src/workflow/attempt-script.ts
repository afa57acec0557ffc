// The script in each attempt's folder that runs its command again by hand.
import { resolve } from 'node:path';
import { quoted } from '../lib/shell.ts';
import type { Attempt } from '../model/attempt.ts';
import { isSecretName, masked } from '../model/secrets.ts';

export const SCRIPT = 'run.sh';

const BEFORE_COMMAND = '\nset -e -o pipefail # The command follows.\n';

/**
 * `env` is all that allot set for the attempt. A variable that holds a secret is asked of whoever runs
 * the script. So that nothing runs with the mask for a value, a secret elsewhere stops the script.
 */
export function scriptOf(
  { task }: Attempt,
  env: Readonly<Record<string, string>>,
  secrets: readonly string[],
): string {
  const { command = '', cwd = '' } = task;
  const setVariable = ([name, value]: [string, string]): string =>
    isSecretName(name) || masked(value, secrets) !== value
      ? `: "\${${name}?is secret, so it is not in this script. Export it first.}"`
      : `export ${name}=${quoted(value)}`;
  const given = { folder: resolve(cwd), command };
  const safe = masked(given, secrets);
  const guard = `echo 'Put the secret in the place of [secure] below, and remove this line.' >&2; exit 1`;
  const head = [
    '#!/usr/bin/env bash',
    '# Runs this attempt again by hand. No limit is enforced, and no output is moved aside first.',
    ...(safe === given ? [] : [guard]),
    `cd ${quoted(safe.folder)} || exit`,
    ...Object.entries(env).map(setVariable),
  ];
  const body = typeof safe.command === 'string' ? safe.command : safe.command.map(quoted).join(' ');
  return `${head.join('\n')}${BEFORE_COMMAND}${body}\n`;
}

export function commandIn(script: string): string {
  return script.slice(script.indexOf(BEFORE_COMMAND) + BEFORE_COMMAND.length).trimEnd();
}
