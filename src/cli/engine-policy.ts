// The flags of a run inside a workflow engine, and where such a run keeps its files.
import { join } from 'node:path';
import { digest } from '../lib/digest.ts';
import { invalid } from '../model/errors.ts';
import { parse, size } from '../model/schema.ts';
import { GB } from '../model/units.ts';
import type { ExecutionFlags } from './execution.ts';
import { type LoadedPolicy, loadFlags, type PolicyFlags } from './policy.ts';

export const RECORDS = '.allot/runs';

export interface EngineFlags extends PolicyFlags, ExecutionFlags {
  records?: string;
  minMemory?: string;
}

export interface EnginePolicy {
  readonly policy: LoadedPolicy;
  readonly remember: string | false;
  readonly records: string;
  readonly minMemory: number;
}

export async function loadEnginePolicy(flags: EngineFlags): Promise<EnginePolicy> {
  const { records = RECORDS, minMemory: given = GB } = flags;
  const minMemory =
    Number.parseFloat(String(given)) === 0
      ? 0
      : parse(size, given, (problem) => invalid(`--min-memory: ${problem}`));
  const { remember = '.allot/history', ...policy } = await loadFlags(flags);
  return { policy, remember, records, minMemory };
}

/** A test profile's tiny peaks would mislead a real run, so each set of profiles has its own history. */
export function historyFolder(root: string, pipeline: string, profile = ''): string {
  const profiles = [...new Set(profile.match(/[^\s,]+/g))].sort();
  const words = [pipeline.slice(-40), profiles.join('-').slice(0, 40)];
  return join(root, fileNameOf([...words, digest([pipeline, profiles]).slice(0, 8)]));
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
