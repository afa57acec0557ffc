// What an engine's run leaves beside its remembered records, so that the next run's sizes can be told beforehand.
import {
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { privateMode } from '../executors/private-files.ts';
import { orUndefined } from '../lib/or-undefined.ts';
import { parsedJson } from '../lib/plain.ts';
import { masked } from '../model/secrets.ts';
import type { Plugin } from '../plugin/define.ts';

const FILE = 'v1-last-run.json';

const lastRunSchema = z.object({
  pipeline: z.string(),
  profile: z.string().optional(),
  /** Where it was started, which the paths in `flags` are found from. */
  cwd: z.string(),
  /** Those that made its policy, but for any with a secret. */
  flags: z.record(z.string(), z.union([z.string(), z.array(z.string())])),
  /** The names of its plugins. */
  policy: z.array(z.string()),
  /** By process, what the engine said of a request besides its amounts. */
  bounds: z.record(z.string(), z.unknown()),
});

export type LastRun = z.output<typeof lastRunSchema>;

/** Undefined if no engine has left a note that can be read. */
export function lastRunIn(dir: string): LastRun | undefined {
  const text = orUndefined(() => readFileSync(join(dir, FILE), 'utf8'));
  return lastRunSchema.safeParse(parsedJson(text ?? '')).data;
}

export function hasLastRun(dir: string): boolean {
  return existsSync(join(dir, FILE));
}

/** Whether this user started the folder's last run, from `cwd`. */
export function wasStartedIn(cwd: string, dir: string): boolean {
  return (
    lastRunIn(dir)?.cwd === realpathSync(cwd) &&
    statSync(join(dir, FILE)).uid === process.getuid?.()
  );
}

/** Writes the note as the run begins, and again as it ends. A process that did not run keeps its earlier bounds. */
export function noteRunIn(
  dir: string,
  run: Omit<LastRun, 'bounds'>,
  bounds: ReadonlyMap<string, object>,
): Plugin {
  const write = (): void => {
    const all = { ...lastRunIn(dir)?.bounds, ...masked(Object.fromEntries(bounds)) };
    const [pipeline, profile] = [masked(run.pipeline), masked(run.profile)];
    const text = JSON.stringify({ ...run, pipeline, profile, bounds: all });
    const draft = join(dir, `.${crypto.randomUUID()}.tmp`);
    writeFileSync(draft, `${text}\n`, { mode: privateMode(dir) });
    renameSync(draft, join(dir, FILE));
  };
  return {
    name: 'allot:last-run',
    setup() {
      mkdirSync(dir, { recursive: true });
      write();
      return { onClose: write };
    },
  };
}
