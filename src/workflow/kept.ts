// `.allot-kept`, where what stood in the way of an output goes. This is the only code that moves a user's files.
import { existsSync, lstatSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { invalid, messageOf } from '../model/errors.ts';
import { timestamp } from './folder.ts';
import { foldersAbove, isPresent, KEPT, makeSharedFolder, realPathOf } from '../load/paths.ts';

const STICKY = 0o1000;

/** Where the copy of a path lies, in one folder of the `.allot-kept` that `holder` has. */
export function keptPathOf(path: string, holder: string, folder: string): string {
  return join(holder, KEPT, folder, relative(holder, path).replace(/(?<=^|\/)\.\.(?=\/|$)/g, '__'));
}

/** The folders whose `.allot-kept` may have copies of a path. */
export function holdersOf(path: string, project: string): string[] {
  return [...new Set([project, ...foldersAbove(path)])];
}

/** One driver's folders in `.allot-kept`. A task that is in its own way again takes the next. */
export class KeptFolders {
  readonly #project: string;
  readonly #name = `${timestamp()}-${crypto.randomUUID().slice(0, 8)}`;
  readonly #used = new Map<object, number>();

  constructor(project: string) {
    this.#project = realPathOf(project);
  }

  /** A folder that this task has not used. It is made only when something is put in it. */
  nextFor(task: object): string {
    const count = (this.#used.get(task) ?? 0) + 1;
    this.#used.set(task, count);
    return `${this.#name}-${count}`;
  }

  /** Renames whatever is at a path, and says where it now is. A link is moved, and never followed. */
  setAside(path: string, folder: string): string | undefined {
    if (!isPresent(path)) return undefined;
    let failure: unknown;
    for (const holder of this.#choicesFor(path)) {
      try {
        const kept = keptPathOf(path, holder, folder);
        makeSharedFolder(join(holder, KEPT));
        // The folders that it leaves may have been all that kept it private.
        mkdirSync(join(holder, KEPT, folder), { recursive: true, mode: 0o700 });
        mkdirSync(dirname(kept), { recursive: true });
        if (isPresent(kept)) throw new Error(`${kept} is taken`);
        renameSync(path, kept);
        return kept;
      } catch (error) {
        failure = error;
      }
    }
    throw invalid(
      `its output ${path} is there already, and cannot be moved aside: ${messageOf(failure)}`,
    );
  }

  /** Where no rename reaches the project, the user's highest folder is the farthest from the results. */
  #choicesFor(path: string): Set<string> {
    const { dev } = lstatSync(dirname(path));
    const own = foldersAbove(path).filter((folder) => {
      const stats = statSync(folder);
      return stats.dev === dev && stats.uid === process.getuid!() && !(stats.mode & STICKY);
    });
    const isNear = existsSync(this.#project) && statSync(this.#project).dev === dev;
    return new Set([...(isNear ? [this.#project] : []), ...own.reverse(), dirname(path)]);
  }
}
