// What only a run of Nextflow would know, as the user supplies it: params, inputs and commands' output.
import type { Task } from 'allot';
import { joined } from './groovy/limits.ts';
import { Missing, unsupported } from './groovy/problems.ts';
import { Quantity } from './groovy/quantity.ts';
import { WHOLE_INPUT } from './groovy/scope.ts';
import { Closure, shared, show, type Value, View } from './groovy/values.ts';
import type { Options } from './options.ts';

type Json = Options['params'][string];

export function valueOf(json: Json): Value {
  if (Array.isArray(json)) return shared(json.map(valueOf));
  if (typeof json !== 'object' || json === null) return json;
  return shared(new Map(Object.entries(json).map(([key, inner]) => [key, valueOf(inner)])));
}

/** An input of a task's process. Those in the task's `data` beat those of the options. */
export function inputOf(name: string, task: Task, inputs: Options['inputs']): Value | undefined {
  if (name === WHOLE_INPUT)
    return task.inputSize === undefined ? undefined : fileOf(task.inputSize);
  const holder = [task.data, inputs].find((one) => one && Object.hasOwn(one, name));
  return holder ? withFiles((holder as Options['inputs'])[name]!) : undefined;
}

/** An input that is a size, or each size in a list, stands for a file of that size. */
function withFiles(json: Json): Value {
  if (Array.isArray(json)) return json.map(withFiles);
  const isSize = typeof json === 'string' && /^[\d.]+\s*[KMGTP]?B$/i.test(json);
  return isSize ? fileOf(Quantity.parse('memory', json.toUpperCase()).amount) : valueOf(json);
}

function fileOf(bytes: number): View {
  const [size, self] = [new Closure(() => bytes), new Closure(() => file)];
  const exists = new Closure(() => true);
  const file: View = View.of('a file', {
    size,
    length: size,
    exists,
    toFile: self,
    toRealPath: self,
  });
  return file;
}

/** Stands for `execute()`. The longest key that is part of the command gives its output. */
export function outputsOf(commands: Options['commands']): Closure {
  const parts = Object.keys(commands).sort((one, other) => other.length - one.length);
  return new Closure((given = null) => {
    if (given === null) throw unsupported('execute() with no command');
    const command = Array.isArray(given) ? joined(given.map(show), ' ') : show(given);
    const part = parts.find((one) => command.includes(one));
    if (part === undefined) {
      const [program] = /[\w./-]+/.exec(command.replace(/^\S*sh\s+-\w*c\s/, '')) ?? ['COMMAND'];
      throw new Missing(
        `allot runs no command. Run it yourself, and give what it prints with --command-output '${program}=TEXT'.`,
      );
    }
    const text = commands[part]!;
    const [getText, succeeds] = [new Closure(() => text), new Closure(() => 0)];
    const output = View.of("a command's output", { text, getText });
    return View.of('a command', {
      text,
      getText,
      in: output,
      waitFor: succeeds,
      exitValue: succeeds,
    });
  });
}

/** How to supply a name that is not set, or a member of it. */
export function remedyFor(keys: readonly string[], isInput: boolean): string | undefined {
  const [name = '', ...members] = keys;
  const byEnv = (variable?: string): string => `Give it with --nextflow-env ${variable}=VALUE.`;
  if (name === 'params') return `Give it with --param ${members.join('.')}=VALUE.`;
  if (name === 'env' || name === 'System') return byEnv(keys.at(-1));
  if (/^[A-Z][A-Z\d_]+$/.test(name)) return byEnv(name);
  // What reads an attempt has misspelt `task`, or left it out.
  if (!isInput || keys.some((key) => /^(attempt|exitStatus|param)$/.test(key))) return undefined;
  const flags =
    members.length > 0
      ? `${keys.join('.')}=VALUE`
      : `${name}=VALUE, ${name}.KEY=VALUE for a map, or ${name}=4GB for a file`;
  return `If it is an input of the process, give it with --input ${flags}.`;
}
