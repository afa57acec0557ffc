// How a command and its variables reach the container as they were written, with no secret in the Job.
import type { V1Container, V1EnvVar } from '@kubernetes/client-node';
import { envPrefixFor, isShellName } from '../../lib/shell.ts';
import type { Attempt } from '../../model/attempt.ts';
import { maskSecrets } from '../../model/secrets.ts';
import { nameFor } from './objects.ts';
import { MESSAGE_FILE, WRAPPER } from './wrapper.ts';

/** The kubelet expands `$(NAME)`, and turns `$$` into `$`. */
function escaped(text: string): string {
  return text.replaceAll('$', () => '$$');
}

/**
 * `secrets` go in the attempt's Secret. They are all the variables of the task and of plugins, since a name does not always
 * tell a secret, and any argument that holds one. The kubelet puts that back, and expands nothing within it.
 */
export function containerFor(
  attempt: Attempt,
  command: readonly string[],
  env: Readonly<Record<string, string>>,
): { container: Partial<V1Container>; secrets: Record<string, string> } {
  const secrets: Record<string, string> = {};
  const variables: V1EnvVar[] = [];
  const hide = (name: string, value: string): string => {
    secrets[name] = value;
    variables.push({ name, valueFrom: { secretKeyRef: { name: nameFor(attempt.id), key: name } } });
    return `$(${name})`;
  };
  for (const [name, value] of Object.entries(env).filter(([one]) => isShellName(one)))
    if (Object.hasOwn(attempt.env, name)) hide(name, value);
    else variables.push({ name, value: escaped(value) });

  const shown = [...envPrefixFor(env).map(() => undefined), ...maskSecrets(command, env)];
  const args = [...envPrefixFor(env), ...command].map((word, at) =>
    word === shown[at] ? escaped(word) : hide(`ALLOT_ARGUMENT_${at}`, word),
  );
  const container = {
    command: WRAPPER.map(escaped),
    args,
    env: variables,
    terminationMessagePath: MESSAGE_FILE,
    terminationMessagePolicy: 'File',
  };
  return { container, secrets };
}
