// The files by which runs tell each other of their outputs. docs/reference/outputs.md describes them.
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { z } from 'zod';
import { orUndefined } from '../lib/or-undefined.ts';
import { digest } from '../lib/digest.ts';
import { parsedJson } from '../lib/plain.ts';
import { CLAIMS, holds, makeSharedFolder } from '../load/paths.ts';

const claimSchema = z.object({
  /** The run folder. */
  run: z.string(),
  /** As `claimKeyOf` gives them. */
  outputs: z.array(z.string()),
  time: z.number(),
  attempt: z.string().optional(),
});

/** Its paths are absolute. */
export type Claim = z.output<typeof claimSchema>;

/** A path with a digest for each of its names, since others can read a claim and a name may hold a secret. */
export function claimKeyOf(path: string): string {
  return path.replace(/[^/]+/g, (name) => digest(name));
}

/** `planned` has all of a driver's outputs, until it ends in order. `started` has those of each attempt. */
export type ClaimKind = 'planned' | 'started';

/** One folder of claims, with a file of each kind for each driver. */
export class ClaimFolder {
  readonly #path: string;
  /** Paths within this are stored as seen from it, so that they move with it. */
  readonly #root?: string;

  private constructor(path: string) {
    this.#path = path;
    this.#root = basename(path) === CLAIMS ? dirname(path) : undefined;
  }

  static in(project: string): ClaimFolder {
    return new ClaimFolder(join(project, CLAIMS));
  }

  /** For outputs outside a project, where another project's runs would not look. */
  static ofUser(): ClaimFolder {
    const state = process.env.XDG_STATE_HOME || join(homedir(), '.local/state');
    return new ClaimFolder(join(state, 'allot/outputs'));
  }

  get exists(): boolean {
    return existsSync(this.#path);
  }

  add(driver: string, kind: ClaimKind, claim: Claim): void {
    const [root, rootKey] = [this.#root, this.#root && claimKeyOf(this.#root)];
    const line = {
      ...claim,
      run: seenFrom(root, claim.run),
      outputs: claim.outputs.map((key) => seenFrom(rootKey, key)),
    };
    if (!this.exists) makeSharedFolder(this.#path);
    appendFileSync(this.#fileOf(driver, kind), `${JSON.stringify(line)}\n`);
  }

  /** The drivers that have written a file of this kind since some time. */
  drivers(kind: ClaimKind, since = 0): string[] {
    const isRecent = (name: string): boolean =>
      (statSync(join(this.#path, name), { throwIfNoEntry: false })?.mtimeMs ?? -1) >= since;
    return unlessUnreadable(() =>
      readdirSync(this.#path)
        .filter((name) => name.endsWith(`.${kind}`) && isRecent(name))
        .map((name) => basename(name, `.${kind}`)),
    );
  }

  /** A line that is torn, or still being written, is passed over. */
  read(driver: string, kind: ClaimKind): Claim[] {
    const root = this.#root ?? '/';
    const rootKey = claimKeyOf(root);
    return unlessUnreadable(() => readFileSync(this.#fileOf(driver, kind), 'utf8').split('\n'))
      .flatMap((line) => claimSchema.safeParse(parsedJson(line)).data ?? [])
      .map((claim) => ({
        ...claim,
        run: resolve(root, claim.run),
        outputs: claim.outputs.map((key) => resolve(rootKey, key)),
      }));
  }

  removePlanned(driver: string): void {
    // One that is left binds nobody, since its driver has ended.
    orUndefined(() => rmSync(this.#fileOf(driver, 'planned')));
  }

  #fileOf(driver: string, kind: ClaimKind): string {
    return join(this.#path, `${driver}.${kind}`);
  }
}

function seenFrom(root: string | undefined, path: string): string {
  return root && holds(root, path) ? relative(root, path) : path;
}

/** A file may go at any moment, or be another user's. */
function unlessUnreadable(read: () => string[]): string[] {
  return orUndefined(read) ?? [];
}
