// Finds the `#SBATCH` lines of a task. Slurm would not see them, since it is sent allot's own script.
import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { basename, delimiter, resolve } from 'node:path';
import { invalid } from '../../model/errors.ts';
import type { Task } from '../../model/task.ts';

/** What stands before a program's name: a variable, a flag, a number, or a word of the shell's. */
const PREFIX = /^(\w+=.*|-.*|pipefail|\d+[smhd]?|[!{]|if|then|else|do|while|until)$/s;
/** Programs that run the one that is named after them. */
const LAUNCHER =
  /^((ba|z|k|da|t?c)?sh|source|\.|exec|command|env|time|timeout|nice|nohup|srun|python[\d.]*|perl|Rscript|julia)$/;
const WORD_OR_END = /#.*|[;&|()\n]|(?:"[^"]*"|'[^']*'|[^\s;&|()"'])+/g;
const HEAD_BYTES = 64 * 1024;

/** Throws if the task's command, or a script that it runs, has such lines. */
export function refuseSbatchLines({ command = [], cwd = '', env = {} }: Task): void {
  const found = findIn(command, resolve(cwd), { ...process.env, ...env });
  if (found)
    throw invalid(
      `${found} has #SBATCH lines, which Slurm would not see. Give what they ask for as the task's resources, queue and executorOptions.slurm, and an array as its each. Then remove them, or set ignoreSbatchLines: true under executorOptions.slurm.`,
    );
}

function findIn(
  command: NonNullable<Task['command']>,
  cwd: string,
  env: NodeJS.ProcessEnv,
): string | undefined {
  const isText = typeof command === 'string';
  // A command that calls sbatch may hold a script for it.
  if (isText && /^\s*#SBATCH\s/m.test(command) && !/^[^#\n]*\bsbatch\b/m.test(command))
    return 'its command';
  let dir = cwd;
  for (const words of isText ? commandsIn(command, env) : [command]) {
    const at = words.findIndex(
      (word) => word === '-c' || !(PREFIX.test(word) || LAUNCHER.test(basename(word))),
    );
    if (at < 0) continue;
    const [program = '', next = '', ...rest] = words.slice(at);
    if (program === 'cd') dir = resolve(dir, next);
    if (program === '-c') {
      // Shell text follows. A list that has a `before` is the arguments of such text.
      const found = findIn(next, dir, env) ?? findIn(next.includes('[@]') ? rest : [], dir, env);
      if (found) return found;
    }
    const folders = program.includes('/') ? [] : (env.PATH?.split(delimiter) ?? []);
    const head = ['', ...folders]
      .map((folder) => headOf(resolve(dir, folder, program)))
      .find((text) => text !== undefined);
    if (head && hasSbatchLines(head)) return program;
  }
  return undefined;
}

/** The words of each simple command, as far as they can be told without running a shell. */
function commandsIn(text: string, env: NodeJS.ProcessEnv): string[][] {
  const commands: string[][] = [[]];
  for (const [token] of text.replaceAll('\\\n', '').matchAll(WORD_OR_END)) {
    if (/^[#;&|()\n]/.test(token)) commands.push([]);
    else
      commands.at(-1)!.push(
        token
          .replace(/^~(?=\/)/, '$$HOME')
          .replace(
            /\$\{(\w+)\}|\$(\w+)/g,
            (all, braced?: string, bare?: string) => env[(braced ?? bare)!] ?? all,
          )
          .replace(/["']/g, ''),
      );
  }
  return commands;
}

/** As `sbatch` does, it reads no further than the first line of code. */
function hasSbatchLines(script: string): boolean {
  const end = script.split('\n').find((line) => /^#SBATCH\s/.test(line) || /^\s*[^\s#]/.test(line));
  return end?.startsWith('#SBATCH') ?? false;
}

/** Undefined if it is no file that can be read here. */
function headOf(file: string): string | undefined {
  try {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return undefined;
    const [descriptor, buffer] = [openSync(file, 'r'), Buffer.alloc(HEAD_BYTES)];
    try {
      return new TextDecoder().decode(buffer.subarray(0, readSync(descriptor, buffer)));
    } finally {
      closeSync(descriptor);
    }
  } catch {
    return undefined;
  }
}
