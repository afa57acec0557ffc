// How a job is known again, by this driver or a later one, and where its output goes.
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { privateMode } from '../private-files.ts';
import { readIn } from '../workdir.ts';
import { written } from './flags.ts';

/** An attempt, by its id and its folder. */
export interface Member {
  readonly id: string;
  readonly workdir: string;
}

/** In the folder of an attempt that is an element of an array, this holds the array's name and its index. */
const ELEMENT = 'element';
const STREAMS = ['stdout', 'stderr'] as const;

/** The name of an attempt's job; and its key, which for an element of an array has `_INDEX` after that. */
export function jobOf(member: Member): { name: string; key: string } {
  const [name = nameOf(member), index] = readIn(member.workdir, ELEMENT)?.text.match(/\S+/g) ?? [];
  return { name, key: index ? `${name}_${index}` : name };
}

/** The flags of a job of one attempt. */
export function namingFlags(member: Member): string[] {
  return flagsOf(nameOf(member), member.workdir, '');
}

/**
 * Notes in their folders which job these attempts are about to be, and gives its flags. `serial` must
 * differ from call to call. All the elements of an array have one pattern for the paths of their
 * output, so links lead from those to the attempts' folders.
 */
export function nameJob(members: readonly Member[], serial: number): string[] {
  const leader = members[0]!;
  // Slurm would make them by the umask alone. It keeps the mode of a file that exists.
  for (const { workdir } of members)
    for (const stream of STREAMS)
      writeFileSync(join(workdir, stream), '', { flag: 'a', mode: privateMode(workdir) });
  if (members.length === 1) {
    rmSync(join(leader.workdir, ELEMENT), { force: true });
    return namingFlags(leader);
  }
  const name = `${nameOf(leader)}-${serial}`;
  const links = join(leader.workdir, `array-${serial}`);
  mkdirSync(links);
  members.forEach(({ workdir }, index) => {
    writeFileSync(join(workdir, ELEMENT), `${name} ${index}\n`);
    for (const stream of STREAMS)
      symlinkSync(relative(links, join(workdir, stream)), join(links, `${index}.${stream}`));
  });
  return [`--array=0-${members.length - 1}`, ...flagsOf(name, links, '%a.')];
}

function nameOf({ id, workdir }: Member): string {
  return `${basename(workdir).replace(/^\d+-|[^\w-]/g, '')}.${id}`;
}

function flagsOf(name: string, folder: string, prefix: string): string[] {
  // In a file's name, Slurm expands `%`, unless the name has a backslash.
  const escaped = folder.includes('\\')
    ? folder.replaceAll('\\', '\\\\')
    : folder.replaceAll('%', '%%');
  const [output, error] = STREAMS.map((stream) => join(escaped, prefix + stream));
  return written({
    'job-name': name,
    output,
    error,
    export: 'ALL',
    'no-requeue': true,
    parsable: true,
  });
}

/** An array's elements need `%a` to be expanded. */
export function mayBeInArray({ workdir }: Member): boolean {
  return !workdir.includes('\\');
}
