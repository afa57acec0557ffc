// What allot keeps of a run inside a workflow engine, and where.
import { appendFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { privateMode } from '../executors/private-files.ts';
import { digest } from '../lib/digest.ts';
import type { TraceRecord } from '../model/record.ts';
import type { Plugin } from '../plugin/define.ts';

export const RECORDS = '.allot/runs';
export const HISTORY = '.allot/history';

/** Writes each record whole, as a line of JSON, to a file that must not exist yet. */
export function recordRunIn(file: string): Plugin {
  return {
    name: 'allot:records',
    setup({ simulated }) {
      if (simulated) return {};
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, '', { flag: 'wx', mode: privateMode(dirname(file)) });
      return { onTrace: (record) => appendFileSync(file, `${JSON.stringify(record)}\n`) };
    },
  };
}

/** The file of a run's records, if `dir` is the folder of that run's attempts. */
export function recordsBeside(dir: string): string | undefined {
  const file = `${resolve(dir)}.jsonl`;
  return /\d{8}T\d{6}-[\w-]+\.jsonl$/.test(file) && existsSync(file) ? file : undefined;
}

/** Snakemake's plugin calls each run `snakemake`, and that is in the path of every attempt's folder. */
export function areOfSnakemake(records: readonly TraceRecord[]): boolean {
  const folders = records.flatMap(({ workdir }) => workdir ?? []);
  return folders.length > 0 && folders.every((one) => /\d{8}T\d{6}-snakemake-\w{4}\//.test(one));
}

/** A test profile's tiny peaks would mislead a real run, so each set of profiles has its own history. */
export function historyFolder(root: string, pipeline: string, profile = ''): string {
  const profiles = [...new Set(profile.match(/[^\s,]+/g))].sort();
  const words = [pipeline.slice(-40), profiles.join('-').slice(0, 40)];
  return join(root, fileNameOf([...words, digest([pipeline, profiles]).slice(0, 8)]));
}

/** Whether `historyFolder` could have named it. */
export function isHistoryFolder(dir: string): boolean {
  return /\w-[\da-f]{8}$/.test(resolve(dir));
}

/** A new run's path. Its records add `.jsonl` to it, and it is the folder of any attempts that allot runs. */
export function runPath(folder: string, name = ''): string {
  const time = new Date().toISOString().replace(/[-:]|\..*/g, '');
  const unique = crypto.randomUUID().slice(0, 4);
  return join(folder, fileNameOf([time, name.slice(0, 40), unique]));
}

function fileNameOf(words: readonly string[]): string {
  return words.flatMap((word) => word.match(/\w+/g) ?? []).join('-');
}
